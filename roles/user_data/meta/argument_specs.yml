---
argument_specs:
  main:
    short_description: Render a cloud-config that pins a new server's identity
    description:
      - Sets the fact C(nodeanchor_user_data). It connects to no host.
    author: The nodeanchor.identity maintainers
    options:
      nodeanchor_installer:
        description: V(kubeadm), V(k3s) or V(rke2). Required.
        type: raw
      nodeanchor_network:
        description: The cluster network's CIDRs. Required unless O(nodeanchor_node_ip) is set.
        type: raw
      nodeanchor_node_ip:
        description: The node's address, or one per family.
        type: raw
      nodeanchor_node_name:
        description: The Node's name. By default the server's, as cloud-init knows it.
        type: raw
      nodeanchor_external_ip:
        description: The ExternalIP, for k3s and RKE2.
        type: raw
      nodeanchor_cloud_provider:
        description: V(external) leaves the addresses to a cloud controller manager, and sets the providerID.
        type: raw
      nodeanchor_wait:
        description: Seconds that the server waits for its private address. The default is 300.
        type: raw
