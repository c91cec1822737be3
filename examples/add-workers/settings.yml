---
control_plane: cp1.example.com # A server in the inventory.
nodeanchor_network: cluster # The Hetzner network's name.
image: 123456789 # A snapshot with a container runtime, kubelet and kubeadm.
ssh_keys: [deploy]
workers:
  - name: w1.example.com
    server_type: cx21
  - name: w2.example.com
    server_type: cpx21
