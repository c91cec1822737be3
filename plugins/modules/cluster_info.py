#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Read what a cluster says about the identity of its nodes
version_added: 0.1.0
description:
  - Returns each Node's name, addresses and provider ID, the cloud controller managers (CCMs) with their effective
    flags and environment, and the cluster settings that bear on node addresses.
  - It fails only if the Nodes cannot be listed. Whatever else it may not read is listed in RV(cluster.unchecked).
  - It returns no token or password. From a Secret it takes only the Hetzner CCM's network and feature switches.
author:
  - The nodeanchor contributors
extends_documentation_fragment:
  - nodeanchor.identity.cluster
attributes:
  check_mode:
    description: It changes nothing, so it runs the same in check mode.
    support: full
  diff_mode:
    description: It changes nothing, so there is no diff.
    support: N/A
    details: This module only reads.
"""

EXAMPLES = r"""
- name: Read the cluster
  nodeanchor.identity.cluster_info:
  delegate_to: localhost
  become: false
  register: result

- name: Show the Nodes that have no provider ID
  ansible.builtin.debug:
    msg: "{{ result.cluster.nodes | rejectattr('provider_id') | map(attribute='name') }}"
"""

RETURN = r"""
cluster:
  description: The cluster's view.
  returned: success
  type: dict
  contains:
    source:
      description: The API server's URL.
      type: str
    nodes:
      description: The Nodes by name, with only the labels and annotations that bear on identity.
      type: list
      elements: dict
      sample:
        - name: w1
          ready: true
          provider_id: hcloud://1001
          addresses: [{type: InternalIP, address: 10.0.0.11}]
    ccms:
      description:
        - The workloads that run a CCM of any vendor, or null if workloads could not be read.
        - In C(env), null stands for a value that is secret, not needed or not readable.
      type: list
      elements: dict
    ca_fingerprints:
      description: The SHA-256 of each of the cluster's root CAs.
      type: list
      elements: str
    cluster_cidrs:
      description: The pod CIDRs, where the control plane tells them.
      type: list
      elements: str
    api_endpoints:
      description: The addresses behind the C(kubernetes) Service.
      type: list
      elements: str
    cni_settings:
      description: The settings by which flannel, Calico or Cilium chooses a link, an address and an MTU.
      type: list
      elements: dict
    cilium_addresses:
      description: The InternalIPs of each CiliumNode.
      type: dict
    node_passwords:
      description: The metadata of the node-password Secrets of k3s and RKE2.
      type: list
      elements: dict
    unchecked:
      description: What could not be read, and why.
      type: list
      elements: str
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import CONNECTION_OPTIONS, Kube
from ..module_utils._kube.observe import observe_cluster
from ..module_utils._model.errors import IdentityError


def main() -> None:
    module = AnsibleModule(argument_spec=CONNECTION_OPTIONS, supports_check_mode=True)
    try:
        view = observe_cluster(Kube(module.params["kubeconfig"], module.params["context"]))
    except IdentityError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, cluster=asdict(view))


if __name__ == "__main__":
    main()
