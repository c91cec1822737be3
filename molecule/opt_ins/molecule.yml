---
# The repairs that need an opt-in: rename_node, remove_stale_node, and a patch_ccm that fails.
{}
