"""The four views, joined: one member per machine."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING

from ...module_utils._model.cloud import Attachment, Server
from ...module_utils._model.cluster import PROVIDED_IP_ANNOTATION, UNINITIALIZED_TAINT, ClusterView, Node
from ...module_utils._model.host import ControlPlane, HostNetwork, HostView, Identity, Kubelet, Link
from ...module_utils._model.interface import Candidate, Choice, link_holding, node_address_candidates
from ...module_utils._model.start import RANCHER_LAYOUTS, StartFault, node_name, start_faults
from . import ips
from .observations import Declared, Observations, ObservedHost

if TYPE_CHECKING:
    from .ccm.hcloud import HcloudCcm
    from .ccm.patch import CcmPatch

_CONTROL_PLANE_ROLES = frozenset(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd"))
_UNSET = Identity()


class Owner(Enum):
    """Who writes a Node's addresses."""

    KUBELET = "the kubelet"
    HCLOUD = "the Hetzner CCM"
    EMBEDDED = "the embedded cloud controller"
    OTHER = "another cloud controller"
    NOBODY = "nobody"
    UNKNOWN = "a cloud controller, if there is one"


@dataclass(frozen=True)
class Network:
    """The cluster network, as it applies to one member."""

    name: str  # For messages.
    declared: bool = False
    cidrs: tuple[str, ...] = ()
    attachment: Attachment | None = None


@dataclass(frozen=True)
class Placement:
    """Where a member is, and where it belongs. Each tuple has one address per family, in node-ip's order."""

    network: Network | None = None
    choice: Choice | None = None  # What the host has in that network.
    current: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()  # Those of `current` that the machine does not have.
    wanted: tuple[str, ...] = ()  # By the network, even one that was only inferred.
    target: tuple[str, ...] = ()  # The one value that every fix gives node-ip.
    obstacle: str = ""  # Why there is no target, and what to do.

    @property
    def declared(self) -> bool:
        return self.network is not None and self.network.declared


