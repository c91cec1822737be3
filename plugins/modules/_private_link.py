# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _private_link
short_description: Bring up the private link, or correct the rule that names it (private)
author: The nodeanchor.identity maintainers
description:
  - Private to this collection's roles. It can change in any release.
options:
  state:
    description:
      - V(configured) arms a timer that undoes the change, brings the link up with DHCP, and verifies its address, the
        default route and DNS.
      - V(confirmed) disarms the timer. V(reverted) undoes the change at once.
      - V(rule_corrected) puts O(mac) in the place of O(rule_mac) in a udev rule or .link file. No link is renamed.
    type: str
    required: true
    choices: [configured, confirmed, reverted, rule_corrected]
  mac:
    description: The link's MAC.
    type: str
  address:
    description: The address that DHCP must give it.
    type: str
  timeout:
    description: Seconds to wait for the lease.
    type: int
    default: 45
  confirm_within:
    description: Further seconds until the timer undoes the change.
    type: int
    default: 120
  rule_path:
    description: The file with the rule.
    type: path
  rule_mac:
    description: The MAC that the rule matches now.
    type: str
extends_documentation_fragment: nodeanchor.identity.host
"""

EXAMPLES = r"""
- name: Bring up the private link
  nodeanchor.identity._private_link:
    state: configured
    mac: "86:00:00:00:00:0b"
    address: 10.0.0.11

- name: Keep it
  nodeanchor.identity._private_link:
    state: confirmed
"""

RETURN = ""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.link_setup import configure_link, confirm_link, revert_link
from ..module_utils._host.link_wait import parse_mac, parse_wanted
from ..module_utils._host.module import TRANSACTION_OPTION, change_host
from ..module_utils._host.transaction import Transaction
from ..module_utils._host.udev import correct_rule

OPTIONS = {
    "state": {"type": "str", "required": True, "choices": ["configured", "confirmed", "reverted", "rule_corrected"]},
    "mac": {"type": "str"},
    "address": {"type": "str"},
    "timeout": {"type": "int", "default": 45},
    "confirm_within": {"type": "int", "default": 120},
    "rule_path": {"type": "path"},
    "rule_mac": {"type": "str"},
    **TRANSACTION_OPTION,
}
REQUIRED = [("state", "configured", ["mac", "address"]), ("state", "rule_corrected", ["mac", "rule_path", "rule_mac"])]


def apply(change: Transaction, params: dict[str, Any]) -> dict[str, Any]:
    if params["state"] == "configured":
        (address,) = parse_wanted({"addresses": [params["address"]]}).addresses
        configure_link(change, parse_mac(params["mac"]), address, params["timeout"], params["confirm_within"])
    elif params["state"] == "rule_corrected":
        correct_rule(change, params["rule_path"], parse_mac(params["rule_mac"]), parse_mac(params["mac"]))
    elif params["state"] == "confirmed":
        confirm_link(change)
    else:
        revert_link(change)
    return {}


def main() -> None:
    module = AnsibleModule(OPTIONS, required_if=REQUIRED, supports_check_mode=True)
    change_host(module, lambda change: apply(change, module.params))


if __name__ == "__main__":
    main()
