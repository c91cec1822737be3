---
# Finding the private link, and bringing it up under each network service. There is no cluster.
{}
