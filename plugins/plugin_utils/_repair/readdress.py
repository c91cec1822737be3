"""Moving a kubeadm control plane to its new address: first its host, then the cluster's objects, then other hosts.

A note on the host stands from the first change to the last, so whichever run finds it finishes the move.
"""

from __future__ import annotations

import dataclasses
import time
from dataclasses import dataclass
from typing import Any

from ...module_utils._host.control_plane.addresses import addresses_in
from ...module_utils._host.control_plane.observe import NOTE
from ...module_utils._model.errors import HostLostError, IdentityError, ModuleRefusedError
from ...module_utils._model.host import Identity, Kubelet
from ...module_utils._model.start import node_name, parse_node_ip
from .._audit.fleet import Member
from . import gates, readdress_cluster, reregister
from .site import Refusal, Site

MODULE = "_control_plane"


@dataclass(frozen=True)
class Note:
    old: str
    new: str
    started: str
    asked: tuple[str, ...] = ()  # The hosts that were asked to follow,
    asked_by: str = ""  # and the run that asked them.


def move(site: Site) -> None:
    kubelet = site.plan.kubelet
    assert kubelet is not None
    note = _resumed(site) or _begin(site, kubelet)
    site.disturbed = True
    result = _move_host(site, note)
    if result["bystanders"]:
        site.tell(f"These files on {site.plan.host} still hold {note.old}: {', '.join(result['bystanders'])}.")
    if _still_has(site, note.old):
        site.tell(
            f"The API server's and etcd's peer certificate keep {note.old}, since the host still has that address."
        )

    name = site.plan.node.name if site.plan.node else kubelet.registered_name
    readdress_cluster.reach_api(site, note.old, note.new, result["server"], _still_has(site, note.old))
    readdress_cluster.mend_config_maps(site, note.old, note.new, _still_has(site, note.old))
    if name and reregister.NOTE not in site.notes:
        readdress_cluster.mend_node(site, name, note.old, note.new)
    _tell_of_others(site, note)
    if _ask_followers(site, note) and not site.check_mode:
        return
    followers = [member.node.name for member in _others(site) if member.node and _host_name(member) in note.asked]
    readdress_cluster.await_followers(site, followers)
    # Only now, since a kubelet that cannot reach the API would not replace its pod.
    readdress_cluster.restart_kube_proxy(site, note.old, note.new, note.started)
    if not site.check_mode:
        _seal(site)
        site.tell(f"The backup from before the move is in {result['backup']} on {site.plan.host}.")


def _seal(site: Site) -> None:
    """Go on in a new transaction. Were a later failure to restore the old files, etcd would not know the member."""
    site.run("_transaction", state="closed")
    site.moved = True
    site.notes = {name: value for name, value in site.notes.items() if name not in (NOTE, gates.NOTE)}
    site.open(None, site.notes)


def _resumed(site: Site) -> Note | None:
    stored = site.notes.get(NOTE)
    return Note(**{**stored, "asked": tuple(stored["asked"])}) if stored else None


def _store(site: Site, note: Note) -> None:
    site.note(NOTE, {**dataclasses.asdict(note), "asked": list(note.asked)})


