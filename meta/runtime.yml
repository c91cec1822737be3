---
requires_ansible: ">=2.19.0"
action_groups:
  cluster:
    - ccm_settings
    - cluster_info
    - node_addresses
