---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start an empty lab
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, up, --empty]
        chdir: "{{ playbook_dir }}/../.."
      environment:
        NODEANCHOR_LAB: "{{ lookup('env', 'NODEANCHOR_LAB') or lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
      changed_when: true
