"""What the modules that change the cluster share: the connection, errors as messages, and the diff."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import IdentityError
from .client import Kube


def change_cluster(module: AnsibleModule, change: Callable[[Kube], tuple[str, dict[str, Any]]]) -> None:
    """Run `change`, which returns its diff and its results, and exit."""
    params: dict[str, Any] = module.params
    try:
        diff, results = change(Kube(params["kubeconfig"], params["context"]))
    except IdentityError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=bool(diff), diff={"prepared": diff}, **results)
