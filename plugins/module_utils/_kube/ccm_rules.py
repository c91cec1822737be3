"""The preconditions of `ccm_settings`, which has only the API to judge by."""

from __future__ import annotations

from typing import Any, Mapping

from .._model.errors import IdentityError
from .._model.flags import flag_name, spelled
from .ccm_patch import Change, Workload, patch_ccm
from .client import Kube
from .gate import is_ready
from .observe import find_ccms


def _only_workload(kube: Kube, name: str | None, namespace: str | None) -> Workload:
    found = [
        Workload(ccm.kind, ccm.namespace, ccm.name, ccm.container)
        for ccm in find_ccms(kube)
        if name in (None, ccm.name) and namespace in (None, ccm.namespace)
    ]
    if not found:
        raise IdentityError("No such cloud controller manager runs in this cluster.")
    if len(found) > 1:
        raise IdentityError(f"Choose a CCM by name and namespace: {', '.join(map(str, found))}.")
    return found[0]


def patch_only_ccm(kube: Kube, params: Mapping[str, Any], check_mode: bool) -> tuple[str, dict[str, Any]]:
    try:
        args = {flag_name(name): value for name, value in spelled(params["args"]).items()}
        change = Change(args, spelled(params["env"]), params["image"])
    except ValueError as error:
        raise IdentityError(f"args and env: {error}.") from None
    workload = _only_workload(kube, params["name"], params["namespace"])
    diff = patch_ccm(kube, workload, change, check_mode=True)
    if diff:
        down = [node["metadata"]["name"] for node in kube.items("/api/v1/nodes") if not is_ready(node)]
        if down:
            raise IdentityError(f"A CCM may delete Nodes that are not Ready: {', '.join(down)}. Use the ccm role.")
        diff = patch_ccm(kube, workload, change, check_mode, params["timeout"])
    return diff, {"workload": str(workload)}
