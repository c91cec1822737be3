"""The one way in which a member gets its target address, whichever finding asks for it."""

from __future__ import annotations

from ....module_utils._model.cluster import NodeAddress
from ....module_utils._model.host import ControlPlane, Link
from ....module_utils._model.interface import Status
from ....module_utils._model.start import find_link
from .. import ips
from ..ccm.matching import cloud_id, has_stale_id, rejection
from ..findings import OptIn
from ..fixes import ConfigureInterface, Readdress, SetAddresses
from ..fleet import Fleet, Member, Owner, is_tunnel
from ..placement import DECLARE, autodetected
from ..remedy import NOTHING, Remedy, automatic, manual, opt_in, set_kubelet
from ..wording import commas, listed
from .node import patch_ccm, reregister

_KUBEADM_LAYOUTS = ("kubeadm", "kubeone", "kubespray")


def settle_address(fleet: Fleet, member: Member, with_control_plane: bool = False) -> Remedy:
    """Pin the target, and bring along all that has to follow it."""
    placement = member.placement
    if member.unfinished_move:
        return opt_in(OptIn.READDRESS, Readdress(*member.unfinished_move))
    if not placement.target:
        return manual(placement.obstacle)
    if refusal := _doubt(member):
        return manual(refusal)
    return (
        _link(member)
        + _control_plane(member, with_control_plane)
        + _acceptance(fleet, member)
        + set_kubelet(node_ip=commas(placement.target))
        + _flannel(member)
        + correct_status(fleet, member)
    )


def _doubt(member: Member) -> str | None:
    placement = member.placement
    target, current, configured = placement.target, placement.current, member.next_ips
    if member.address_owner is Owner.OTHER and current and target != current:
        return "Another vendor's cloud controller owns this Node's addresses. Correct them through that provider."
    if member.is_rancher and member.joined and len(current) > 1 and ips.family(target[0]) != ips.family(current[0]):
        return "k3s and RKE2 do not start when node-ip's families are in another order than the cluster's CIDRs."
    if member.declared.node_ips:
        return None
    is_edit = configured and configured not in (target, member.running_ips) and member.held.issuperset(configured)
    cidrs = placement.network.cidrs if placement.network else ()
    if is_edit and (not placement.declared or all(ips.within(ip, cidrs) for ip in configured)):
        if member.is_rancher and member.etcd_address:
            return f"Set node-ip back to {member.etcd_address}. To move an etcd member, see docs/readdress.md."
        return (
            f"{member.source('node_ip')} would move the node from {commas(current)} to {commas(configured)}. "
            "Undo that edit, or declare the right address as nodeanchor_node_ip and run the repair playbook."
        )
    fell_back = any(fault.setting == "node_ip" for fault in member.start_faults) and not ips.is_private(target[0])
    if fell_back and not placement.declared and any(ips.is_private(found.ip) for found in member.candidates):
        return f"The public address is not pinned as a fallback. The host has {listed(member.candidates)}. {DECLARE}"
    return None


def _link(member: Member) -> Remedy:
    choice = member.placement.choice
    absent = [ip for ip in member.placement.target if member.host_network and ip not in member.held]
    if (
        choice
        and choice.status is Status.UNCONFIGURED
        and (absent or member.placement.target == member.placement.wanted)
    ):
        return configure_interface(member)
    return manual(f"Give the host {listed(absent)}, or declare an address that it has.") if absent else NOTHING


def configure_interface(member: Member) -> Remedy:
    placement = member.placement
    link = placement.choice.link if placement.choice else None
    attachment = placement.network.attachment if placement.network else None
    if not (link and attachment and attachment.mac and member.host_network):
        return manual("Bring the link up with its address. With its MAC from our inventory plugin, a repair can.")
    if link.managers or link.master:
        return manual(f"Correct {link.name} in {listed(link.managers) or link.master}, which manages it.")
    if link.addresses and (link.up or member.link_with(member.host_network.ssh_address or "") == link):
        return manual(f"Replace the address on {link.name} with {attachment.ip}, or refresh the inventory.")
    return opt_in(OptIn.CONFIGURE_INTERFACE, ConfigureInterface(attachment.mac, attachment.ip))


def _control_plane(member: Member, even_if_working: bool) -> Remedy:
    if not member.is_control_plane:
        return NOTHING
    if member.is_rancher:
        return _rancher_server(member)
    plane, placement = member.control_plane, member.placement
    moves = placement.target != placement.current and member.joined
    if not (moves or even_if_working or member.lost_control_plane_ips):
        return NOTHING
    stays = member.running_ips == placement.target or (member.control_plane_ips and not placement.declared)
    if placement.lost and stays and not (even_if_working or member.lost_control_plane_ips):
        return NOTHING  # Only the Node or the kubelet lags.
    if not (plane and member.control_plane_ips):
        return manual("Move this control plane with its installer: its manifests could not be read.")
    by_family = {ips.family(ip): ip for ip in placement.target}
    if any(ips.family(ip) not in by_family for ip in member.lost_control_plane_ips):
        return manual("A control plane cannot move to another address family. Give the host its old address back.")
    old = [ip for ip in member.control_plane_ips if by_family.get(ips.family(ip), ip) != ip]
    if not old:
        return NOTHING
    if obstacle := _readdress_obstacle(member, plane, old):
        return manual(f"{obstacle} See docs/readdress.md.")
    return opt_in(OptIn.READDRESS, Readdress(old[0], by_family[ips.family(old[0])]))


