# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stable_hostname
short_description: Set a hostname that lasts through reboots, cloud-init and DHCP
author: The nodeanchor.identity maintainers
description:
  - Sets the running and the static hostname. A name that does not resolve gets a line in C(/etc/hosts).
  - Tells cloud-init to preserve the hostname. Since user-data and vendor-data can override that, it also undoes what
    each stage of cloud-init does to the hostname and to its line in C(/etc/hosts). A later rename by hand lasts.
  - Refuses to rename a host whose kubelet has registered and takes its name from the hostname.
options:
  name:
    description: The hostname, short or fully qualified. Left out, the running one is kept.
    type: str
extends_documentation_fragment: nodeanchor.identity.host
"""

EXAMPLES = r"""
- name: Name the host after its inventory entry
  nodeanchor.identity.stable_hostname:
    name: "{{ inventory_hostname }}"

- name: Keep the hostname as it is
  nodeanchor.identity.stable_hostname:
"""

RETURN = r"""
name:
  description: The hostname.
  type: str
  returned: success
  sample: w1.example.com
previous:
  description: The running hostname before the module ran.
  type: str
  returned: success
  sample: w1
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.hostname import running_hostname, static_hostname
from ..module_utils._host.hostname_guard import check_kubelet_keeps_its_name, hold_hostname, wanted_hostname
from ..module_utils._host.module import TRANSACTION_OPTION, change_host
from ..module_utils._host.observe import observe_host
from ..module_utils._host.transaction import Transaction


def main() -> None:
    module = AnsibleModule({"name": {"type": "str"}, **TRANSACTION_OPTION}, supports_check_mode=True)

    def stabilize(change: Transaction) -> dict[str, Any]:
        previous = running_hostname(change.system)
        name = wanted_hostname(change.system, module.params["name"])
        replaced = previous
        # Making a transient name static renames the host too. A repair pins the name within its transaction.
        if name == previous and not module.params["transaction"]:
            replaced = static_hostname(change.system) or previous
        if name != replaced:
            check_kubelet_keeps_its_name(observe_host(change.system).kubelet, replaced, name)
        hold_hostname(change, name)
        return {"name": name, "previous": previous}

    change_host(module, stabilize)


if __name__ == "__main__":
    main()
