"""One node's turn: lock, refuse or apply, gate, and on failure restore."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass

from ...module_utils._kube.addresses import address_diff, remove_uninitialized_taint, set_addresses
from ...module_utils._model.errors import HostLostError, IdentityError, ModuleRefusedError
from ...module_utils._model.host import Identity
from .._audit.findings import Outcome
from .._audit.fixes import ConfigureInterface, CorrectUdevRule, GuardHostname, RemoveUninitializedTaint
from . import followers, gates, readdress, rename, reregister
from .gates import Baseline
from .site import Refusal, Site


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    detail: str | None = None

    @property
    def halts(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.ROLLED_BACK)


def repair_node(site: Site, take_over: str | None = None) -> Ending:
    try:
        baseline = _open(site, take_over)
    except IdentityError as error:
        return Ending(Outcome.FAILED, f"Nothing was changed. {error}")
    try:
        _refuse_if_unsafe(site)
        _apply(site, baseline)
        if site.check_mode:
            return Ending(Outcome.PLANNED, " ".join(site.told) or None)
        if not site.errands:
            _verify(site, baseline)
        _end(site, "unlocked" if site.errands else "closed")
    except HostLostError as error:
        return Ending(Outcome.FAILED, f"The host was lost: {error} Run the repair again once it is back.")
    except IdentityError as error:
        return _recover(site, baseline, error)
    return Ending(Outcome.DONE, " ".join(site.told) or None)


def _open(site: Site, take_over: str | None) -> Baseline:
    baseline = gates.take_baseline(site)
    if not site.plan.needs_host:
        return baseline
    unfinished = site.plan.view.unfinished if site.plan.view else None
    noted = unfinished is not None and gates.NOTE in unfinished.notes
    site.open(take_over, {} if noted else {gates.NOTE: dataclasses.asdict(baseline)})
    return Baseline.from_note(site.notes[gates.NOTE]) if gates.NOTE in site.notes else baseline


def _end(site: Site, state: str, **args: object) -> None:
    if site.opened:
        site.run("_transaction", state=state, **args)


def _refuse_if_unsafe(site: Site) -> None:
    kubelet = site.plan.kubelet
    if site.plan.restarts and kubelet and kubelet.server and kubelet.active:
        # Here the restart takes the etcd member down too.
        peers = (member.node for member in site.fleet.members if member.is_control_plane)
        if down := [node.name for node in peers if node and node != site.plan.node and not node.ready]:
            raise Refusal(f"Restarting this server could cost etcd its quorum while {', '.join(down)} is not Ready.")
    reregister.prepare(site)
    rename.prepare(site)


def _apply(site: Site, baseline: Baseline) -> None:
    plan = site.plan
    _apply_to_host(site)
    if plan.readdress or "readdress" in site.notes:
        readdress.move(site)
    if rename.NOTE in site.notes:
        rename.switch(site)
        return
    if plan.settings != Identity():
        site.run(
            "kubelet_identity",
            restart="never",
            assume_addresses=[fix.address for fix in plan.all(ConfigureInterface)],
            allow=["readdress"] if plan.readdress else [],
            **dataclasses.asdict(plan.settings),
        )
    if reregister.NOTE in site.notes:
        reregister.recreate(site)
    elif plan.external_mode or not plan.restarts:
        # Before the restart, so that the new kubelet gives its pods the new address.
        _patch_addresses(site)
    if plan.restarts and not site.errands:
        site.restart()
        # The old kubelet, or a CCM that followed it, may have written the old addresses again.
        if not (site.check_mode and plan.external_mode):
            _patch_addresses(site)
    if plan.one(RemoveUninitializedTaint) and plan.node:
        removed = remove_uninitialized_taint(site.kube, plan.node.name, site.check_mode, plan.node.uid)
        site.did(f"remove the uninitialized taint from Node {plan.node.name}" if removed else "")


def _apply_to_host(site: Site) -> None:
    if "private_link" in site.notes and not site.plan.one(ConfigureInterface):
        # An interrupted run brought the link up, and its timer would take it down again.
        site.run("_private_link", state="confirmed")
    for link in site.plan.all(ConfigureInterface):
        site.run("_private_link", state="configured", mac=link.mac, address=link.address)
        site.disturbed = True
        if not site.check_mode:
            site.run("_private_link", state="confirmed")
    for fix in site.plan.all(CorrectUdevRule):
        site.run("_private_link", state="rule_corrected", rule_path=fix.rule.path, rule_mac=fix.rule.mac, mac=fix.mac)
    if site.plan.one(GuardHostname):
        site.run("stable_hostname")


def _patch_addresses(site: Site) -> None:
    node = site.plan.node
    if node and site.plan.addresses:
        site.checkpoint()
        uid = None if reregister.NOTE in site.notes else node.uid
        before, after = set_addresses(site.kube, node.name, site.plan.addresses, site.check_mode, uid)
        site.disturbed |= before != after
        site.did(address_diff(node.name, before, after))


def _verify(site: Site, baseline: Baseline) -> None:
    def restart_again() -> None:
        site.restart()
        gates.pass_repair_gate(site, baseline)

    name = gates.node_name(site, baseline)
    if site.plan.restarts:
        gates.pass_repair_gate(site, baseline)
    if name is None:
        return
    if rename.NOTE in site.notes:
        rename.finish(site)
    if reregister.NOTE in site.notes:
        followers.restart_cni_agent(site, name)
        reregister.await_initialization(site, name)
    if site.disturbed and baseline.name:
        followers.follow_address(site, name, baseline, restart_again if site.plan.restarts else None)
    if site.plan.kubelet and site.plan.kubelet.lasting_setting and site.plan.settings != Identity():
        site.tell(site.plan.kubelet.lasting_setting)


def _recover(site: Site, baseline: Baseline, error: IdentityError) -> Ending:
    cause = str(error).rstrip(".") + "."
    untouched = not site.disturbed and not site.plan.unfinished
    if isinstance(error, Refusal) or (untouched and isinstance(error, ModuleRefusedError)):
        ending = Ending(Outcome.HELD_BACK, cause)
    else:
        ending = Ending(Outcome.FAILED, cause)
    if site.check_mode:
        return ending
    try:
        if "readdress" in site.notes or (site.plan.unfinished and ending.outcome is Outcome.HELD_BACK):
            _end(site, "unlocked")
        elif untouched:
            _end(site, "restored")
            _end(site, "closed", notes=dict.fromkeys(site.notes))  # A refusal leaves no trace.
            site.changed, site.diff = False, []
        elif site.moved:
            _end(site, "unlocked")
            return Ending(Outcome.FAILED, f"{cause} The control plane has moved, and stays at its new address.")
        elif not baseline.config_starts:
            _end(site, "unlocked")
            return Ending(Outcome.FAILED, f"{cause} The change stays, since the old configuration cannot start.")
        else:
            _restore_files(site)
            cause += " The originals are back"
            _roll_back(site, baseline)
            return Ending(Outcome.ROLLED_BACK, f"{cause}, and the node is as before.")
    except IdentityError as second:
        with contextlib.suppress(IdentityError):
            _end(site, "unlocked")
        why = "" if str(second) == str(error) else f" {str(second).rstrip('.')}."
        return Ending(Outcome.FAILED, f"{cause.rstrip('.')}. The rollback is not verified.{why} Run the repair again.")
    return ending


def _restore_files(site: Site) -> None:
    if site.plan.one(ConfigureInterface):
        site.run("_private_link", state="reverted")
    _end(site, "restored")


def _roll_back(site: Site, baseline: Baseline) -> None:
    """Return the Node and the process to the restored files."""
    plan = site.plan
    if rename.NOTE in site.notes:
        rename.undo(site)
        site.note(rename.NOTE, None)
    # An interrupted run may have restarted it too.
    restarted = baseline.active and (site.restarted or (plan.unfinished and not plan.restart_blocker))
    if restarted:
        site.restart(allow=["rename_node"])
    if reregister.NOTE in site.notes and site.kube.find(f"/api/v1/nodes/{baseline.name}") is None:
        reregister.recreate(site)
    # An address that the host has lost is not worth returning to.
    held = {address.ip for link in (plan.view.network.links if plan.view else ()) for address in link.addresses}
    addresses = baseline.internal_ips if held.issuperset(baseline.internal_ips) else ()
    if addresses and baseline.name and plan.external_mode:
        set_addresses(site.kube, baseline.name, baseline.addresses, types=("InternalIP", "ExternalIP"))
    if restarted:
        gates.pass_rollback_gate(site, baseline, addresses)
    _end(site, "closed")
