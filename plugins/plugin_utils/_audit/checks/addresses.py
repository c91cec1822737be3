"""Addresses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ....module_utils._model.interface import Status
from .. import ips
from ..findings import Severity
from ..fleet import Fleet, Member, Owner
from ..placement import DECLARE, recorded_ips
from ..remedies.address import correct_status, settle_address
from ..remedies.external import publish_external_ip
from ..remedies.node import is_abandoned, remove_node
from ..remedy import Remedy, manual
from ..wording import commas, listed
from .registry import Problem, check

_NO_LINK = ("interface-missing", "interface-unconfigured")
_EXPLAINS_THE_ADDRESS = (
    "address-stale",
    "address-missing",
    "ccm-rejects-node-ip",
    "control-plane-address-stale",
    "interface-missing",
)
_CONTROL_PLANE = ("control-plane-address-stale", "etcd-peer-mismatch")


def _status_only(fleet: Fleet, member: Member, remedy: Remedy) -> Remedy | None:
    """Where the kubelet cannot be restarted, the Node's status can still be made true."""
    if remedy.refusal or remedy.needs or member.address_owner is Owner.EMBEDDED:
        return None
    # With no word from the host, the kubelet's annotation must bear the address out: a cloud record may be old.
    if not member.host_network and member.provided_ips != member.placement.target:
        return None
    patch = correct_status(fleet, member)
    return patch if patch.fixes else None


@check("address-stale", Severity.ERROR, unless=(*_NO_LINK, *_CONTROL_PLANE, "ccm-rejects-node-ip"))
def stale_internal_ip(fleet: Fleet) -> Iterator[Problem]:
    """The Node's InternalIP is not the machine's, by the host, else the cloud record or the kubelet's annotation.
    A kubelet in external mode never replaces an address, and its Node stays Ready.

    Repair: automatic. If the CCM would delete the Node during a restart, only its status is patched. A control plane
    whose manifests hold the old address needs `readdress`.
    """
    for member, _ in fleet.with_node():
        if lost := [ip for ip in member.placement.lost if ip in member.internal_ips]:
            remedy = settle_address(fleet, member)
            yield Problem(
                member,
                "InternalIP is not this machine's: logs, exec and hostNetwork pods go to the wrong place",
                remedy,
                member.source("node_ip") if set(lost) & set(member.next_ips) else member.node_source,
                commas(member.placement.target) or None,
                commas(lost),
                fallback=_status_only(fleet, member, remedy),
            )


def _is_misplaced(member: Member) -> bool:
    placement = member.placement
    return bool(placement.declared and placement.target and placement.current not in ((), placement.target))


@check("address-unexpected", Severity.ERROR, unless=_EXPLAINS_THE_ADDRESS)
def unexpected_internal_ip(fleet: Fleet) -> Iterator[Problem]:
    """The machine has the address, and it is the wrong one: public, NAT, VIP, floating, alias or in another network.
    It is a warning where the network was only inferred: from the CCM, the server's only one, or the other Nodes.

    Repair: automatic if the network or address is declared, and `readdress` for a control plane; manual otherwise.
    """
    private = sum(ips.is_private(member.internal_ips[0]) for member in fleet.judged if member.internal_ips)
    mostly_private = 2 * private > len(fleet.node_names)
    for member in fleet.judged:
        placement = member.placement
        if not (member.node or member.joined) or placement.lost or not placement.current:
            continue
        expected, belongs = _expectation(member)
        if mostly_private and _is_unknown_and_public(member):
            expected, belongs = (), "the private network of the other Nodes"
        if not (wrong := _wrong_ips(member, expected)):
            continue
        remedy = settle_address(fleet, member) if placement.declared else manual(f"A working address stays. {DECLARE}")
        yield Problem(
            member,
            f"InternalIP is {_nature(member, wrong[0])}, not the one in {belongs}: node traffic takes another path",
            remedy,
            _origin(member),
            commas(expected) or None,
            commas(placement.current),
            None if placement.declared else Severity.WARNING,
            fallback=_status_only(fleet, member, remedy) if member.running_ips == placement.target else None,
        )


def _is_unknown_and_public(member: Member) -> bool:
    """Nothing says whether its machine has a private address."""
    known = member.host_network or member.server or member.placement.network or member.address_owner is Owner.OTHER
    return not known and any(ips.family(ip) == 4 and not ips.is_private(ip) for ip in member.internal_ips[:1])


