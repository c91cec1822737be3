"""Everything that one audit saw and was told. Judging it needs no access to anything."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._model.cloud import Server
from ...module_utils._model.cluster import ClusterView
from ...module_utils._model.host import HostView


@dataclass(frozen=True)
class Declared:
    """A host's `nodeanchor_*` variables, parsed. Addresses and CIDRs are in their canonical form."""

    network_cidrs: tuple[str, ...] = ()
    network_name: str | None = None  # A Hetzner network's name or ID.
    node_ips: tuple[str, ...] = ()
    node_name: str | None = None
    external_ips: tuple[str, ...] = ()
    installer: str | None = None
    cloud_provider: str | None = None
    allow: tuple[str, ...] = ()


@dataclass(frozen=True)
class WantedCcm:
    """The cluster-wide variables about the CCM, parsed."""

    cluster_cidrs: tuple[str, ...] = ()
    # By name, flags without their dashes. None removes one; an empty flag value is a bare flag.
    args: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str | None] = field(default_factory=dict)
    image: str | None = None


@dataclass(frozen=True)
class ObservedHost:
    name: str  # In the inventory.
    declared: Declared = field(default_factory=Declared)
    server: Server | None = None
    view: HostView | None = None  # None where it was unreachable or not inspected.
    error: str | None = None  # Why it was unreachable.
    chosen: bool = True  # False for a host outside --limit: only its inventory record is known.


@dataclass(frozen=True)
class Observations:
    hosts: tuple[ObservedHost, ...] = ()
    cluster: ClusterView | None = None
    cluster_error: str | None = None  # Why there is no cluster view. None too where none was wanted, as in `prepare`.
    wanted_ccm: WantedCcm = field(default_factory=WantedCcm)
    limited: bool = False  # The run covers only part of the inventory.
    allow: tuple[str, ...] = ()  # The opt-ins of every chosen host, for what belongs to no host.
    network_cidrs: tuple[str, ...] = ()  # nodeanchor_network, where there is no inventory to carry it.
