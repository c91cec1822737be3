"""Pin a kubelet's identity in the place that wins."""

from __future__ import annotations

DOCUMENTATION = r"""
module: kubelet_identity
short_description: Pin the name and addresses of a kubelet, k3s or RKE2 node
version_added: 0.1.0
description:
  - Changes each given setting in the file that wins, and keeps every other byte. It checks on a copy that the wanted
    value wins and that every other setting stays, before it writes.
  - A setting that is left out stays as it is. The empty string removes one.
  - Refuses an address that the host lacks, a change of a registered name or of a control plane's address, and a restart
    that is predicted to fail.
  - Writes the layouts of kubeadm, KubeOne, Kubespray and kOps. Writing to k3s and RKE2 is experimental.
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.host
options:
  node_name:
    description: The Node's name.
    type: str
  node_ip:
    description: One of the host's addresses, or one of each family with a comma between them.
    type: str
  external_ip:
    description:
      - The ExternalIP, or one of each family. Only k3s and RKE2 have this setting.
      - A server would advertise its API there, so O(advertise_address) is pinned first. Before k3s is installed its
        role is unknown; give O(advertise_address) yourself on a server.
    type: str
  cloud_provider:
    description: V(external) leaves the Node's addresses to a cloud controller manager.
    type: str
  provider_id:
    description: The providerID. The kubelet sends it only when it creates its Node.
    type: str
  flannel_iface:
    description: The link that flannel uses. Only k3s has this setting.
    type: str
  advertise_address:
    description: The API server's address. Only k3s and RKE2 servers have this setting.
    type: str
  installer:
    description: What will be installed, for a host that has no kubelet yet. The settings go where it will read them.
    type: str
    choices: [kubeadm, k3s, rke2]
  restart:
    description: When to restart the service. The module does not wait for the Node.
    type: str
    default: if_needed
    choices:
      never: Only write.
      if_needed: Restart a running service whose identity differs from the next start's.
      always: Restart it, or start it if it is stopped.
  allow:
    description: Guards to lift. Each only lets the setting through; the repair playbook does the rest of such a move.
    type: list
    elements: str
    default: []
    choices:
      rename_node: Accept another name than the registered one.
      readdress: Accept another address for a control plane.
  assume_addresses:
    description: Addresses that another task brings up. They count as held in check mode, and with O(restart=never).
    type: list
    elements: str
    default: []
requirements:
  - iproute2 and systemd
  - PyYAML, on k3s and RKE2 nodes
"""

EXAMPLES = r"""
- name: Pin the name and address before anything is installed
  nodeanchor.identity.kubelet_identity:
    installer: kubeadm
    node_name: w1
    node_ip: 10.0.0.11
  become: true

- name: Give a k3s node an ExternalIP and drop a stale interface name
  nodeanchor.identity.kubelet_identity:
    node_ip: 10.0.0.11
    external_ip: 203.0.113.11
    flannel_iface: ""
  become: true
"""

RETURN = r"""
layout:
  description: The host's layout.
  returned: success
  type: str
  sample: kubeadm
restarted:
  description: Whether the service was restarted or started.
  returned: success
  type: bool
next_start:
  description: Every setting as the next start gets it, by option name. Null is unset.
  returned: success
  type: dict
running:
  description: The same for the process. Null if it is stopped or cannot be read.
  returned: success
  type: dict
lasting_setting:
  description: The installer that would undo the change and what to set there, or null.
  returned: success
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.layouts.apply import apply_identity
from ..module_utils._host.layouts.request import SETTINGS, parse_request
from ..module_utils._host.module import TRANSACTION_OPTION, change_host


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **{name: {"type": "str"} for name in SETTINGS},
            "installer": {"type": "str", "choices": ["kubeadm", "k3s", "rke2"]},
            "restart": {"type": "str", "default": "if_needed", "choices": ["never", "if_needed", "always"]},
            "allow": {"type": "list", "elements": "str", "default": [], "choices": ["rename_node", "readdress"]},
            "assume_addresses": {"type": "list", "elements": "str", "default": []},
            **TRANSACTION_OPTION,
        },
        supports_check_mode=True,
    )
    change_host(module, lambda transaction: apply_identity(transaction, parse_request(module.params)))


if __name__ == "__main__":
    main()