def _readdress_obstacle(member: Member, plane: ControlPlane, old: list[str]) -> str | None:
    etcd_servers = [ip for holder in plane.holders if holder.what == "--etcd-servers" for ip in holder.addresses]
    if not (member.kubelet and member.kubelet.layout in _KUBEADM_LAYOUTS and plane.advertise_address):
        return "Give the host its old address back, or replace this control plane with its installer."
    if plane.external_etcd and old[0] in etcd_servers:
        return f"First move the external etcd member on {old[0]}."
    if not plane.has_ca_key:
        return "New certificates need the CA keys. Copy them from another control plane."
    if len(old) > 1:
        return f"Its manifests use several addresses ({listed(old)}). Make them agree on one first."
    if member.restart_blocker:
        return f"The CCM would delete the Node during the move: {member.restart_blocker}. Re-register it first."
    return None


def _rancher_server(member: Member) -> Remedy:
    """Its etcd peer and API addresses follow node-ip."""
    first = member.placement.target[0]
    if member.etcd_address:
        if first == member.etcd_address:
            return NOTHING
        return manual(
            f"This server's etcd member is tied to {member.etcd_address}, and it does not start with another address. "
            "Keep that one, or remove the server from the cluster and join it again; if it is the only one, use "
            "--cluster-reset. See docs/readdress.md."
        )
    in_use = member.running_ips or member.placement.current or (autodetected(member),)
    if not member.joined or first == in_use[0] or in_use[0] is None or member.next_start.advertise_address:
        return NOTHING
    return manual(f"This would move the API server from {in_use[0]}. Set node-ip to {first} and restart it yourself.")


def _acceptance(fleet: Fleet, member: Member) -> Remedy:
    ccm, patch, target = fleet.hcloud_ccm, fleet.ccm_patch, member.placement.target
    if not (ccm and patch and member.address_owner is Owner.HCLOUD):
        return NOTHING
    rejected = rejection(fleet, ccm, member, target)
    if rejected is None:
        return NOTHING
    if rejection(fleet, patch.result, member, target) is None:
        return patch_ccm(fleet)
    return manual(f"The CCM would reject {rejected.ip}, as {rejected.reason}. {rejected.advice}")


def target_link(member: Member) -> Link | None:
    placement = member.placement
    if not placement.target:
        return None
    on_its_way = placement.choice and placement.choice.status is Status.UNCONFIGURED
    return member.link_with(placement.target[0]) or (placement.choice.link if placement.choice and on_its_way else None)


def is_deliberate_overlay(member: Member) -> bool:
    """flannel runs over a link of its own that is no less private than the node's."""
    name, network, placement = member.next_start.flannel_iface, member.host_network, member.placement
    link = find_link(network, name) if name and network else None
    if not (link and link.up and link.addresses and placement.target):
        return False
    own = [address.ip for address in link.addresses]
    if any(ip in own for ip in (*placement.current, *placement.target)):
        return False
    return is_tunnel(link) or any(map(ips.is_private, own))


def _flannel(member: Member) -> Remedy:
    named, link = member.next_start.flannel_iface, target_link(member)
    if not (named and link and member.host_network) or named == link.name or is_deliberate_overlay(member):
        return NOTHING
    for rule in member.host_network.udev_rules:
        if rule.mac == link.mac and rule.name != link.name and not link.parent:
            return manual(f"Reboot the host: {rule.path} then renames {link.name} to {rule.name}.")
    return set_kubelet(flannel_iface=link.name)


def correct_status(fleet: Fleet, member: Member) -> Remedy:
    """A kubelet in external mode never replaces the addresses that its Node has."""
    target = member.placement.target
    if not (member.node and member.external_mode and target) or member.address_owner is Owner.OTHER:
        return NOTHING
    hetzner = member.address_owner is Owner.HCLOUD
    internal = [ip for ip in target if ips.is_private(ip) or not hetzner or ip in member.internal_ips]
    if not internal or internal == list(ips.first_per_family(member.internal_ips)):
        return NOTHING
    addresses = [NodeAddress("InternalIP", ip) for ip in internal]
    if hetzner and member.server:
        public = tuple(filter(None, (member.server.ipv4, member.server.ipv6)))
        external = [ip for ip in ips.replacing(member.external_ips, public) if ip in public and ip in member.held]
        if external and tuple(external) != member.external_ips:
            addresses += [NodeAddress("ExternalIP", ip) for ip in dict.fromkeys(external)]
    patch = automatic(SetAddresses(tuple(addresses)))
    # Otherwise the CCM writes that other server's addresses back within minutes.
    names_live_server = hetzner and has_stale_id(member) and cloud_id(member.provider_id) in fleet.server_ids
    return patch + reregister(fleet, member) if names_live_server else patch
