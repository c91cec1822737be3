---
argument_specs:
  main:
    short_description: Audit the identity of Kubernetes nodes
    description:
      - Compares each host, its cloud record, its kubelet and its Node, and reports what is wrong now or at the
        next restart. It changes nothing.
    author: The nodeanchor.identity maintainers
    options:
      nodeanchor_network:
        description: The cluster network, as CIDRs or as a Hetzner network's name or ID.
        type: raw
      nodeanchor_node_ip:
        description: The node's address, or one per family.
        type: raw
      nodeanchor_node_name:
        description: The Node's name.
        type: raw
      nodeanchor_external_ip:
        description: The ExternalIP, or one per family.
        type: raw
      nodeanchor_installer:
        description: V(kubeadm), V(k3s) or V(rke2), for a host where none is installed yet.
        type: raw
      nodeanchor_cluster_cidr:
        description: The pod CIDR, for the CCM.
        type: raw
      nodeanchor_ccm_args:
        description: Wanted CCM flags by name. Null removes one.
        type: raw
      nodeanchor_ccm_env:
        description: Wanted CCM variables by name. Null removes one.
        type: raw
      nodeanchor_ccm_image:
        description: The wanted CCM image.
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
      nodeanchor_record:
        description: A file to write every observation to.
        type: raw
      nodeanchor_replay:
        description: A recording to judge, with no access to anything.
        type: raw
      nodeanchor_object_files:
        description: Files saved from C(kubectl get), read in place of the API.
        type: raw
      nodeanchor_inspect_hosts:
        description: V(false) uses no SSH.
        type: raw
