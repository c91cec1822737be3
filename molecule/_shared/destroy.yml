---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: End the lab
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.lab, down]
        chdir: "{{ playbook_dir }}/../.."
      environment:
        NODEANCHOR_LAB: "{{ lookup('env', 'NODEANCHOR_LAB') or lookup('env', 'MOLECULE_SCENARIO_NAME') }}"
      changed_when: true