def _begin(site: Site, kubelet: Kubelet) -> Note:
    fix = site.plan.readdress
    assert fix is not None
    note = Note(fix.old, fix.new, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    settings = dataclasses.replace(site.plan.settings, node_ip=_node_ip(site, kubelet, note))
    _refuse_a_bad_restart(site, kubelet, settings)
    try:
        site.kube  # noqa: B018  The API may be down, but the move cannot end without a kubeconfig.
    except IdentityError as error:
        raise Refusal(str(error)) from None
    try:
        _step(site, "save", note.old, note.new)
        arguments = dataclasses.asdict(settings)
        site.run("kubelet_identity", restart="never", allow=["readdress"], assume_addresses=[note.new], **arguments)
    except ModuleRefusedError as error:
        raise Refusal(str(error)) from None
    _store(site, note)
    return note


def _node_ip(site: Site, kubelet: Kubelet, note: Note) -> str:
    """The other family's address stays, and so does the order."""
    if site.plan.settings.node_ip:
        return site.plan.settings.node_ip
    pinned = parse_node_ip(kubelet.next_start.node_ip if kubelet.next_start else None).addresses
    moved = [note.new if (":" in address) == (":" in note.new) else address for address in pinned]
    return ",".join(moved or [note.new])


def _refuse_a_bad_restart(site: Site, kubelet: Kubelet, settings: Identity) -> None:
    if site.plan.restart_blocker and reregister.NOTE not in site.notes:
        raise Refusal(site.plan.restart_blocker)
    if kubelet.next_start is None or kubelet.start_problem:
        raise Refusal(f"The kubelet would not start again: {kubelet.start_problem or 'its settings cannot be read'}.")
    hostname = site.plan.view.hostname.running if site.plan.view else ""
    name = settings.node_name or node_name(kubelet.next_start, hostname)
    if kubelet.registered_name not in (None, name):
        raise Refusal(f"The kubelet would start as {name}, not as {kubelet.registered_name}. Pin its name first.")


def _step(site: Site, step: str, old: str, new: str) -> dict[str, Any]:
    kubelet = site.plan.kubelet
    assert kubelet is not None
    peers = (ip for member in _others(site) if member.is_control_plane for ip in _etcd_addresses(member))
    return site.run(
        MODULE,
        step=step,
        old=old,
        new=new,
        unit=kubelet.unit,
        peers=list(dict.fromkeys(peers)),
        node_ip_file=kubelet.sources.get("node_ip"),
        wait=2 * site.patience,  # etcd, and then the API server.
    )


def _etcd_addresses(member: Member) -> tuple[str, ...]:
    """Where its etcd member was when the run began, and where the run may have moved it since."""
    if member.view is None:  # Under --limit, only its Node tells.
        return member.internal_ips[:1]
    return (member.etcd_address, *member.placement.target) if member.etcd_address else ()


def _move_host(site: Site, note: Note) -> dict[str, Any]:
    try:
        _step(site, "mend", note.old, note.new)
        return _step(site, "start", note.old, note.new)
    except HostLostError:
        raise
    except IdentityError as error:
        cause = str(error).rstrip(".")
        # Once others may point at the new address, the way back is as long as the way on.
        if site.check_mode or note.asked or site.plan.resumes or not _still_has(site, note.old):
            raise IdentityError(f"{cause}. Remove the cause and run the repair again: it finishes the move.") from None
        try:
            _step(site, "undo", note.old, note.new)
            _step(site, "start", note.new, note.old)
        except IdentityError as second:
            raise IdentityError(f"{cause}. Going back to {note.old} failed too: {second}") from None
        site.note(NOTE, None)
        raise IdentityError(f"{cause}. The control plane is back at {note.old}.") from None


def _still_has(site: Site, address: str) -> bool:
    links = site.plan.view.network.links if site.plan.view else ()
    return any(held.ip == address for link in links for held in link.addresses)


def _host_name(member: Member) -> str | None:
    return member.host.name if member.host else None


def _others(site: Site) -> list[Member]:
    members = (member for member in site.fleet.members if not (member.is_leftover or member.in_other_cluster))
    return [member for member in members if _host_name(member) != site.plan.host]


def _holds(member: Member, what: str, address: str) -> bool:
    holders = member.control_plane.holders if member.control_plane else ()
    return any(holder.what == what and address in holder.addresses for holder in holders)


def _points_at(member: Member, address: str) -> bool:
    if member.control_plane and member.control_plane.advertise_address == address:
        return False  # It has taken the address over.
    server = member.kubelet.api_server if member.kubelet else None
    return address in addresses_in(server or "") or _holds(member, "server", address)


def _ask_followers(site: Site, note: Note) -> bool:
    """Have the hosts that point at the old address follow. False if there is none left to ask."""
    if note.asked_by == site.owner:
        return False
    # One that an interrupted run asked may have its new kubeconfig, and still run with the old one.
    due = [member for member in _others(site) if _points_at(member, note.old) or _host_name(member) in note.asked]
    reachable = [(member, member.host.name, member.kubelet) for member in due if member.host and member.kubelet]
    if reachable:
        asked = tuple(host for _, host, _ in reachable)
        _store(site, dataclasses.replace(note, asked=asked, asked_by=site.owner))
    for member, host, kubelet in reachable:
        # A kubelet that is cut off has nothing to lose by a restart.
        risky = member.restart_blocker or kubelet.running != kubelet.next_start
        restart = not (risky and _still_has(site, note.old))
        if not restart:
            site.tell(f"The kubelet on {host} uses {note.old} until its next restart, which is not safe now.")
        arguments = {"step": "repoint", "old": note.old, "new": note.new, "unit": kubelet.unit, "restart": restart}
        site.ask(host, f"point the kubeconfigs at {note.new}", MODULE, **arguments)
    return bool(reachable)


def _tell_of_others(site: Site, note: Note) -> None:
    others = _others(site)
    unseen = [member.name for member in others if member.view is None]
    planes = site.plan.view.control_plane if site.plan.view else None
    # kubeadm gives admin.conf the address that it gives every worker.
    admin = [holder for holder in (planes.holders if planes else ()) if holder.path.endswith("/admin.conf")]
    if unseen and any({note.old, note.new} & set(holder.addresses) for holder in admin):
        site.tell(
            f"This run does not reach {', '.join(unseen)}. On each, replace {note.old} by {note.new} in "
            "/etc/kubernetes/kubelet.conf and restart the kubelet."
        )
    if listing := [member.name for member in others if _holds(member, "--etcd-servers", note.old)]:
        site.tell(f"The API server's --etcd-servers on {', '.join(listing)} lists {note.old}. Make that {note.new}.")
