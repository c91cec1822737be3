---
# The only control plane reboots on a new address.
{}
