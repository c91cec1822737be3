"""What the modules that change a host share: a transaction, errors as messages, and the diff."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import IdentityError
from .system import System
from .transaction import Transaction, transaction

TRANSACTION_OPTION = {"transaction": {"type": "str"}}


def change_host(module: AnsibleModule, change: Callable[[Transaction], dict[str, Any]]) -> None:
    """Run `change` and exit with its result. It adds a line to the diff for what is no file, such as a restart."""
    params: dict[str, Any] = module.params
    try:
        with transaction(System(), params["transaction"], module.check_mode, params.get("take_over")) as opened:
            result = change(opened)
    except PermissionError as error:
        module.fail_json(msg=f"This change needs root; run with --become ({error}).")
    except IdentityError as error:
        module.fail_json(msg=str(error), refused=True)
    except OSError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=opened.changed, diff={"prepared": "".join(opened.diff)}, **result)
