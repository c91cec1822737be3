"""These tests run the real `ansible-inventory` against the stand-in Hetzner API."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.lab.hetzner_api import HetznerApi, Project, records

TOKEN = "s3cret-token"


def sample_project():
    snapshot = records.image(900, None, "ubuntu", description="{{ 6 * 7 }} caf\u00e9")
    k8s, storage = (lambda host: records.attachment(1, f"10.0.1.{host}")), records.attachment(2, "10.9.0.2")
    return Project(
        TOKEN,
        servers=[
            records.server(
                11,
                "cp1",
                ipv4="203.0.113.11",
                ipv6="2001:db8:11::/64",
                private_net=[storage, records.attachment(1, "10.0.1.11", "86:00:00:00:00:11", ["10.0.1.111"])],
                labels={"cluster": "prod", "role": "control", "example.com/empty": ""},
            ),
            records.server(
                12,
                "w1.example.com",
                ipv4="203.0.113.12",
                private_net=[k8s(12)],
                server_type="cax11",
                location="hel1",
                image=snapshot,
                labels={"cluster": "prod", "role": "worker", "rack": "007", "spot": "true"},
            ),
            records.server(13, "private", private_net=[k8s(13)], image=None, labels={"cluster": "prod"}),
            records.server(14, "v6", ipv6="2001:db8:14::/64", location="nbg1", status="off"),
            records.server(15, "1234", ipv4="203.0.113.15", server_type="cpx21"),
        ],
        networks=[
            records.network(1, "k8s", "10.0.0.0/16", ["10.0.1.0/24", "10.0.2.0/24"]),
            records.network(2, "r\u00e9seau {{ 6 * 7 }}", "10.9.0.0/24"),
        ],
        floating_ips=[
            records.floating_ip(1, "198.51.100.1", 11),
            records.floating_ip(2, "2001:db8:f::/64", 11),
            records.floating_ip(3, "198.51.100.3"),
        ],
    )


@dataclass
class Listing:
    hosts: dict
    groups: dict
    messages: str


class Ansible:
    def __init__(self, directory, endpoint):
        self.directory = directory
        (directory / "ansible.cfg").touch()
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("HCLOUD_")} | {
            "ANSIBLE_CONFIG": str(directory / "ansible.cfg"),
            "ANSIBLE_HOME": str(directory / "home"),
            "ANSIBLE_NOCOLOR": "1",
            "HCLOUD_ENDPOINT": endpoint,
            "HCLOUD_TOKEN": TOKEN,
        }

    def source(self, name="prod", **options):
        path = self.directory / f"{name}.hcloud.yml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump({"plugin": "nodeanchor.identity.hcloud", **options}, sort_keys=False))
        return path

    def run(self, program, *arguments, **environment):
        result = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            env=self.environment | environment,
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "s3cret" not in result.stdout + result.stderr
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    def list(self, *sources, arguments=(), **environment):
        inputs = [f"--inventory={source}" for source in sources]
        result = self.run("ansible-inventory", "--list", *inputs, *arguments, **environment)
        groups = json.loads(result.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value))
        return Listing(groups.pop("_meta")["hostvars"], groups, " ".join(result.stderr.split()))


@pytest.fixture
def hetzner():
    with HetznerApi(sample_project()) as stand_in:
        yield stand_in


@pytest.fixture
def ansible(tmp_path, hetzner):
    return Ansible(tmp_path, hetzner.endpoint)


@pytest.fixture
def with_peer(ansible):
    """Makes the official `hetzner.hcloud` collection available too."""
    ansible.environment["ANSIBLE_COLLECTIONS_PATH"] += os.pathsep + os.environ["NODEANCHOR_PEERS"]
