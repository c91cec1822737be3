"""Whether the Hetzner CCM finds a Node's server, and accepts its node-ip."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._model.cloud import Attachment
from .. import ips
from ..fleet import Fleet, Member
from ..placement import names_of
from .hcloud import FAMILY, FORWARD, NETWORK, HcloudCcm, runs_controller


@dataclass(frozen=True)
class Rejection:
    ip: str
    reason: str  # A clause.
    advice: str
    lacks_network: bool = False  # The kubelet is right, and the CCM does not know its network.
    attachment: Attachment | None = None


def cloud_id(provider_id: str) -> int | None:
    found = re.fullmatch(r"hcloud://([0-9]{1,19})", provider_id)
    return int(found[1]) if found else None


def is_robot_id(provider_id: str) -> bool:
    return provider_id.startswith(("hrobot://", "hcloud://bm-"))


def has_stale_id(member: Member) -> bool:
    named = cloud_id(member.provider_id)
    return named is not None and member.server_id not in (None, named)


def is_outside_cloud(fleet: Fleet, member: Member) -> bool:
    """Nothing marks it as a Hetzner Cloud server, in a fleet where others are so marked."""
    if member.server_id or member.record_conflict or cloud_id(member.provider_id) or not fleet.server_ids:
        return False
    return member.view is not None and member.view.root


def has_other_name(member: Member) -> bool:
    """With no providerID the CCM looks a server up by the Node's name."""
    return bool(member.node and member.server and not member.provider_id and member.server.name.lower() != member.name)


def why_not_found(fleet: Fleet, member: Member, ccm: HcloudCcm | None) -> str | None:
    """Why the CCM takes this Node's server for deleted, as a clause. A failed look-up deletes none."""
    if member.node is None or (ccm and not runs_controller(ccm.flags, "cloud-node-lifecycle")):
        return None
    if has_stale_id(member) and cloud_id(member.provider_id) not in fleet.server_ids:
        return f"its providerID is {member.provider_id}, and the machine is server {member.server_id}"
    if member.provider_id or not (ccm or member.uninitialized):
        return None
    if member.server and has_other_name(member):
        return f"it has no providerID, and its server is named {member.server.name}"
    if ccm and ccm.robot is False and is_outside_cloud(fleet, member):
        return "it has no providerID, it is no Cloud server of this project, and Robot support is off"
    return None


def rejection(fleet: Fleet, ccm: HcloudCcm, member: Member, node_ips: Sequence[str]) -> Rejection | None:
    """Each address of node-ip must be among those that the CCM offers for the server."""
    robot = is_robot_id(member.provider_id) or (ccm.robot is not False and is_outside_cloud(fleet, member))
    if not robot and is_outside_cloud(fleet, member):
        return None
    judge = _robot_rejection if robot else _cloud_rejection
    return next(filter(None, (judge(ccm, member, ip) for ip in node_ips)), None)


def _wrong_family(ccm: HcloudCcm, ip: str) -> Rejection | None:
    if ips.family(ip) in ccm.families:
        return None
    return Rejection(ip, f"it offers no IPv{ips.family(ip)} address", f"Set {FAMILY}=dualstack on the CCM.")


def _robot_rejection(ccm: HcloudCcm, member: Member, ip: str) -> Rejection | None:
    if not ips.is_private(ip):
        return _wrong_family(ccm, ip)
    keep = "Do not move the node to its public address."
    if ccm.older_than(1, 24):
        return Rejection(ip, "before v1.24.0 it knows no vSwitch address", f"Upgrade the CCM. {keep}")
    if ccm.enabled(FORWARD, True) is False:
        return Rejection(ip, f"{FORWARD} is false", f"Set {FORWARD}=true on the CCM. {keep}")
    return None


def _cloud_rejection(ccm: HcloudCcm, member: Member, ip: str) -> Rejection | None:
    server = member.server
    attachment = next((each for each in server.attachments if each.ip == ip), None) if server else None
    if attachment:
        if ccm.network is None or ccm.network in names_of(attachment):
            return None
        known = f"it knows only the network {ccm.network}" if ccm.network else f"it has no {NETWORK}"
        return Rejection(ip, known, f"Set {NETWORK}={attachment.network_id} on the CCM.", True, attachment)
    if member.on_tunnel(ip):
        advice = (
            "Run these Nodes without the CCM's node controller, or leave the VPN on purpose with nodeanchor_node_ip."
        )
        return Rejection(ip, "it never offers a VPN address", advice)
    if server and ip not in (server.ipv4, server.ipv6):
        advice = "Declare the server's own address as nodeanchor_node_ip, then run the repair playbook."
        return Rejection(ip, "it offers only a server's primary addresses", advice)
    if not ips.is_private(ip):
        return _wrong_family(ccm, ip)
    if ccm.has_network is False and ccm.robot is not True:
        return Rejection(ip, f"it has no {NETWORK}", f"Set {NETWORK} in nodeanchor_ccm_env.", True)
    return None
