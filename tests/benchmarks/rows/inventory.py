"""`ansible-inventory --list` with our plugin and with the official one, against the stand-in Hetzner API."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks.harness import CPU, MEMORY, WALL, Command, Comparison, Sample, Target
from tests.lab.hetzner_api import HetznerApi, Project, records

OURS = "nodeanchor.identity.hcloud"
PEER = "hetzner.hcloud.hcloud"
REQUESTS = "requests"
TARGETS = {
    100: [Target(CPU, 1), Target(WALL, 1)],
    1000: [Target(CPU, 0.33), Target(MEMORY, 0.5), Target(REQUESTS, 25, absolute=True)],
}


def comparisons(scratch: Path) -> Iterator[Comparison]:
    for size, targets in TARGETS.items():
        with HetznerApi(fleet(size)) as api:
            ours, peer = (listing(plugin, api, scratch) for plugin in (OURS, PEER))
            yield Comparison(f"Inventory, {size} servers, 3 networks each", ours, f"`{PEER}`", peer, targets)


def fleet(size: int) -> Project:
    """Clusters of 100 servers, each with 3 networks of its own. Larger networks would slow only the official plugin."""
    project = Project("token", floating_ips=[records.floating_ip(1, "198.51.100.1", server=1)])
    for cluster in range(size // 100):
        networks = range(3 * cluster + 1, 3 * cluster + 4)
        project.networks += [records.network(net, f"net-{net}", f"10.{net}.0.0/16") for net in networks]
        project.servers += [
            records.server(
                100 * cluster + host,
                f"node-{cluster}-{host}",
                ipv4=f"198.18.{cluster}.{host}",
                ipv6=f"2001:db8:{cluster}:{host}::/64",
                private_net=[records.attachment(net, f"10.{net}.1.{host}") for net in networks],
                labels={"cluster": f"c{cluster}", "role": "worker"},
            )
            for host in range(1, 101)
        ]
    return project


def listing(plugin: str, api: HetznerApi, scratch: Path) -> Command:
    source = scratch / f"{plugin}.yml"
    source.write_text(f"plugin: {plugin}\n")

    def requests_since_last_run() -> Sample:
        count = len(api.requests)
        api.requests.clear()
        return {REQUESTS: count}

    return Command(
        [Path(sys.executable).with_name("ansible-inventory"), "--inventory", source, "--list"],
        verify=lambda output: len(json.loads(output)["_meta"]["hostvars"]) == len(api.project.servers),
        environment={
            "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(
                [os.environ["ANSIBLE_COLLECTIONS_PATH"], os.environ["NODEANCHOR_PEERS"]]
            ),
            "HCLOUD_ENDPOINT": api.endpoint,
            "HCLOUD_TOKEN": api.project.token,
        },
        count=requests_since_last_run,
    )
