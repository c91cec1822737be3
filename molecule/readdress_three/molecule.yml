---
# Three control planes move from public to private addresses; then one reboots on a new address.
{}
