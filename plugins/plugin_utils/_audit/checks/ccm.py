"""The Hetzner cloud controller manager."""

from __future__ import annotations

from collections.abc import Iterator

from ..ccm.matching import rejection
from ..ccm.owners import lasting_setting
from ..findings import Severity
from ..fleet import Fleet, Owner
from ..remedies.address import settle_address
from ..remedies.node import patch_ccm
from ..remedy import manual, note
from .registry import Problem, check


def _problems(fleet: Fleet, code: str) -> Iterator[Problem]:
    ccm, patch = fleet.hcloud_ccm, fleet.ccm_patch
    if not (ccm and patch):
        return
    for fault in patch.faults:
        if fault.code == code:
            stays = any((other.code, other.subject) == (code, fault.subject) for other in patch.remaining)
            remedy = patch_ccm(fleet)
            if stays and (patch.refusal is None or fault.message in patch.refusal):
                remedy = manual(fault.advice) + note(lasting_setting(patch.fix))
            yield Problem(None, fault.message, remedy, ccm.source, fault.expected, fault.found)


@check("ccm-version-broken", Severity.ERROR)
def version_broken(fleet: Fleet) -> Iterator[Problem]:
    """Versions before v1.30.1 panic against today's Hetzner API, which no longer gives a server's `datacenter`.

    Repair: `patch_ccm` with `nodeanchor_ccm_image`. Without a working image, no other patch is offered.
    """
    return _problems(fleet, "ccm-version-broken")


@check("ccm-setting-missing", Severity.ERROR)
def setting_missing(fleet: Fleet) -> Iterator[Problem]:
    """A required flag, token, Secret or ConfigMap is absent, or a setting is not as `nodeanchor_ccm_*` declares.

    Repair: `patch_ccm`; manual for a token, Secret or ConfigMap.
    """
    return _problems(fleet, "ccm-setting-missing")


@check("ccm-setting-conflict", Severity.ERROR)
def setting_conflict(fleet: Fleet) -> Iterator[Problem]:
    """The CCM exits on its settings: Robot support together with routes, another provider, or an unreadable value.

    Repair: `patch_ccm`. Routes that are active are turned off only if `nodeanchor_ccm_env` says so.
    """
    return _problems(fleet, "ccm-setting-conflict")


@check("ccm-cluster-cidr-missing", Severity.ERROR)
def cluster_cidr_missing(fleet: Fleet) -> Iterator[Problem]:
    """Routes are active, as they are by default with `HCLOUD_NETWORK`, and `--cluster-cidr` is not one CIDR.

    Repair: `patch_ccm` supplies the cluster's pod CIDR, or turns routes off if that lies outside the Hetzner network.
    """
    return _problems(fleet, "ccm-cluster-cidr-missing")


@check("ccm-cluster-cidr-mismatch", Severity.ERROR)
def cluster_cidr_mismatch(fleet: Fleet) -> Iterator[Problem]:
    """Routes are active, and `--cluster-cidr` misses a Node's podCIDR or is not `nodeanchor_cluster_cidr`.

    Repair: `patch_ccm`, as for a missing one.
    """
    return _problems(fleet, "ccm-cluster-cidr-mismatch")


@check("ccm-cluster-cidr-overlap", Severity.ERROR)
def cluster_cidr_overlap(fleet: Fleet) -> Iterator[Problem]:
    """Routes are active, and `--cluster-cidr` overlaps a subnet of the Hetzner network or leaves that network.

    Repair: `patch_ccm` turns routes off if the CIDR lies wholly outside; manual otherwise.
    """
    return _problems(fleet, "ccm-cluster-cidr-overlap")


@check("ccm-network-missing", Severity.ERROR)
def network_missing(fleet: Fleet) -> Iterator[Problem]:
    """Nodes use, or are declared to use, a private network that is not the CCM's `HCLOUD_NETWORK`.

    Repair: `patch_ccm` adds the network and keeps routes off. It exchanges one only if `nodeanchor_ccm_env` says so.
    """
    return _problems(fleet, "ccm-network-missing")


@check("ccm-rejects-node-ip", Severity.ERROR)
def rejects_node_ip(fleet: Fleet) -> Iterator[Problem]:
    """The CCM would not offer this node-ip: a VPN, floating or alias address, a vSwitch one, or another family.

    Repair: automatic if the declared address is one that it offers; manual otherwise.
    """
    ccm = fleet.hcloud_ccm
    for member, _ in fleet.with_node() if ccm else ():
        # An address that the machine lacks has its own finding.
        node_ips = [ip for ip in member.running_ips if ip in member.held or not member.host_network]
        node_ips = [ip for ip in node_ips if ip not in member.placement.lost]
        rejected = rejection(fleet, ccm, member, node_ips) if ccm and member.address_owner is Owner.HCLOUD else None
        if rejected and not rejected.lacks_network:
            moves = member.placement.declared and rejected.ip not in member.placement.target
            yield Problem(
                member,
                f"The CCM rejects this node-ip, as {rejected.reason}: it neither initializes nor updates the Node",
                settle_address(fleet, member) if moves else manual(rejected.advice),
                member.source("node_ip") or member.node_source,
                found=rejected.ip,
            )
