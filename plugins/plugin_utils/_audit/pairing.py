"""Which Node belongs to which host. Names, machine IDs and addresses are under audit, so stronger keys go first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ...module_utils._model.cluster import PROVIDED_IP_ANNOTATION, ClusterView, Node
from ...module_utils._model.host import Machine
from ...module_utils._model.start import node_name
from . import ips
from .observations import ObservedHost

T = TypeVar("T")
Keys = Iterable[Hashable | None]


@dataclass
class Pairing:
    """All by inventory name, but for `twins`, which is by the name of the Node in use."""

    nodes: dict[str, Node] = field(default_factory=dict)
    rivals: dict[str, tuple[str, ...]] = field(default_factory=dict)
    twins: dict[str, tuple[Node, ...]] = field(default_factory=dict)
    strangers: set[str] = field(default_factory=set)  # Hosts of another cluster.


def pair(hosts: Sequence[ObservedHost], cluster: ClusterView | None) -> Pairing:
    pairing = Pairing(strangers=_distrusting(hosts, cluster))
    ours = [host for host in hosts if host.name not in pairing.strangers]
    nodes = cluster.nodes if cluster else ()
    _pair_by_certificate(ours, nodes, pairing)
    for host_keys, node_keys in _KEYS:
        taken = {node.name for node in pairing.nodes.values()}
        free_hosts = [host for host in ours if host.name not in pairing.nodes and host.name not in pairing.rivals]
        free_nodes = [node for node in nodes if node.name not in taken]
        if not (free_hosts and free_nodes):
            break
        # A key that clones share proves nothing, even when all but one of them are paired already.
        hosts_by_key, nodes_by_key = _grouped(ours, host_keys), _grouped(free_nodes, node_keys)
        for host in free_hosts:
            for key in filter(None, host_keys(host)):
                found = nodes_by_key.get(key, [])
                found = [node for node in found if node.ready] or found
                if len(hosts_by_key[key]) == len(found) == 1 and found[0].name not in taken:
                    pairing.nodes[host.name] = found[0]
                    taken.add(found[0].name)
                    break
    if cluster and _looks_like_another_cluster(ours, cluster, pairing):
        return Pairing(strangers={host.name for host in hosts if host.view})
    for host in ours:
        node = pairing.nodes.get(host.name)
        if node and _is_another_machine(host, node):
            pairing.rivals.setdefault(host.name, (f"the machine with the system UUID {node.system_uuid}",))
    pairing.twins = dict(_twins(nodes, {node.name for node in pairing.nodes.values()}))
    return pairing


def _grouped(items: Iterable[T], keys: Callable[[T], Keys]) -> dict[Hashable, list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        for key in dict.fromkeys(filter(None, keys(item))):
            groups[key].append(item)
    return groups


def _machine(host: ObservedHost) -> Machine:
    return host.view.machine if host.view else Machine()


def _uuid(holder: Machine | Node) -> str | None:
    return holder.system_uuid.lower() if holder.system_uuid else None


def _certificate_name(host: ObservedHost) -> str | None:
    return host.view.kubelet.registered_name if host.view and host.view.kubelet else None


def _trusted_cas(host: ObservedHost) -> tuple[str, ...]:
    return host.view.kubelet.ca_fingerprints if host.view and host.view.kubelet else ()


def _distrusting(hosts: Sequence[ObservedHost], cluster: ClusterView | None) -> set[str]:
    ours = set(cluster.ca_fingerprints if cluster else ())
    return {host.name for host in hosts if ours and _trusted_cas(host) and ours.isdisjoint(_trusted_cas(host))}


def _pair_by_certificate(hosts: Sequence[ObservedHost], nodes: Sequence[Node], pairing: Pairing) -> None:
    by_name = {node.name: node for node in nodes}
    for name, claimants in _grouped(hosts, lambda host: [_certificate_name(host)]).items():
        if node := by_name.get(str(name)):
            pairing.nodes[max(claimants, key=lambda host: _likeness(host, node)).name] = node
        for host in claimants if len(claimants) > 1 else ():
            pairing.rivals[host.name] = tuple(other.name for other in claimants[:6] if other is not host)


def _likeness(host: ObservedHost, node: Node) -> tuple[bool, bool]:
    return _machine(host).boot_id == node.boot_id, _uuid(_machine(host)) == _uuid(node)


def _is_another_machine(host: ObservedHost, node: Node) -> bool:
    """A kubelet that keeps its Node Ready also keeps both IDs current."""
    machine = _machine(host)
    known = all((machine.boot_id, machine.system_uuid, node.boot_id, node.system_uuid))
    return known and node.ready and not any(_likeness(host, node))


def _looks_like_another_cluster(hosts: Sequence[ObservedHost], cluster: ClusterView, pairing: Pairing) -> bool:
    """For where the CAs cannot be compared: several kubelets run, and no Node is theirs."""
    if not cluster.nodes or (cluster.ca_fingerprints and any(map(_trusted_cas, hosts))):
        return False
    running = [host for host in hosts if host.view and host.view.kubelet and host.view.kubelet.active]
    paired = [host for host in hosts if host.name in pairing.nodes]
    return len(running) > 1 and all(_is_another_machine(host, pairing.nodes[host.name]) for host in paired)


def _provider_ids(host: ObservedHost) -> Keys:
    server_id = _machine(host).hetzner_server_id or (host.server and host.server.id)
    return [f"hcloud://{server_id}"] if server_id and not _certificate_name(host) else []


def _names(host: ObservedHost) -> list[str]:
    if _certificate_name(host):
        return []
    if host.view is None:
        names = [host.declared.node_name, host.server and host.server.name, host.name]
        return [name.lower() for name in names if name]
    kubelet = host.view.kubelet
    if not (kubelet and kubelet.installed):
        return []
    starts = filter(None, (kubelet.running, kubelet.next_start))
    return [node_name(start, host.view.hostname.running) for start in starts] or [host.view.hostname.running.lower()]


def _recorded_ips(host: ObservedHost) -> Keys:
    if host.view or not host.server:
        return []
    return [host.server.ipv4, *(attachment.ip for attachment in host.server.attachments)]


def _unclaimed_ips(node: Node) -> Keys:
    """Hetzner reuses addresses, so they count only for a Node that names no server."""
    if node.provider_id:
        return []
    return [*node.internal_ips, *node.external_ips, node.annotations.get(PROVIDED_IP_ANNOTATION)]


def _short(name: str) -> str:
    return name if ips.address(name) else name.partition(".")[0]


_KEYS: tuple[tuple[Callable[[ObservedHost], Keys], Callable[[Node], Keys]], ...] = (
    (lambda host: [_machine(host).boot_id], lambda node: [node.boot_id]),
    (lambda host: [_uuid(_machine(host))], lambda node: [_uuid(node)]),
    (_names, lambda node: [node.name]),
    (_provider_ids, lambda node: [node.provider_id]),
    (_recorded_ips, _unclaimed_ips),
    (lambda host: [] if host.view else map(_short, _names(host)), lambda node: [_short(node.name)]),
)


def _machine_keys(node: Node) -> Iterator[Hashable]:
    """Clones can share a UUID, so it needs a second sign."""
    if uuid := _uuid(node):
        yield from ((uuid, sign) for sign in (*node.internal_ips, _short(node.name), node.provider_id) if sign)


def _twins(nodes: Sequence[Node], paired: set[str]) -> Iterator[tuple[str, tuple[Node, ...]]]:
    seen: set[str] = set()
    for group in _grouped(nodes, _machine_keys).values():
        group = [node for node in group if node.name not in seen]
        # One machine runs one kubelet, and is one host.
        if len(group) > 1 and sum(node.ready for node in group) < 2 and sum(node.name in paired for node in group) < 2:
            in_use = max(group, key=lambda node: (node.name in paired, node.ready, node.created))
            seen.update(node.name for node in group)
            yield in_use.name, tuple(node for node in group if node is not in_use)
