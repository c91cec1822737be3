---
- name: Prepare the hosts that have not joined
  ansible.builtin.include_role:
    name: nodeanchor.identity._prepare
  vars:
    _nodeanchor_scope: external_ip

- name: Repair the hosts that have joined
  ansible.builtin.include_role:
    name: nodeanchor.identity._repair
  vars:
    _nodeanchor_scope: external_ip
  when: _nodeanchor_prepared.joined
