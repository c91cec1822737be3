---
argument_specs:
  main:
    short_description: Mend the Hetzner cloud controller manager's settings
    description:
      - With C(patch_ccm), merges missing or declared settings into the CCM's workload, and waits for the rollout.
    author: The nodeanchor.identity maintainers
    options:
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
      nodeanchor_hcloud_token:
        description: The Hetzner token, for the look-up before a step that cannot be undone.
        type: raw
        no_log: true
      nodeanchor_hcloud_endpoint:
        description: The Hetzner API's URL.
        type: raw
