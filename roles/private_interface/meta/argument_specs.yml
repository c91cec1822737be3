---
argument_specs:
  main:
    short_description: Find the private link, and bring it up where allowed
    description:
      - Finds the link by the cloud's MAC or by its address, and sets the fact C(nodeanchor_interface) to its C(name),
        C(mac), C(address) and C(mtu).
      - Corrects a setting that names the wrong link. C(configure_interface) allows it to bring up an idle one.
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
      nodeanchor_allow:
        description: The opt-in repairs to allow.
        type: raw
      nodeanchor_wait:
        description: Seconds to wait for cloud-init, and again for the private link. The default is 300.
        type: raw
      nodeanchor_kubeconfig:
        description: The kubeconfig, on the controller. Only hosts that have joined need it.
        type: raw
      nodeanchor_context:
        description: The context in the kubeconfig.
        type: raw
      nodeanchor_report:
        description: Files to write about hosts that have joined, ending in C(.json), C(.md) or C(.xml).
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
