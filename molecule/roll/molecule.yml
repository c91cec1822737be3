---
# A roll over ten workers, and each way in which one can go wrong.
{}
