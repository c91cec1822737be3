---
- name: Prepare nodes for their kubelet's first start
  # A play with no hosts would succeed. On localhost, which is then never touched, the role can say what is missing.
  hosts: "{{ 'all' if groups['all'] else 'localhost' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Prepare
      ansible.builtin.import_role:
        name: nodeanchor.identity._prepare
        # The role parses its variables itself, and this would cost one more task on every host.
        rolespec_validate: false
