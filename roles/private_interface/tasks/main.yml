---
- name: Prepare the hosts that have not joined
  ansible.builtin.include_role:
    name: nodeanchor.identity._prepare
  vars:
    _nodeanchor_scope: private_interface

- name: Repair the hosts that have joined
  ansible.builtin.include_role:
    name: nodeanchor.identity._repair
  vars:
    _nodeanchor_scope: private_interface
  when: _nodeanchor_prepared.joined

- name: Find their private link
  nodeanchor.identity._prepare:
    look_only: true
  when: _nodeanchor_prepared.joined