def _wrong_ips(member: Member, expected: tuple[str, ...]) -> list[str]:
    placement = member.placement
    if placement.network and placement.declared and not expected:
        cidrs = placement.network.cidrs
        covered = [ip for ip in placement.current if ips.family(ip) in map(ips.family, cidrs)]
        return [ip for ip in covered if not ips.within(ip, cidrs)]
    if member.declared.node_ips and placement.choice and placement.choice.status is Status.MISSING:
        return []  # The declaration is at fault.
    if expected == placement.current:
        return []
    return [ip for ip in placement.current if ip not in expected] or list(placement.current)


def _expectation(member: Member) -> tuple[tuple[str, ...], str]:
    placement = member.placement
    if placement.network and placement.declared:
        return placement.target, placement.network.name
    if member.address_owner is Owner.NOBODY and member.internal_ips and member.running_ips:
        asked = ips.replacing(placement.current, member.running_ips)
        if asked != placement.current and member.held.issuperset(asked):
            return asked, "the kubelet's node-ip"
    # Without the host, a private address that the cloud does not know may be a VPN's.
    unknown = not member.host_network and any(
        ips.is_private(ip) and ip not in recorded_ips(member) and not ips.within(ip, member.borrowed)
        for ip in placement.current
    )
    if placement.network and not unknown:
        return ips.replacing(placement.current, placement.wanted), placement.network.name
    own = [found.ip for found in member.candidates]
    if not member.next_ips and member.address_owner in (Owner.KUBELET, Owner.EMBEDDED):
        link = member.link_with(placement.current[0])
        beside = [found.ip for found in member.candidates if found.link == link]
        if placement.current[0] not in own and beside:
            return ips.replacing(placement.current, ips.first_per_family(beside)), "its link's own configuration"
    return placement.current, ""


def _nature(member: Member, ip: str) -> str:
    if ips.within(ip, member.borrowed):
        return "a floating or alias address"
    link = member.link_with(ip)
    if link and all(found.ip != ip for found in member.candidates):
        return f"an added address on {link.name}"
    return "another private address" if ips.is_private(ip) else "a public address"


def _origin(member: Member) -> str | None:
    if member.kubelet is None or (member.running_ips and member.running_ips != member.placement.current):
        return member.node_source
    if member.next_start.node_ip or member.next_start.flannel_iface:
        return member.source("node_ip" if member.next_start.node_ip else "flannel_iface")
    by_name = member.placement.current[0] in member.kubelet.name_resolves_to
    return f"autodetected from {'the address of its name' if by_name else 'the default route'}"


@check("address-duplicate", Severity.ERROR)
def shared_internal_ip(fleet: Fleet) -> Iterator[Problem]:
    """The API server reaches a kubelet by InternalIP, so a shared one sends logs and exec to the wrong machine.

    Repair: that of the Node which is wrong, or `remove_stale_node` if its machine is gone.
    """
    holders: dict[str, list[Member]] = defaultdict(list)
    for member, _ in fleet.with_node():
        # Further ones, such as a container bridge's that some providers list, are never dialled.
        for ip in ips.first_per_family(member.internal_ips):
            holders[ip].append(member)
    reported: set[Member] = set()
    for ip, members in holders.items():
        if len(members) < 2:
            continue
        leaving = {member: remedy for member in members if (remedy := _way_out(fleet, member, ip))}
        culprit = next(iter(leaving)) if len(members) - len(leaving) == 1 else None
        names = listed(member.name for member in members)
        for member in (member for member in members if member not in reported):
            reported.add(member)
            mended = member if member in leaving else culprit
            remedy = leaving[mended] if mended else manual(f"Give each node an address of its own. {DECLARE}")
            yield Problem(
                member,
                f"{names} report the same InternalIP: logs and exec reach only one machine",
                remedy,
                member.node_source,
                found=ip,
                fallback=_status_only(fleet, mended, remedy) if mended and ip in mended.placement.lost else None,
                mended_on=mended if mended is not member else None,
            )


def _way_out(fleet: Fleet, member: Member, ip: str) -> Remedy | None:
    if is_abandoned(fleet, member):
        return remove_node(fleet, member)
    if ip in member.placement.lost or (_is_misplaced(member) and ip not in member.placement.target):
        return settle_address(fleet, member)
    return None


