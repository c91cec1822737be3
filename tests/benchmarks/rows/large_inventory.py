"""The whole audit playbook over 1000 inventory hosts, beside the same over 100. A recording supplies what they say."""

from collections.abc import Iterator
from pathlib import Path

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment, Server
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import ClusterView, Node, NodeAddress
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    Address,
    DefaultRoute,
    Hostname,
    HostNetwork,
    HostView,
    Identity,
    Kubelet,
    Link,
    Machine,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import (
    Declared,
    Observations,
    ObservedHost,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.recording import write_recording
from tests.benchmarks.harness import MEMORY, WALL, Command, Comparison, Target
from tests.lab.playbook import ANSIBLE_PLAYBOOK, ansible_environment


def comparisons(scratch: Path) -> Iterator[Comparison]:
    yield Comparison(
        "Whole playbook over 1000 hosts with recorded observations",
        audit(1000, scratch),
        "The same over 100",
        audit(100, scratch),
        [Target(WALL, 12), Target(MEMORY, 10)],
    )


def audit(size: int, scratch: Path) -> Command:
    inventory, recording = scratch / f"{size}.ini", scratch / f"{size}.json"
    inventory.write_text(f"worker-[1:{size}]\n")
    write_recording(recording, fleet(size))
    variables = f"nodeanchor_replay={recording} nodeanchor_report={scratch}/report.json nodeanchor_fail_on=never"
    return Command(
        [ANSIBLE_PLAYBOOK, f"--inventory={inventory}", f"--extra-vars={variables}", "nodeanchor.identity.audit"],
        verify=lambda output: f"{size} nodes: {size // 10} errors" in output,
        environment=ansible_environment(scratch),
    )


def fleet(size: int) -> Observations:
    hosts, nodes = zip(*map(member, range(1, size + 1)), strict=True)
    return Observations(hosts, ClusterView("https://10.0.0.2:6443", nodes))


def member(number: int) -> tuple[ObservedHost, Node]:
    """Every tenth has registered its public address."""
    name, place = f"worker-{number}", f"{number // 250}.{number % 250 + 2}"
    private, public = f"10.0.{place}", f"198.18.{place}"
    address = private if number % 10 else public
    serial = f"00:00:{number // 256:02x}:{number % 256:02x}"
    links = (
        Link("eth0", f"96:00:{serial}", addresses=(Address(public, 32),)),
        Link("ens10", f"86:00:{serial}", 1450, addresses=(Address(private, 32),)),
    )
    identity = Identity(node_ip=address)
    view = HostView(
        Machine(f"uuid-{number}", f"boot-{number}", f"machine-{number}", number),
        HostNetwork(links, (DefaultRoute("eth0", public),)),
        Hostname(name, name),
        Kubelet("kubeadm", "kubelet.service", active=True, running=identity, next_start=identity, registered_name=name),
    )
    server = Server(number, name, public, attachments=(Attachment(1, "cluster", private, links[1].mac),))
    node = Node(
        name, addresses=(NodeAddress("InternalIP", address),), system_uuid=f"uuid-{number}", boot_id=f"boot-{number}"
    )
    return ObservedHost(name, Declared(network_cidrs=("10.0.0.0/16",)), server, view), node
