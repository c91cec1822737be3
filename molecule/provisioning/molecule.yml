---
# Fresh hosts that cloud-init renames are prepared, joined and rebooted.
{}
