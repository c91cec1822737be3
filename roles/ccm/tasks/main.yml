---
- name: Repair the cloud controller manager
  ansible.builtin.include_role:
    name: nodeanchor.identity._repair
  vars:
    _nodeanchor_scope: ccm
