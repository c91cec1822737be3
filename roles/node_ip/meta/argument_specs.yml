---
argument_specs:
  main:
    short_description: Give a node its private address
    description:
      - On a host that has joined, pins or corrects the node IP and the Node's status; C(reregister) and C(readdress)
        allow more. On a new host, pins the node IP.
    author: The nodeanchor.identity maintainers
    options:
      nodeanchor_network:
        description: The cluster network, as CIDRs or as a Hetzner network's name or ID.
        type: raw
      nodeanchor_node_ip:
        description: The node's address, or one per family.
        type: raw
      nodeanchor_installer:
        description: V(kubeadm), V(k3s) or V(rke2), for a host where none is installed yet.
        type: raw
      nodeanchor_wait:
        description: On a new host, how many seconds to wait for cloud-init and for the private NIC.
        type: raw
      nodeanchor_allow:
        description: The opt-in repairs to allow.
        type: raw
      nodeanchor_kubeconfig:
        description: The kubeconfig, on the controller.
        type: raw
      nodeanchor_context:
        description: The context in the kubeconfig.
        type: raw
      nodeanchor_report:
        description: Files to write, ending in C(.json), C(.md) or C(.xml).
        type: raw
      nodeanchor_fail_on:
        description: V(error), V(warning) or V(never).
        type: raw
      nodeanchor_ignore:
        description: A list of JMESPath conditions on a finding. Matches are counted, not shown.
        type: raw
      nodeanchor_batch:
        description: How many workers are repaired at once.
        type: raw
      nodeanchor_hcloud_token:
        description: The Hetzner token, for the look-up before a step that cannot be undone.
        type: raw
        no_log: true
      nodeanchor_hcloud_endpoint:
        description: The Hetzner API's URL.
        type: raw
