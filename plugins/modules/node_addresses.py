# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_addresses
short_description: Set the addresses in a Kubernetes Node's status
version_added: 0.1.0
description:
  - Replaces a Node's InternalIPs, its ExternalIPs or both, keeps its other addresses, and reads the result back.
  - The change lasts only where the kubelet runs with C(--cloud-provider=external) and no cloud controller manager
    reports other addresses. A plain kubelet rewrites the list within seconds, so the module refuses such a Node.
  - It also refuses an InternalIP that another Node reports, and one that differs from the kubelet's C(--node-ip).
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.cluster
attributes:
  check_mode:
    description: Predicts the change without making it.
    support: full
  diff_mode:
    description: Shows the addresses before and after.
    support: full
options:
  name:
    description: The Node.
    type: str
    required: true
  internal_ips:
    description: The InternalIPs, in order. Left out, they stay as they are.
    type: list
    elements: str
  external_ips:
    description: The ExternalIPs, in order. Left out, they stay as they are; an empty list removes them.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Publish a static machine's public address
  nodeanchor.identity.node_addresses:
    name: worker-1
    external_ips: [203.0.113.11]
  delegate_to: localhost
  become: false
"""

RETURN = r"""
addresses:
  description: The Node's addresses afterwards, each with its C(type) and C(address).
  returned: success
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.address_rules import set_checked_addresses
from ..module_utils._kube.client import CONNECTION_OPTIONS
from ..module_utils._kube.module import change_cluster


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "internal_ips": {"type": "list", "elements": "str"},
            "external_ips": {"type": "list", "elements": "str"},
            **CONNECTION_OPTIONS,
        },
        required_one_of=[("internal_ips", "external_ips")],
        supports_check_mode=True,
    )
    params: dict[str, Any] = module.params
    wanted = {"InternalIP": params["internal_ips"], "ExternalIP": params["external_ips"]}
    change_cluster(module, lambda kube: set_checked_addresses(kube, params["name"], wanted, module.check_mode))


if __name__ == "__main__":
    main()
