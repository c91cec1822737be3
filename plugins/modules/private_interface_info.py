# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: private_interface_info
short_description: Find the link that carries a node's cluster traffic
author: The nodeanchor.identity maintainers
description:
  - Finds the link by its MAC and by its address, never by its name, position or MTU. It needs no root.
  - Links of CNIs and container runtimes never fit, nor does a virtual IP beside a link's own address.
  - It fails unless exactly one address fits for each wanted family. With no option, that is the host's only address.
options:
  mac:
    description: The link's MAC. A bond, bridge or VLAN on that link also fits.
    type: str
  addresses:
    description: The expected address, or one per family.
    type: list
    elements: str
    default: []
  networks:
    description: CIDRs that the address must lie in. O(addresses) takes their place.
    type: list
    elements: str
    default: []
  exclude:
    description: Addresses or CIDRs that do not fit although they lie in O(networks), such as alias and floating IPs.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds to wait for the link to appear and get its address.
    type: int
    default: 60
attributes:
  check_mode:
    description: It changes nothing in any mode.
    support: full
  diff_mode:
    description: There is no change to show.
    support: N/A
    details: The module only reads.
"""

EXAMPLES = r"""
- name: Find the private link
  nodeanchor.identity.private_interface_info:
    networks: 10.0.0.0/16
  register: private

- name: Admit cluster traffic on it
  ansible.builtin.iptables:
    chain: INPUT
    in_interface: "{{ private.interface.name }}"
    jump: ACCEPT
"""

RETURN = r"""
status:
  description: V(found), or else why the module failed, which is V(missing), V(unconfigured) or V(ambiguous).
  type: str
  returned: unless an option is malformed
  sample: found
interface:
  description: The link, and its first wanted address. The address is null if the link is unconfigured.
  type: dict
  returned: if the status is found or unconfigured
  sample: {name: ens10, mac: "86:00:00:00:00:0b", address: 10.0.0.11, mtu: 1450}
addresses:
  description: One address per wanted family, in the order of the options. Empty unless the status is V(found).
  type: list
  elements: str
  returned: unless an option is malformed
  sample: [10.0.0.11]
candidates:
  description: The addresses that fit if there are several, and those that the host has if none does.
  type: list
  elements: dict
  returned: unless an option is malformed
  sample: [{name: ens10, address: 10.0.0.11}, {name: ens11, address: 10.1.0.11}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.link_wait import await_interface, describe_choice, parse_wanted
from ..module_utils._host.system import System
from ..module_utils._model.errors import IdentityError
from ..module_utils._model.interface import Status


def main() -> None:
    lists = {name: {"type": "list", "elements": "str", "default": []} for name in ("addresses", "networks", "exclude")}
    options = {"mac": {"type": "str"}, "timeout": {"type": "int", "default": 60}, **lists}
    module = AnsibleModule(options, supports_check_mode=True)
    try:
        choice = await_interface(System(), parse_wanted(module.params), module.params["timeout"])
    except IdentityError as error:
        module.fail_json(msg=str(error))
    if choice.status is not Status.FOUND:
        module.fail_json(msg=f"The private link is {choice.status.value}: {choice.reason}.", **describe_choice(choice))
    module.exit_json(changed=False, **describe_choice(choice))


if __name__ == "__main__":
    main()