@check("address-missing", Severity.ERROR, unless=(*_NO_LINK, "node-ip-invalid", "ccm-rejects-node-ip"))
def no_internal_ip(fleet: Fleet) -> Iterator[Problem]:
    """The Node has no InternalIP. With an ExternalIP to fall back on it is a warning, and no finding at all on a
    machine with no private network, where that is how the Hetzner CCM reports it.

    Repair: automatic where the address is known and no CCM has to report it; manual otherwise.
    """
    any_internal = any(member.internal_ips for member in fleet.judged)
    for member, _ in fleet.with_node():
        if member.internal_ips or (member.uninitialized and member.address_owner is not Owner.NOBODY):
            continue
        placement, by_ccm = member.placement, member.address_owner in (Owner.HCLOUD, Owner.OTHER, Owner.UNKNOWN)
        if member.external_ips and by_ccm and not (placement.declared or any_internal or placement.network):
            continue
        if by_ccm and not (placement.declared and any(map(ips.is_private, placement.target))):
            remedy = manual("The CCM reports one for a server in its network. Attach the server, or set its network.")
        else:
            remedy = settle_address(fleet, member)
        effect = "node traffic uses its ExternalIP" if member.external_ips else "logs, exec and metrics fail"
        yield Problem(
            member,
            f"The Node has no InternalIP: {effect}",
            remedy,
            member.node_source,
            commas(placement.target or placement.wanted) or None,
            severity=Severity.WARNING if member.external_ips and not placement.declared else None,
        )


@check("address-family-order", Severity.WARNING, unless=("address-stale", "address-unexpected"))
def family_order(fleet: Fleet) -> Iterator[Problem]:
    """A Node has other address families than most, or has them in another order. Its first is its pods' hostIP.

    Repair: manual. Declare both addresses, in order, as `nodeanchor_node_ip`.
    """
    orders = {
        member: commas(f"IPv{ips.family(ip)}" for ip in ips.first_per_family(member.internal_ips))
        for member in fleet.judged
        if member.internal_ips
    }
    counts = Counter(orders.values())
    usual = max(sorted(counts, key=lambda order: (-len(order), order)), key=counts.__getitem__, default="")
    for member, order in orders.items():
        if order != usual:
            message = "The Node's address families differ from the others': some of its peers and Services fail"
            advice = "Declare its addresses, in the others' order, as nodeanchor_node_ip, and run the repair playbook."
            yield Problem(member, message, manual(advice), member.node_source, usual, order)


def _lacking(member: Member, wanted: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(ip for ip in wanted if ip not in member.external_ips) if member.node else ()


def _cannot_report(fleet: Fleet, member: Member, wanted: tuple[str, ...]) -> Owner | None:
    """The cloud controller that stands in the way of these ExternalIPs."""
    owner = member.address_owner if member.external_mode else fleet.address_owner
    if owner is Owner.HCLOUD and member.external_mode and member.server:
        families = fleet.hcloud_ccm.families if fleet.hcloud_ccm else (4, 6)
        if all(ip in (member.server.ipv4, member.server.ipv6) and ips.family(ip) in families for ip in wanted):
            return None
    if owner is Owner.EMBEDDED and member.external_mode:
        return None
    return owner if owner in (Owner.HCLOUD, Owner.OTHER, Owner.EMBEDDED) else None


@check("external-ip-missing", Severity.ERROR)
def external_ip_missing(fleet: Fleet) -> Iterator[Problem]:
    """The Node lacks the ExternalIP that `nodeanchor_external_ip` declares. A plain kubelet erases one in seconds.

    Repair: automatic on k3s, on RKE2, and in external mode with no CCM; `own_addresses` for a plain kubelet.
    """
    for member, _ in fleet.with_node():
        lacking = _lacking(member, member.declared.external_ips)
        if lacking and not _cannot_report(fleet, member, lacking):
            yield Problem(
                member,
                "The Node lacks its declared ExternalIP: what reads it, such as external-dns, does not find this node",
                publish_external_ip(fleet, member),
                member.node_source,
                commas(member.declared.external_ips),
                commas(member.external_ips) or None,
            )


@check("external-ip-unavailable", Severity.WARNING)
def external_ip_unavailable(fleet: Fleet) -> Iterator[Problem]:
    """A CCM owns the addresses and does not report the one asked for. Hetzner's never reports a floating IP.

    Repair: manual.
    """
    for member, _ in fleet.with_node():
        wanted = member.declared.external_ips or ips.usable(member.settings.external_ip)
        lacking = _lacking(member, wanted)
        if lacking and (owner := _cannot_report(fleet, member, lacking)):
            yield Problem(
                member,
                f"This ExternalIP cannot appear: {owner.value} owns the addresses and does not report it",
                manual("Use the ExternalIP that it reports, or give the address to a Service instead."),
                "nodeanchor_external_ip" if member.declared.external_ips else member.source("external_ip"),
                commas(wanted),
                commas(member.external_ips) or None,
            )
