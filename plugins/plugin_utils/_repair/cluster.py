"""The repairs that belong to no host: the CCM's workload, and what a vanished machine left behind."""

from __future__ import annotations

import contextlib
from urllib.parse import quote

from ...module_utils._kube.addresses import node_path
from ...module_utils._kube.ccm_patch import Change, RolledBackError, Workload, patch_ccm
from ...module_utils._kube.client import Kube
from ...module_utils._kube.waiting import NotInTimeError, wait_for
from ...module_utils._model.cluster import UNINITIALIZED_TAINT
from ...module_utils._model.errors import IdentityError, ModuleRefusedError
from .._audit.findings import Outcome
from .._audit.fixes import PatchCcm, RemoveNode
from .._audit.fleet import Fleet
from .._audit.plan import ClusterFix
from .._hcloud.errors import HcloudError
from . import proof
from .access import Access
from .node import Ending
from .site import Refusal

_INITIALIZATION_SECONDS = 45


def repair_cluster(
    fix: ClusterFix, fleet: Fleet, access: Access, check_mode: bool, patience: float
) -> tuple[Ending, str]:
    """Returns how it ended, and the diff."""
    try:
        diff = _apply(fix, fleet, access, check_mode, patience)
    except (Refusal, ModuleRefusedError, HcloudError) as error:
        return Ending(Outcome.HELD_BACK, str(error)), ""
    except RolledBackError as error:
        return Ending(Outcome.ROLLED_BACK, str(error)), ""
    except IdentityError as error:
        return Ending(Outcome.FAILED, str(error)), ""
    return Ending(Outcome.PLANNED if check_mode else Outcome.DONE), diff


def _apply(fix: ClusterFix, fleet: Fleet, access: Access, check_mode: bool, patience: float) -> str:
    if isinstance(fix, PatchCcm):
        proof.confirm_ccm_deletes_nothing(access, fleet)
        ccm = fix.workload
        workload = Workload(ccm.kind, ccm.namespace, ccm.name, ccm.container)
        diff = patch_ccm(access.kube, workload, Change(fix.args, fix.env, fix.image), check_mode, 2 * patience)
        if diff and not check_mode:
            _await_initialization(access.kube, fleet)
        return diff
    if isinstance(fix, RemoveNode):
        proof.confirm_gone(access, fleet, fix)
        path, what = node_path(fix.name), f"Node {fix.name}"
    else:
        proof.confirm_password_orphaned(access, fleet, fix)
        path, what = f"/api/v1/namespaces/kube-system/secrets/{quote(fix.secret)}", f"Secret {fix.secret}"
    if not check_mode:
        access.kube.delete(path, fix.uid)
    return f"delete {what}\n"


def _await_initialization(kube: Kube, fleet: Fleet) -> None:
    """Give the mended CCM its chance. A Node that it leaves tainted is for the next audit to explain."""
    waiting = [
        member.node.name for member in fleet.members if member.node and UNINITIALIZED_TAINT in member.node.taints
    ]

    def obstacle() -> str | None:
        while waiting:
            taints = (kube.find(node_path(waiting[-1])) or {}).get("spec", {}).get("taints") or ()
            if any(taint["key"] == UNINITIALIZED_TAINT for taint in taints):
                return waiting[-1]
            waiting.pop()
        return None

    with contextlib.suppress(NotInTimeError):
        wait_for(obstacle, _INITIALIZATION_SECONDS)
