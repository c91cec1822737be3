# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _transaction
short_description: Open, restore or end a repair's transaction on a host
description:
  - Private. The repair calls it around the modules that change a host.
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.host
options:
  state:
    description:
      - V(open) locks the host, V(restored) puts the originals back, V(closed) ends the transaction, and V(unlocked)
        leaves it for the next run.
    type: str
    required: true
    choices: [open, restored, closed, unlocked]
  notes:
    description: What the next run needs if this one is interrupted, by name. Null removes a note.
    type: dict
    default: {}
  take_over:
    description: A run that is known to be dead, and whose lock therefore does not count.
    type: str
"""

EXAMPLES = r"""
- name: Put back what an interrupted repair changed
  nodeanchor.identity._transaction:
    state: restored
"""

RETURN = r"""
notes:
  description: The transaction's notes.
  returned: success
  type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.module import TRANSACTION_OPTION, change_host
from ..module_utils._host.transaction import Transaction


def _apply(opened: Transaction, state: str, notes: dict[str, Any]) -> dict[str, Any]:
    for name, value in notes.items():
        opened.note(name, value)
    if state == "restored":
        opened.restore()
    elif state == "closed":
        opened.close()
    elif state == "unlocked":
        opened.unlock()
    return {"notes": opened.notes}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "state": {"type": "str", "required": True, "choices": ["open", "restored", "closed", "unlocked"]},
            "notes": {"type": "dict", "default": {}},
            "take_over": {"type": "str"},
            **TRANSACTION_OPTION,
        },
        supports_check_mode=True,
    )
    params: dict[str, Any] = module.params
    change_host(module, lambda opened: _apply(opened, params["state"], params["notes"]))


if __name__ == "__main__":
    main()
