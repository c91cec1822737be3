---
# Creates Hetzner servers, prepares them, and joins them to a kubeadm cluster as workers.
#
#   ansible-playbook -i inventory.hcloud.yml site.yml -u root -e @settings.yml
#
# It needs the hetzner.hcloud collection. Servers that exist or have joined stay as they are.

- name: Create the servers
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create each server in the private network
      hetzner.hcloud.server:
        name: "{{ item.name }}"
        server_type: "{{ item.server_type }}"
        image: "{{ image }}"
        ssh_keys: "{{ ssh_keys }}"
        private_networks: ["{{ nodeanchor_network }}"]
        user_data: "{{ cloud_config | default(omit) }}"
      loop: "{{ workers }}"

    - name: Read them into the inventory
      ansible.builtin.meta: refresh_inventory

    - name: Put them in a group
      ansible.builtin.add_host:
        name: "{{ item.name }}"
        groups: new_workers
      loop: "{{ workers }}"

- name: Wait for them
  hosts: new_workers
  gather_facts: false
  tasks:
    - name: Wait for SSH
      ansible.builtin.wait_for_connection:

- name: Pin each one's name and private address
  ansible.builtin.import_playbook: nodeanchor.identity.prepare

- name: Join them
  hosts: new_workers
  gather_facts: false
  tasks:
    - name: Make a join command that expires soon # noqa: run-once[task]
      ansible.builtin.command: kubeadm token create --ttl 15m --print-join-command
      delegate_to: "{{ control_plane }}"
      run_once: true
      register: join
      changed_when: false
      no_log: true

    - name: Join the cluster
      ansible.builtin.command:
        cmd: "{{ join.stdout }}"
        creates: /etc/kubernetes/kubelet.conf
      no_log: true
