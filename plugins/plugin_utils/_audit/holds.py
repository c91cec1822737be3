"""The safety rules. A check says what would mend its problem; this says what that really takes, or why not."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from ...module_utils._model.host import Kubelet
from ...module_utils._model.start import canonical, start_faults
from .ccm.matching import cloud_id, why_not_found
from .findings import OptIn
from .fixes import (
    ConfigureInterface,
    CorrectUdevRule,
    GuardHostname,
    PatchCcm,
    Readdress,
    RenameNode,
    Reregister,
    SetKubelet,
)
from .fleet import Fleet, Member, Owner
from .placement import advertised_address, leaves_etcd, pending_address
from .remedies.address import settle_address
from .remedies.external import keep_advertised_address
from .remedies.node import pin_name, reregister
from .remedy import NOTHING, Remedy, manual, note, set_kubelet
from .wording import listed

_RESTARTING = (SetKubelet, Readdress, Reregister, RenameNode)
_ON_HOST = (*_RESTARTING, GuardHostname, ConfigureInterface, CorrectUdevRule)


class Holds:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def settle(self, member: Member | None, remedy: Remedy, is_broken: bool = True) -> Remedy:
        """`is_broken` says whether a fault of the member's identity explains that its Node is not Ready."""
        if self._fleet.has_other_cluster:
            return manual("Nothing is repaired while the kubeconfig and the hosts belong to different clusters.")
        if member and not remedy.refusal:
            remedy = self._for_member(member, remedy, is_broken)
        if remedy.has(PatchCcm) and not remedy.refusal:
            remedy += self._for_patch
        return remedy

    def _for_member(self, member: Member, remedy: Remedy, is_broken: bool) -> Remedy:
        if not self._fleet.is_chosen(member):
            return manual(f"Run the repair playbook with {member.name} inside --limit.")
        if member.rivals or member.twins:
            return manual("First leave this machine one Node, and that Node one machine.")
        if not remedy.has(*_ON_HOST):
            return remedy
        if not (member.view and member.kubelet):
            return manual(_needs_host(remedy))
        if not member.view.root:
            return manual("The repair needs root on the host. Run with --become.")
        if not remedy.has(*_RESTARTING):
            return remedy
        if member.unfinished_move:
            # Half moved is worse than either end, and the move checks each of its steps itself.
            move = settle_address(self._fleet, member)
            return move if remedy in (move, set_kubelet()) else manual("First finish the move, with readdress.")
        remedy = self._with_safe_start(member, member.kubelet, remedy)
        if remedy.refusal:
            return remedy
        return remedy + _failing_start(member, member.kubelet, remedy) + self._unverifiable(member, remedy, is_broken)

    def _with_safe_start(self, member: Member, kubelet: Kubelet, remedy: Remedy) -> Remedy:
        """A restart applies all that is on disk, not only our edit."""
        if kubelet.write_refusal:
            return manual(f"{_sentence(kubelet.write_refusal)} {_by_hand(remedy)}".strip())
        if kubelet.next_start is None:
            return manual(f"The kubelet is not restarted while its next start is unknown. {_by_hand(remedy)}".strip())
        if kubelet.start_problem and member.joined:
            return manual(f"First mend what would stop the kubelet's next start: {_sentence(kubelet.start_problem)}")
        if self._fleet.is_between_nodes(member):
            return remedy
        if member.registered_name not in (None, member.next_name) or _has_fault(member, "node_name"):
            remedy += pin_name(member)
        if _address_is_unsettled(member):
            remedy += settle_address(self._fleet, member)
        remedy += _pending_changes(member, kubelet)
        if member.restart_blocker and not remedy.has(Reregister):
            why = f"A restart could lose the Node: {member.restart_blocker}."
            needed = reregister(self._fleet, member)
            remedy += manual(f"{why} {needed.refusal}") if needed.refusal else needed + note(why)
        return remedy

    def _unverifiable(self, member: Member, remedy: Remedy, is_broken: bool) -> Remedy:
        if not (member.kubelet and member.kubelet.active) or remedy.has(Readdress):
            return NOTHING
        if self._fleet.observations.cluster_error:
            return manual("Restore access to the API server first: it has to confirm that the kubelet came back.")
        if member.view and member.view.unfinished:
            return NOTHING
        if self._fleet.cluster and member.node is None:
            return manual("A restart would register a new Node. First decide whether this host belongs in the cluster.")
        if member.node and not member.node.ready and not is_broken:
            return manual("First find out why the Node is not Ready: until it is, a restart cannot be verified.")
        return NOTHING

    @cached_property
    def _for_patch(self) -> Remedy:
        """A CCM that works deletes each Node that is not Ready and whose server it cannot find."""
        fleet, remedy = self._fleet, NOTHING
        assert fleet.ccm_patch
        was_idle = fleet.ccm_patch.is_down or not fleet.ccm_patch.fix.workload.ready
        for member in fleet.members:
            if member.node is None:
                continue
            reason = why_not_found(fleet, member, fleet.ccm_patch.result)
            if reason and member.node.ready and not self._for_member(member, reregister(fleet, member), True).refusal:
                why = f"A working CCM would delete {member.name} as soon as it is not Ready: {reason}."
                remedy += Remedy(needs=(OptIn.REREGISTER,)) + (NOTHING if remedy.notes else note(why))
            elif reason:
                return manual(f"A working CCM would delete {member.name}, as {reason}. Mend or remove that Node first.")
            elif was_idle and not member.node.ready and _has_no_known_server(fleet, member):
                return manual(
                    f"A working CCM may delete {member.name}: it is not Ready, and no server in the inventory is its. "
                    "Add its server to the inventory, or remove the Node first."
                )
        return remedy