@dataclass(eq=False)
class Member:
    """A host, a Node, or both. `join` fills in the last four fields once it has every member; nothing else writes."""

    host: ObservedHost | None
    node: Node | None
    declared: Declared = field(default_factory=Declared)
    server: Server | None = None  # The cloud record, unless the host contradicts it.
    record_conflict: str | None = None  # How the host contradicts it.
    rivals: tuple[str, ...] = ()  # Other machines that claim its Node's name.
    twins: tuple[Node, ...] = ()  # Other Nodes of its machine.
    is_leftover: bool = False  # It is among another member's twins.
    in_other_cluster: bool = False
    is_control_plane: bool = False  # An API server or etcd member, by any view.
    address_owner: Owner = Owner.KUBELET
    restart_blocker: str | None = None  # Why the CCM would delete its Node during a restart.
    placement: Placement = field(default_factory=Placement)

    @property
    def name(self) -> str:
        return self.node.name if self.node else self.host.name if self.host else ""

    @property
    def external_mode(self) -> bool:
        """The kubelet leaves the addresses to someone else."""
        return self.address_owner is not Owner.KUBELET

    @property
    def view(self) -> HostView | None:
        return self.host.view if self.host else None

    @cached_property
    def kubelet(self) -> Kubelet | None:
        return self.view.kubelet if self.view else None

    @property
    def control_plane(self) -> ControlPlane | None:
        return self.view.control_plane if self.view else None

    @property
    def unfinished_move(self) -> tuple[str, ...]:
        """The old and the new address of an interrupted `readdress`."""
        return self.control_plane.unfinished_move if self.control_plane else ()

    @property
    def is_no_node(self) -> bool:
        """A virtual kubelet has no machine, and the kubelet of an etcd host only runs static pods."""
        if self.node:
            return self.node.labels.get("type") == "virtual-kubelet"
        plane = self.control_plane
        return bool(plane and plane.etcd_peer_address and not (plane.advertise_address or self.registered_name))

    @cached_property
    def host_network(self) -> HostNetwork | None:
        return self.view.network if self.view and self.view.network.links else None

    @property
    def hostname(self) -> str:
        return self.view.hostname.running if self.view else ""

    @property
    def next_start(self) -> Identity:
        return (self.kubelet and self.kubelet.next_start) or _UNSET

    @property
    def settings(self) -> Identity:
        """Those in force, or where that is not known those of the next start."""
        return (self.kubelet and self.kubelet.running) or self.next_start

    def source(self, setting: str) -> str | None:
        """The file that supplies a field of Identity, or the unit that lacks it."""
        return self.kubelet.sources.get(setting, self.kubelet.unit) if self.kubelet else None

    @property
    def node_source(self) -> str:
        return f"Node {self.name}"

    @cached_property
    def is_rancher(self) -> bool:
        """It runs k3s or RKE2."""
        if self.kubelet:
            return self.kubelet.layout in RANCHER_LAYOUTS
        return self.node is not None and any(f"+{layout}" in self.node.kubelet_version for layout in RANCHER_LAYOUTS)

    @property
    def has_control_plane_role(self) -> bool:
        return self.node is not None and not _CONTROL_PLANE_ROLES.isdisjoint([*self.node.labels, *self.node.taints])

    @property
    def joined(self) -> bool:
        """Its kubelet has run. Until then a fix only writes settings."""
        return bool(self.registered_name or (self.kubelet and self.kubelet.active))

    @property
    def registered_name(self) -> str | None:
        return self.node.name if self.node else self.kubelet.registered_name if self.kubelet else None

    @property
    def next_name(self) -> str | None:
        """None where it is unknown, as where a provider built into the kubelet or RKE2 chooses it."""
        start = self.kubelet.next_start if self.kubelet else None
        if start is None or (not start.node_name and start.cloud_provider not in (None, "", "external")):
            return None
        return node_name(start, self.hostname) or None

    @property
    def name_to_pin(self) -> str | None:
        """The one value that every fix gives the kubelet's name."""
        if self.joined or not self.host:
            return self.registered_name
        return self.declared.node_name or (self.server.name if self.server else self.host.name).lower()

    @property
    def uninitialized(self) -> bool:
        return self.node is not None and UNINITIALIZED_TAINT in self.node.taints

    @property
    def provider_id(self) -> str:
        return (self.node and self.node.provider_id) or ""

    @property
    def server_id(self) -> int | None:
        """The machine's Hetzner Cloud ID. The host's word goes before the inventory's."""
        return (self.view and self.view.machine.hetzner_server_id) or (self.server.id if self.server else None)

    @cached_property
    def internal_ips(self) -> tuple[str, ...]:
        return tuple(map(ips.normal, self.node.internal_ips)) if self.node else ()

    @cached_property
    def external_ips(self) -> tuple[str, ...]:
        return tuple(map(ips.normal, self.node.external_ips)) if self.node else ()

    @cached_property
    def provided_ips(self) -> tuple[str, ...]:
        """The last node-ip that a kubelet in external mode found on its host."""
        return ips.usable(self.node.annotations.get(PROVIDED_IP_ANNOTATION)) if self.node else ()

    @cached_property
    def running_ips(self) -> tuple[str, ...]:
        """The node-ip in force. k3s and RKE2 give their kubelet one even when they were given none."""
        running = self.kubelet.running if self.kubelet else None
        if running and (running.node_ip or not self.is_rancher):
            return ips.usable(running.node_ip)
        return self.provided_ips

    @cached_property
    def next_ips(self) -> tuple[str, ...]:
        return ips.usable(self.next_start.node_ip)

    @cached_property
    def held(self) -> frozenset[str]:
        links = self.host_network.links if self.host_network else ()
        return frozenset(address.ip for link in links for address in link.addresses)

    @cached_property
    def borrowed(self) -> tuple[str, ...]:
        """Floating and alias addresses, which can pass to another server."""
        if not self.server:
            return ()
        return (*self.server.floating_ips, *(ip for found in self.server.attachments for ip in found.alias_ips))

    @cached_property
    def candidates(self) -> tuple[Candidate, ...]:
        return node_address_candidates(self.host_network, self.borrowed) if self.host_network else ()

    def link_with(self, ip: str) -> Link | None:
        return link_holding(self.host_network, ip) if self.host_network else None

    @cached_property
    def current_link(self) -> Link | None:
        return self.link_with(self.placement.current[0]) if self.placement.current else None

    def on_tunnel(self, ip: str) -> bool:
        link = self.link_with(ip)
        return link is not None and is_tunnel(link)

    @cached_property
    def start_faults(self) -> tuple[StartFault, ...]:
        if not (self.kubelet and self.kubelet.next_start and self.host_network):
            return ()
        return tuple(start_faults(self.next_start, self.host_network, self.kubelet.layout, self.hostname))

    def rancher_annotation(self, key: str) -> str | None:
        """`key` has {} in place of k3s or rke2."""
        annotations = self.node.annotations if self.node else {}
        return next(filter(None, (annotations.get(key.format(layout)) for layout in RANCHER_LAYOUTS)), None)

    @property
    def etcd_address(self) -> str | None:
        on_host = self.control_plane.etcd_peer_address if self.control_plane else None
        return on_host or self.rancher_annotation("etcd.{}.cattle.io/node-address")

    @cached_property
    def control_plane_ips(self) -> tuple[str, ...]:
        """The addresses that its static API server and etcd take for their own."""
        plane = self.control_plane
        if plane is None or self.is_rancher:
            return ()
        own = [ip for holder in plane.holders if holder.own for ip in holder.addresses]
        named = own if plane.holders else [plane.etcd_peer_address, plane.advertise_address]
        return ips.usable(",".join(dict.fromkeys(filter(None, named))))

    @cached_property
    def lost_control_plane_ips(self) -> tuple[str, ...]:
        if not self.host_network:
            return ()
        # An API server may advertise an address that NAT or a failover brings to it. etcd has to bind its own.
        brought = (*self.external_ips, *self.declared.external_ips, *self.borrowed)
        return tuple(
            ip
            for ip in self.control_plane_ips
            if ip not in self.held and (ip == self.etcd_address or not ips.within(ip, brought))
        )


