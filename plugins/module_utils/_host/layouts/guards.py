"""What `kubelet_identity` refuses. Each guard runs before the first byte is written."""

from __future__ import annotations

from typing import NamedTuple

from ..._model.errors import IdentityError
from ..._model.host import ControlPlane, HostNetwork, Identity, Kubelet
from ..._model.interface import autodetected_address
from ..._model.start import RANCHER_LAYOUTS, find_link, node_name, parse_node_ip, start_faults
from .rancher_server import advertised_address, node_address
from .request import Request


class Change(NamedTuple):
    request: Request
    kubelet: Kubelet
    control_plane: ControlPlane | None
    network: HostNetwork
    hostname: str
    before: Identity
    after: Identity
    problem: str | None  # Why a start fails after the change, whatever the identity.
    restart: bool


def check_change(change: Change) -> None:
    _values_fit_the_host(change)
    if "rename_node" not in change.request.allow:
        _name_stays(change)
    if change.control_plane and "readdress" not in change.request.allow:
        stays = _server_address_stays if change.kubelet.layout in RANCHER_LAYOUTS else _control_plane_address_stays
        stays(change, change.control_plane)
    if change.restart:
        _start_would_work(change)


def _values_fit_the_host(change: Change) -> None:
    after, request = change.after, change.request
    # A link that is down may be named already; only a start needs its address.
    link_exists = find_link(change.network, after.flannel_iface or "") is not None
    for fault in start_faults(after, change.network, change.kubelet.layout, change.hostname, request.assume_addresses):
        if fault.setting in request.settings and not (fault.setting == "flannel_iface" and link_exists):
            held = ", ".join(f"{each.ip} on {link.name}" for link in change.network.links for each in link.addresses)
            raise IdentityError(f"Refusing {fault.setting}: {fault.message}. The host has {held or 'no address'}.")


def _name_stays(change: Change) -> None:
    registered, name = change.kubelet.registered_name, node_name(change.after, change.hostname)
    if registered is None and change.kubelet.running and change.kubelet.layout not in RANCHER_LAYOUTS:
        registered = node_name(change.kubelet.running, change.hostname)  # It signs in with a token.
    if registered in (None, name):
        return
    if "node_name" in change.request.settings:
        raise IdentityError(
            f"Refusing the name {name}: this node is registered as {registered}. Renaming it needs rename_node."
        )
    if change.restart:
        raise IdentityError(
            f"Refusing to restart {change.kubelet.unit}: it would start as {name}, and it is registered as "
            f"{registered}. Pin node_name to {registered} first."
        )


def _control_plane_address_stays(change: Change, control_plane: ControlPlane) -> None:
    """The manifests hold the address here. The kubelet may join them, or stay where it is."""

    def address(identity: Identity) -> str | None:
        parsed = parse_node_ip(identity.node_ip)
        name = node_name(identity, change.hostname)
        found = autodetected_address(change.network, name, change.kubelet.name_resolves_to, parsed.prefers_ipv6)
        return next(iter(parsed.addresses), found)

    known = [each for each in (control_plane.advertise_address, control_plane.etcd_peer_address) if each]
    wanted = address(change.after)
    if "node_ip" in change.request.settings and wanted not in (*known, address(change.before)):
        raise _moves("control plane", known[0] if known else address(change.before), wanted)


def _server_address_stays(change: Change, control_plane: ControlPlane) -> None:
    """k3s and RKE2 derive both addresses anew at each start."""
    peer = control_plane.etcd_peer_address
    before, after = node_address(change.before, change.network), _node_address_after(change)
    if peer and after and after != peer and {"node_ip", "flannel_iface"} & {*change.request.settings}:
        raise _moves("etcd member", peer, after)
    advertised = advertised_address(change.before, change.network)
    will_advertise = advertised_address(change.after, change.network) or after
    returns_to_peer = will_advertise == peer and advertised == before
    if advertised and will_advertise not in (None, advertised) and not returns_to_peer:
        raise _moves("API server", advertised, will_advertise)


def _node_address_after(change: Change) -> str | None:
    return node_address(change.after, change.network) or next(iter(change.request.assume_addresses), None)


def _moves(what: str, old: str | None, new: str | None) -> IdentityError:
    return IdentityError(f"Refusing to move this {what} from {old} to {new}: that needs readdress.")


def _start_would_work(change: Change) -> None:
    layout, assumed = change.kubelet.layout, change.request.assume_addresses
    reasons = [fault.message for fault in start_faults(change.after, change.network, layout, change.hostname, assumed)]
    peer = change.control_plane.etcd_peer_address if change.control_plane and layout in RANCHER_LAYOUTS else None
    if peer and _node_address_after(change) not in (None, peer):
        reasons.append(f"its etcd member is known as {peer}, and it would use {_node_address_after(change)}")
    if change.problem or reasons:
        listed = "; ".join(filter(None, (change.problem, *reasons)))
        raise IdentityError(f"Refusing to restart {change.kubelet.unit}, since it would fail: {listed}.")
