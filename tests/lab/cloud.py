"""The stand-in Hetzner API on the gateway, with a server for each of the lab's machines."""

import sys
from collections.abc import Sequence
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
    """Replace the whole project. A story may edit the file afterwards, with Project.load and save."""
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
    network = records.network(NETWORK_ID, NETWORK_NAME, PRIVATE_NETWORK)
    Project(TOKEN, servers=servers, networks=[network]).save(directory / STATE)


def serve(gateway: Gateway) -> None:
    options = (f"--listen={HETZNER_API_ADDRESS}", f"--state={gateway.directory / STATE}")
    gateway.serve("hetzner-api", sys.executable, "-m", "tests.lab.hetzner_api", *options)
    log = gateway.directory / "hetzner-api.log"
    wait_until(lambda: HETZNER_API in log.read_text(), f"the stand-in Hetzner API listens (see {log})")