@dataclass(frozen=True, eq=False)
class Fleet:
    observations: Observations
    members: tuple[Member, ...]
    address_owner: Owner = Owner.NOBODY  # Of a Node whose kubelet is in external mode.
    hcloud_ccm: HcloudCcm | None = None
    ccm_patch: CcmPatch | None = None  # Present with `hcloud_ccm`.

    @property
    def cluster(self) -> ClusterView | None:
        return self.observations.cluster

    @cached_property
    def judged(self) -> tuple[Member, ...]:
        """Without those that one finding says all about, and those that have no node identity."""
        return tuple(
            member
            for member in self.members
            if not (member.is_leftover or member.in_other_cluster or member.is_no_node)
        )

    def with_node(self) -> Iterator[tuple[Member, Node]]:
        return ((member, member.node) for member in self.judged if member.node)

    def with_kubelet(self) -> Iterator[tuple[Member, Kubelet]]:
        return ((member, member.kubelet) for member in self.judged if member.kubelet)

    def is_chosen(self, member: Member) -> bool:
        return member.host.chosen if member.host else not self.observations.limited

    def is_between_nodes(self, member: Member) -> bool:
        """An interrupted reregister or rename left it without a Node. Only the saved copy says what it should be."""
        interrupted = member.view is not None and member.view.unfinished is not None
        return interrupted and self.cluster is not None and member.node is None

    @cached_property
    def node_names(self) -> frozenset[str]:
        return frozenset(member.node.name for member in self.members if member.node)

    @cached_property
    def server_ids(self) -> frozenset[int]:
        """The Hetzner servers that are known to exist."""
        recorded = (host.server.id for host in self.observations.hosts if host.server and not host.view)
        return frozenset([*recorded, *filter(None, (member.server_id for member in self.members))])

    @cached_property
    def has_other_cluster(self) -> bool:
        return any(member.in_other_cluster for member in self.members)


def is_tunnel(link: Link) -> bool:
    return link.kind in ("wireguard", "tun", "tap", "gre", "gretap", "ipip", "vti", "xfrm")
