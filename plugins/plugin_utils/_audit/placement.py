"""Which address a member has, which it should have, and the one that a repair may give it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...module_utils._model.cloud import Attachment
from ...module_utils._model.interface import Choice, Status, Wanted, autodetected_address, choose_interface
from ...module_utils._model.start import find_link, parse_node_ip
from . import ips
from .ccm.hcloud import HcloudCcm
from .fleet import Member, Network, Owner, Placement
from .wording import commas, listed

DECLARE = "Declare nodeanchor_network or nodeanchor_node_ip, then run the repair playbook."


class Neighbourhood:
    """What the other machines say about an address."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._internal_ips = [ip for member in members for ip in member.internal_ips]
        self._counts: dict[int, Counter[tuple[int, int] | None]] = {}
        self.recorded = {ip for member in members for ip in recorded_ips(member)}

    def others_in_subnet(self, member: Member, ip: str, prefix: int) -> int:
        if prefix not in self._counts:
            self._counts[prefix] = Counter(ips.subnet_key(other, prefix) for other in self._internal_ips)
        key = ips.subnet_key(ip, prefix)
        return self._counts[prefix][key] - sum(ips.subnet_key(own, prefix) == key for own in member.internal_ips)


def place(member: Member, ccm: HcloudCcm | None, neighbourhood: Neighbourhood) -> Placement:
    current = _current(member)
    network = _declared_network(member) or _inferred_network(member, current, ccm, neighbourhood)
    choice = _choose(member, network, current) if network else None
    wanted = _wanted(member, network, choice, current) if network else ()
    lost = tuple(ip for ip in current if _is_lost(member, ip, neighbourhood))
    target, obstacle = _target(member, Placement(network, choice, current, lost, wanted))
    return Placement(network, choice, current, lost, wanted, target, obstacle)


def recorded_ips(member: Member) -> tuple[str, ...]:
    server = member.server
    return tuple(filter(None, (server.ipv4, server.ipv6, *(each.ip for each in server.attachments)))) if server else ()


def autodetected(member: Member) -> str | None:
    """What the next start would use if it had no node-ip."""
    network, kubelet = member.host_network, member.kubelet
    if not (network and kubelet):
        return None
    if member.next_start.flannel_iface:
        link = find_link(network, member.next_start.flannel_iface)
        return min((address.ip for address in link.addresses), key=ips.family, default=None) if link else None
    if member.is_rancher:
        return autodetected_address(network)
    prefers_ipv6 = parse_node_ip(member.next_start.node_ip).prefers_ipv6
    return autodetected_address(network, member.next_name or "", kubelet.name_resolves_to, prefers_ipv6)


def _current(member: Member) -> tuple[str, ...]:
    reported = ips.first_per_family(member.internal_ips)
    if member.address_owner is Owner.OTHER:
        # Some providers also list addresses that the guest never sees.
        reported = ips.first_per_family([ip for ip in member.internal_ips if ip in member.held]) or reported[:1]
    running_unknown = not (member.kubelet and member.kubelet.running)
    asked = ips.first_per_family(member.running_ips or (member.next_ips if running_unknown else ()))
    if reported:
        # A CCM may report the second address of a dual-stack node-ip as an ExternalIP.
        shown = [ip for ip in asked if ip in member.external_ips]
        return ips.first_per_family([*reported, *shown])
    if member.is_rancher and member.etcd_address:
        return ips.first_per_family([member.etcd_address, *asked])
    if asked or member.node or not member.joined:
        return asked
    return tuple(filter(None, [autodetected(member)]))


def _is_lost(member: Member, ip: str, neighbourhood: Neighbourhood) -> bool:
    if member.host_network:
        return ip not in member.held
    if member.server:
        if ip in recorded_ips(member) or ips.within(ip, member.borrowed):
            return False
        # The record knows nothing of a VPN, so it speaks only for its own networks.
        if ip in neighbourhood.recorded or any(in_network(each, ip) for each in member.server.attachments):
            return True
    shown = (*member.internal_ips, *member.external_ips)
    return any(ips.family(asked) == ips.family(ip) and asked not in shown for asked in member.provided_ips)


