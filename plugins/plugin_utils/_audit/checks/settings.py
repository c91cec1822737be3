"""The kubelet's settings."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.host import Kubelet, ShadowedSetting
from ....module_utils._model.interface import Status
from ....module_utils._model.start import canonical
from .. import ips
from ..findings import Severity
from ..fleet import Fleet, Member, Owner
from ..placement import autodetected, pending_address
from ..remedies.address import settle_address
from ..remedies.node import pin_name
from ..remedy import Remedy, manual, set_kubelet
from ..wording import commas, flag, listed
from .registry import Problem, check

_MOVED = ("address-stale", "control-plane-address-stale", "etcd-peer-mismatch")
_NO_LINK = ("interface-missing", "interface-unconfigured")


@check("node-ip-invalid", Severity.ERROR, unless=(*_MOVED, *_NO_LINK))
def node_ip_invalid(fleet: Fleet) -> Iterator[Problem]:
    """The configured or declared node-ip is malformed or not on the host. The kubelet then keeps its old addresses or
    takes the default route's, and only logs it.

    Repair: automatic where the right address is known. The public one is never the fallback.
    """
    for member, kubelet in fleet.with_kubelet():
        choice, target = member.placement.choice, commas(member.placement.target) or None
        if member.declared.node_ips and choice and choice.status is Status.MISSING:
            message = f"The declared address cannot be used: {choice.reason}"
            advice = "Correct nodeanchor_node_ip, or give the host that address."
            yield Problem(member, message, manual(advice), "nodeanchor_node_ip", found=commas(member.declared.node_ips))
        elif faults := [fault for fault in member.start_faults if fault.setting == "node_ip"]:
            exits = any(fault.exits for fault in faults)
            effect = f"{kubelet.unit or 'the kubelet'} exits at its next start" if exits else "the Node does not get it"
            message, remedy = f"The {faults[0].message}: {effect}", settle_address(fleet, member)
            yield Problem(member, message, remedy, member.source("node_ip"), target, member.next_start.node_ip)


@check(
    "node-ip-unpinned",
    Severity.WARNING,
    unless=(*_MOVED, "address-unexpected", "address-missing", "node-ip-invalid", "interface-ambiguous"),
)
def node_ip_unpinned(fleet: Fleet) -> Iterator[Problem]:
    """The address is autodetected, the host has several of its family, and no CCM chooses among them.

    Repair: automatic. The current address is pinned.
    """
    for member, kubelet in fleet.with_kubelet():
        if not kubelet.next_start or member.next_ips or member.address_owner not in (Owner.KUBELET, Owner.EMBEDDED):
            continue
        detected, name = autodetected(member), member.next_start.flannel_iface
        family = ips.family(detected or "")
        rivals = [found for found in member.candidates if ips.family(found.ip) == family]
        rivals = [found for found in rivals if not name or found.link.name == name]
        if len(rivals) > 1:
            yield Problem(
                member,
                f"The address is autodetected among {listed(rivals)}: a change of routes or /etc/hosts moves the node",
                settle_address(fleet, member),
                kubelet.unit,
                commas(member.placement.target) or None,
            )


@check("restart-pending", Severity.WARNING, unless=(*_MOVED, "node-ip-invalid", "repair-unfinished"))
def restart_pending(fleet: Fleet) -> Iterator[Problem]:
    """The next start would use other identity settings than the running process.

    Repair: automatic, by a restart. It is manual if that would move a working address that was not declared, move an
    API server, or drop the cloud provider.
    """
    for member, kubelet in fleet.with_kubelet():
        if changes := _changes(member, kubelet):
            now, then = ([f"{flag(name)}={pair[side] or ''}" for name, pair in changes.items()] for side in (0, 1))
            yield Problem(
                member,
                f"The next start changes {listed(map(flag, changes))}: it will take effect unwatched, at some reboot",
                set_kubelet(),
                listed(dict.fromkeys(filter(None, map(member.source, changes)))),
                " ".join(now),
                " ".join(then),
            )


def _changes(member: Member, kubelet: Kubelet) -> dict[str, tuple[str | None, str | None]]:
    if not (kubelet.active and kubelet.next_start) or kubelet.running == kubelet.next_start:
        return {}
    changes = {}
    if kubelet.running:
        now, then = (vars(canonical(start, member.hostname)) for start in (kubelet.running, kubelet.next_start))
        # The name has its own findings, and a pin of the address in use changes nothing.
        changes = {
            name: (now[name], then[name]) for name in now.keys() - {"node_name", "node_ip"} if now[name] != then[name]
        }
        if any(fault.setting == "flannel_iface" for fault in member.start_faults):
            changes.pop("flannel_iface", None)
        if now["node_ip"] == then["node_ip"]:
            return dict(sorted(changes.items()))
    if upcoming := pending_address(member):
        changes["node_ip"] = (commas(member.running_ips or member.placement.current), upcoming)
    return dict(sorted(changes.items()))


@check("setting-shadowed", Severity.WARNING)
def setting_shadowed(fleet: Fleet) -> Iterator[Problem]:
    """An identity setting is written where it loses or is never read. One that agrees with the winner is no finding,
    nor is one that the declaration or the host shows to be obsolete.

    Repair: automatic if it holds the value that the node should have; manual otherwise.
    """
    for member, kubelet in fleet.with_kubelet():
        for shadowed in kubelet.shadowed:
            effective = getattr(member.next_start, shadowed.setting, None)
            if not shadowed.value or _same(shadowed.value, effective) or (effective and _is_obsolete(member, shadowed)):
                continue
            message = f"This {flag(shadowed.setting)} has no effect: {shadowed.reason}"
            remedy = _unshadow(fleet, member, shadowed)
            yield Problem(member, message, remedy, shadowed.source, shadowed.value, effective)


def _same(one: str | None, other: str | None) -> bool:
    return (one or "").replace(" ", "").lower() == (other or "").replace(" ", "").lower()


def _is_obsolete(member: Member, shadowed: ShadowedSetting) -> bool:
    """The winner is right, and was meant to win."""
    if shadowed.setting == "node_ip":
        return member.next_ips == member.placement.target and _is_ruled_out(member, ips.usable(shadowed.value))
    if shadowed.setting == "node_name":
        return member.next_name == member.registered_name and member.declared.node_name != shadowed.value
    if shadowed.setting == "provider_id":
        return member.next_start.provider_id == member.provider_id
    if shadowed.setting == "external_ip":
        return _same(member.next_start.external_ip, commas(member.declared.external_ips))
    return shadowed.setting == "flannel_iface" and not member.start_faults


def _is_ruled_out(member: Member, node_ips: tuple[str, ...]) -> bool:
    network = member.placement.network
    outside = network is not None and network.declared and not any(ips.within(ip, network.cidrs) for ip in node_ips)
    return bool(member.declared.node_ips) or outside or not member.held.issuperset(node_ips)


def _unshadow(fleet: Fleet, member: Member, shadowed: ShadowedSetting) -> Remedy:
    if shadowed.setting == "node_ip":
        written = ips.usable(shadowed.value)
        if written == member.placement.target or (member.placement.declared and _is_ruled_out(member, written)):
            return settle_address(fleet, member)
        return manual("Remove it or, if it is the right address, declare it as nodeanchor_node_ip and run the repair.")
    if shadowed.setting == "node_name" and _same(shadowed.value, member.name_to_pin):
        return pin_name(member)
    return manual(f"Remove it, or move it to {member.source(shadowed.setting) or 'the place that wins'}.")


@check("certificate-san-missing", Severity.ERROR, unless=(*_MOVED, "address-unexpected", "node-ip-invalid"))
def certificate_san_missing(fleet: Fleet) -> Iterator[Problem]:
    """The kubelet's serving certificate lists addresses, and not the Node's InternalIP. k3s and RKE2 issue it for the
    address that they detected, even if a CCM then reports another. kubeadm's default one lists none, and is no finding.

    Repair: automatic on k3s and RKE2, by pinning the address; manual otherwise.
    """
    for member, _ in fleet.with_node():
        certified = _certified(member)
        if certified and member.internal_ips and member.internal_ips[0] not in certified:
            reissued = member.is_rancher and member.internal_ips[0] not in ips.usable(member.settings.node_ip)
            advice = "Approve the kubelet's pending serving CSR, or remove the certificate and restart the kubelet."
            yield Problem(
                member,
                "The kubelet's serving certificate lacks the InternalIP: logs, exec and metrics fail verification",
                settle_address(fleet, member) if reissued else manual(advice),
                (member.kubelet and member.kubelet.serving_certificate) or member.node_source,
                member.internal_ips[0],
                commas(certified),
            )


def _certified(member: Member) -> tuple[str, ...]:
    if member.kubelet:
        return member.kubelet.serving_ips
    if member.is_rancher and member.provided_ips:
        noted = (member.rancher_annotation(f"{{}}.io/{kind}-ip") for kind in ("internal", "external"))
        return tuple(dict.fromkeys((*member.provided_ips, *(ip for value in noted for ip in ips.usable(value)))))
    return ()
