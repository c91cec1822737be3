"""The addresses that a k3s or RKE2 server is known by."""

from __future__ import annotations

import mmap
import re
from urllib.parse import urlsplit

from ..._model.host import ControlPlane, HostNetwork, Identity
from ..._model.start import find_link, parse_node_ip, split_list
from ..system import System
from .settings import find_scalars


def node_address(identity: Identity, network: HostNetwork) -> str | None:
    """The first node-ip, which an etcd member takes for its peer address. None where its link has none."""
    if identity.node_ip:
        return next(iter(parse_node_ip(identity.node_ip).addresses), None)
    if identity.flannel_iface:
        link = find_link(network, identity.flannel_iface)
        return min((each.ip for each in link.addresses), key=lambda ip: ":" in ip, default=None) if link else None
    return next((route.source for route in network.default_routes if route.source), None)


def advertised_address(identity: Identity, network: HostNetwork) -> str | None:
    return identity.advertise_address or next(iter(split_list(identity.external_ip)), node_address(identity, network))


def observe_server(
    system: System, data_directory: str, identity: Identity, network: HostNetwork, ready: bool
) -> ControlPlane | None:
    """None until the server has started once."""
    if not system.path(f"{data_directory}/server/tls").is_dir():
        return None
    etcd = f"{data_directory}/server/db/etcd"
    peers: set[str] = set()
    if system.path(f"{etcd}/member/wal").is_dir():
        # Each start rewrites the config, also one that then fails for its address. The database does not follow.
        peers = set() if ready else _recorded_peer_urls(system, etcd)
        if len(peers) != 1:
            # Only a member's first start writes its peer URL here. Its client URL has the same address.
            config = system.read(f"{etcd}/config") or ""
            peers = {each.value for each in find_scalars("", config, "advertise-client-urls")}
    addresses = {urlsplit(url).hostname for url in peers} - {"127.0.0.1", "::1"}  # Those are a cluster-reset's.
    return ControlPlane(advertised_address(identity, network), next(iter(addresses), None))


def _recorded_peer_urls(system: System, etcd: str) -> set[str]:
    """etcd keeps each member as JSON in its database. A freed page may still hold an earlier record."""
    name = (system.read(f"{etcd}/name") or "").strip()
    database = system.path(f"{etcd}/member/snap/db")
    if not name or not database.is_file() or not database.stat().st_size:
        return set()
    record = rb'"peerURLs":\["([^"]+)"[^]]*\],"name":"' + re.escape(name.encode()) + b'"'
    with database.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return {url.decode() for url in re.findall(record, content)}