def in_network(attachment: Attachment, ip: str) -> bool:
    """Where Hetzner hands out addresses. A network's range is often far wider, and a VPN may lie within it."""
    cidrs = attachment.subnets or ((attachment.ip_range,) if attachment.ip_range else ())
    return ips.within(ip, cidrs) if cidrs else ips.neighbours(attachment.ip, ip)


def _attachments(member: Member) -> tuple[Attachment, ...]:
    return member.server.attachments if member.server else ()


def _hetzner_network(attachment: Attachment, declared: bool) -> Network:
    cidrs = (attachment.ip_range,) if attachment.ip_range else ()
    return Network(f"the network {attachment.network_name}", declared, cidrs, attachment)


def _declared_network(member: Member) -> Network | None:
    declared, attachments = member.declared, _attachments(member)
    if declared.node_ips:
        attachment = next((each for each in attachments if each.ip in declared.node_ips), None)
        return Network("nodeanchor_node_ip", True, declared.network_cidrs, attachment)
    if declared.network_cidrs:
        fitting = [each for each in attachments if ips.within(each.ip, declared.network_cidrs)]
        return Network(listed(declared.network_cidrs), True, declared.network_cidrs, _only(fitting))
    if declared.network_name:
        named = _only([each for each in attachments if declared.network_name in names_of(each)])
        return _hetzner_network(named, True) if named else Network(f"the network {declared.network_name}", True)
    return None


def names_of(attachment: Attachment) -> tuple[str, str]:
    return str(attachment.network_id), attachment.network_name


def _only(attachments: Sequence[Attachment]) -> Attachment | None:
    return attachments[0] if len(attachments) == 1 else None


def _inferred_network(
    member: Member, current: Sequence[str], ccm: HcloudCcm | None, neighbourhood: Neighbourhood
) -> Network | None:
    if member.address_owner is Owner.OTHER or any(map(member.on_tunnel, current)):
        return None
    attachments = _attachments(member)
    attachment = _only([each for each in attachments if ccm and ccm.network in names_of(each)]) or _only(attachments)
    if attachment:
        return _hetzner_network(attachment, False)
    shared = {}
    for found in member.candidates if current and len(member.candidates) > 1 else ():
        prefix = ips.subnet_prefix(found.ip, found.address.prefix)
        if ips.family(found.ip) == ips.family(current[0]) and neighbourhood.others_in_subnet(member, found.ip, prefix):
            shared[found.ip] = str(ips.network(f"{found.ip}/{prefix}"))
    cidrs = tuple(set(shared.values()))
    if len(cidrs) == 1 and current[0] not in shared and ips.is_private(next(iter(shared))):
        return Network(f"{cidrs[0]}, where other Nodes are", False, cidrs)
    return None


def _choose(member: Member, network: Network, current: Sequence[str]) -> Choice | None:
    attachment = network.attachment
    addresses = member.declared.node_ips or ((attachment.ip,) if attachment else ())
    cidrs = () if member.declared.node_ips else network.cidrs
    # A dual-stack network does not make a single-stack Node dual-stack.
    cidrs = tuple(cidr for cidr in cidrs if ips.family(cidr) in map(ips.family, current)) or cidrs
    if not (member.host_network and (addresses or cidrs)):
        return None
    exclude = () if member.declared.node_ips else member.borrowed
    mac = attachment.mac if attachment else None
    return choose_interface(member.host_network, Wanted(mac, addresses, cidrs, exclude))


def _wanted(member: Member, network: Network, choice: Choice | None, current: Sequence[str]) -> tuple[str, ...]:
    if member.declared.node_ips:
        return member.declared.node_ips
    if choice and choice.status is Status.FOUND:
        return choice.addresses
    if choice and choice.status is Status.AMBIGUOUS:
        fitting = [found.ip for found in choice.candidates]
        return tuple(ip for ip in current if ip in fitting)
    if network.attachment:
        return (network.attachment.ip,)
    if choice:
        return ()
    return ips.first_per_family(ip for ip in (*member.provided_ips, *current) if ips.within(ip, network.cidrs))


