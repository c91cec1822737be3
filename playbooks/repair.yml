---
- name: Repair the identity of every node
  # A play with no hosts would succeed. On localhost, which is never inspected, the role can say what is missing.
  hosts: "{{ 'all' if groups['all'] else 'localhost' }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Repair
      ansible.builtin.import_role:
        name: nodeanchor.identity._repair
        # The role parses its variables itself, and this would cost one more task on every host.
        rolespec_validate: false
