---
argument_specs:
  main:
    short_description: Keep a node's name and hostname stable
    description:
      - On a host that has joined, pins the registered name and guards the hostname; C(rename_node) allows a move
        to the declared name. On a new host, sets both.
    author: The nodeanchor.identity maintainers
    options:
      nodeanchor_node_name:
        description: The Node's name.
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