def _has_no_known_server(fleet: Fleet, member: Member) -> bool:
    if member.host or not fleet.server_ids:
        return False
    server_id = cloud_id(member.provider_id)
    return server_id not in fleet.server_ids if server_id else not member.provider_id


def _sentence(text: str) -> str:
    return text.rstrip(".") + "."


def _by_hand(remedy: Remedy) -> str:
    settings = [f"{name.replace('_', '-')} to {value}" for name, value in remedy.settings.items()]
    return f"By hand, set {listed(settings)}." if settings else ""


def _needs_host(remedy: Remedy) -> str:
    opt_ins = f" with nodeanchor_allow={','.join(remedy.needs)}" if remedy.needs else ""
    return f"The repair needs SSH access to the host. Given that, run it{opt_ins}. {_by_hand(remedy)}".strip()


def _has_fault(member: Member, *settings: str) -> bool:
    return any(fault.setting in settings for fault in member.start_faults)


def _address_is_unsettled(member: Member) -> bool:
    if member.lost_control_plane_ips or _has_fault(member, "node_ip", "flannel_iface"):
        return True
    return bool(member.joined and pending_address(member)) or leaves_etcd(member) is not None


def _pending_changes(member: Member, kubelet: Kubelet) -> Remedy:
    """Those beyond the name and the node address."""
    if not (kubelet.running and kubelet.next_start):
        return NOTHING
    now, then = (canonical(start, member.hostname) for start in (kubelet.running, kubelet.next_start))
    if now.cloud_provider and now.cloud_provider != then.cloud_provider:
        if member.address_owner is Owner.NOBODY and member.declared.external_ips:
            return set_kubelet(cloud_provider=now.cloud_provider)
        return manual(
            f"The next start drops --cloud-provider={now.cloud_provider}, and the kubelet then overwrites the Node's "
            "addresses. Put the flag back, or restart the kubelet yourself if that is meant."
        )
    repinned = kubelet.server and now.advertise_address != then.advertise_address
    if repinned and then.advertise_address != advertised_address(member):
        return manual("The next start may move the API server's address. Undo that edit, or restart it yourself.")
    return keep_advertised_address(member) if now.external_ip != then.external_ip else NOTHING


def _failing_start(member: Member, kubelet: Kubelet, remedy: Remedy) -> Remedy:
    if not member.host_network:
        return manual("The kubelet is not restarted while the host's links are unknown.")
    coming = [fix.address for fix in remedy.fixes if isinstance(fix, ConfigureInterface)]
    identity = replace(member.next_start, **remedy.settings)
    for fault in start_faults(identity, member.host_network, kubelet.layout, member.hostname, coming):
        return manual(f"First correct {member.source(fault.setting)}: {fault.message}.")
    return NOTHING
