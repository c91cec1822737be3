"""The stand-in Hetzner API on the gateway, with a server for each of the lab's machines."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tests.lab.commands import wait_until
from tests.lab.gateway import Gateway
from tests.lab.hetzner_api import Project, records
from tests.lab.machine import HETZNER_API, HETZNER_API_ADDRESS, PRIVATE_NETWORK, Machine

TOKEN = "stand-in-token-".ljust(64, "7")
NETWORK_ID = 42
NETWORK_NAME = "lab"
STATE = "hetzner.json"


def publish(directory: Path, machines: Sequence[Machine]) -> None:
    """Replace the project's servers. What else a story has put in the state file stays."""
    servers = [
        records.server(
            machine.server_id,
            machine.hostname,
            ipv4=machine.public_ip,
            private_net=[records.attachment(NETWORK_ID, machine.private_ip, machine.private_mac)] * bool(machine.nic),
            server_type="cx21" if machine.nic == "ens10" else "cpx21",
            labels={"role": machine.role or "none"},
        )
        for machine in machines
        if machine.hetzner
    ]
    state = directory / STATE
    project = Project.load(state) if state.exists() else Project(TOKEN, networks=[_network(PRIVATE_NETWORK)])
    replace(project, servers=servers).save(state)


def set_network_range(directory: Path, ip_range: str) -> None:
    """Widen the network around its one subnet. 10.0.0.0/8 takes in the pods, as the CCM's routes need."""
    replace(Project.load(directory / STATE), networks=[_network(ip_range)]).save(directory / STATE)


def _network(ip_range: str) -> records.Record:
    return records.network(NETWORK_ID, NETWORK_NAME, ip_range, [PRIVATE_NETWORK])


def serve(gateway: Gateway) -> None:
    options = (f"--listen={HETZNER_API_ADDRESS}", f"--state={gateway.directory / STATE}")
    gateway.serve("hetzner-api", sys.executable, "-m", "tests.lab.hetzner_api", *options)
    log = gateway.directory / "hetzner-api.log"
    wait_until(lambda: HETZNER_API in log.read_text(), f"the stand-in Hetzner API listens (see {log})")