def _target(member: Member, placement: Placement) -> tuple[tuple[str, ...], str]:
    if member.unfinished_move:
        return _merged(member, placement.current, member.unfinished_move[1:]), ""
    base = ips.replacing(placement.current, member.lost_control_plane_ips) or member.lost_control_plane_ips[:1]
    lost = {*placement.lost, *member.lost_control_plane_ips}
    if placement.declared or not base:
        if not placement.wanted:
            only = [found.ip for found in member.candidates] if len(member.candidates) == 1 else []
            return (tuple(only), "") if only and not placement.network else ((), _no_choice(member, placement))
        base = _merged(member, base, placement.wanted)
        lost -= set(placement.wanted)
    replacements = [_replacement(member, placement, ip) for ip in base if ip in lost]
    if None in replacements:
        return (), _no_choice(member, placement)
    return ips.replacing(base, filter(None, replacements)), ""


def _merged(member: Member, current: tuple[str, ...], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """The wanted addresses, with no family dropped or reordered unless both were declared."""
    families = set(map(ips.family, current))
    if len(member.declared.node_ips) > 1 or families.isdisjoint(map(ips.family, wanted)):
        return wanted
    return ips.replacing(current, wanted)


def _replacement(member: Member, placement: Placement, lost: str) -> str | None:
    """What took the place of a lost address. It takes evidence: that another address is left is none."""
    asked = [ip for ip in member.next_ips if ip in member.held] if member.host_network else member.provided_ips
    attachment = placement.network.attachment if placement.network else None
    others = [found for found in member.candidates if ips.family(found.ip) == ips.family(lost)]
    for fitting in (
        [ip for ip in asked if ip != lost and ips.family(ip) == ips.family(lost)],
        [attachment.ip]
        if attachment and (in_network(attachment, lost) or member.address_owner is Owner.HCLOUD)
        else [],
        [found.ip for found in others if ips.neighbours(found.ip, lost, found.address.prefix)],
        [found.ip for found in others if len(others) == 1],
    ):
        if len(fitting) == 1 and (ips.is_private(fitting[0]) or not ips.is_private(lost)):
            return fitting[0]
    return None


def _no_choice(member: Member, placement: Placement) -> str:
    network, choice = placement.network, placement.choice
    if choice and choice.status is Status.AMBIGUOUS:
        return f"Choose one with nodeanchor_node_ip, as {choice.reason}."
    if network and network.declared and choice and choice.status is not Status.FOUND:
        return f"Give the host an address in {network.name}, or correct the declaration: {choice.reason}."
    if network and network.declared and not choice and member.host_network:
        return f"Attach the server to {network.name} and refresh the inventory, or declare the network as a CIDR."
    if not member.host_network:
        return "Audit with access to the host, or with a Hetzner inventory, to learn its address."
    return f"The host has {listed(member.candidates) or 'no usable address'}. {DECLARE}"


def pending_address(member: Member) -> str | None:
    """The node-ip of the next start, if it is not the one in use."""
    kubelet, current = member.kubelet, member.placement.current
    if not (kubelet and kubelet.next_start and current):
        return None
    if member.next_ips:
        in_use = (current, member.running_ips) if member.node or not member.etcd_address else (current,)
        return None if member.next_ips in in_use else commas(member.next_ips)
    if member.address_owner in (Owner.KUBELET, Owner.EMBEDDED):
        detected = autodetected(member)
        return detected if detected != current[0] else None
    return "none" if kubelet.running and kubelet.running.node_ip and member.running_ips else None


def leaves_etcd(member: Member) -> str | None:
    """The address that a k3s or RKE2 server would next start with, if its etcd member cannot have it."""
    if not (member.is_rancher and member.etcd_address and member.kubelet and member.kubelet.next_start):
        return None
    upcoming = member.next_ips[0] if member.next_ips else autodetected(member)
    return upcoming if upcoming != member.etcd_address else None


def advertised_address(member: Member) -> str | None:
    """What a k3s or RKE2 server advertises for its API server now."""
    running = member.kubelet.running if member.kubelet else None
    told = ips.usable(running.advertise_address or running.external_ip) if running else member.external_ips
    return next(iter(told or member.running_ips or member.placement.current), None)
