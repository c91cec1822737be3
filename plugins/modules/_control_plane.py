# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _control_plane
short_description: Take one step of a kubeadm control plane's move to a new address
description:
  - Private. The C(readdress) repair calls it. Every step can be repeated.
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.host
requirements:
  - kubeadm
options:
  step:
    description:
      - V(save) refuses a move that cannot be safe, and else saves C(/etc/kubernetes) and an etcd snapshot.
      - V(mend) stops the control plane, and corrects its etcd member, certificates, kubeconfigs and manifests.
      - V(start) starts the kubelet, and waits for etcd and the API server.
      - V(undo) takes V(mend) back.
      - V(repoint) corrects the kubeconfigs of another host.
    type: str
    required: true
    choices: [save, mend, start, undo, repoint]
  old:
    description: The address that the control plane leaves.
    type: str
    required: true
  new:
    description: The address that it moves to.
    type: str
    required: true
  unit:
    description: The kubelet's systemd unit.
    type: str
    default: kubelet.service
  peers:
    description: The addresses of the other etcd members, as far as they are known.
    type: list
    elements: str
    default: []
  node_ip_file:
    description: The file that supplies the kubelet's node-ip, which M(nodeanchor.identity.kubelet_identity) corrects.
    type: str
  restart:
    description: Whether V(repoint) may restart the kubelet.
    type: bool
    default: true
  wait:
    description: How many seconds V(start) waits.
    type: float
    default: 240
"""

EXAMPLES = r"""
- name: Point a worker at the control plane's new address
  nodeanchor.identity._control_plane:
    step: repoint
    old: 10.0.0.5
    new: 10.0.0.4
"""

RETURN = r"""
server:
  description: The API server's new URL.
  returned: unless O(step=repoint)
  type: str
backup:
  description: The directory that holds the backup.
  returned: unless O(step=repoint)
  type: str
bystanders:
  description: Files that hold the old address and are left to the operator.
  returned: unless O(step=repoint)
  type: list
  elements: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.control_plane.move import run_step
from ..module_utils._host.module import TRANSACTION_OPTION, change_host


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "step": {"type": "str", "required": True, "choices": ["save", "mend", "start", "undo", "repoint"]},
            "old": {"type": "str", "required": True},
            "new": {"type": "str", "required": True},
            "unit": {"type": "str", "default": "kubelet.service"},
            "peers": {"type": "list", "elements": "str", "default": []},
            "node_ip_file": {"type": "str"},
            "restart": {"type": "bool", "default": True},
            "wait": {"type": "float", "default": 240},
            **TRANSACTION_OPTION,
        },
        supports_check_mode=True,
    )
    params: dict[str, Any] = module.params
    change_host(module, lambda opened: run_step(opened, params))


if __name__ == "__main__":
    main()
