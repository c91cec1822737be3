"""The stand-in Hetzner API, as Hetzner's own client sees it."""

import subprocess
import sys
from pathlib import Path

import hcloud
import pytest
from hcloud.images import Image
from hcloud.server_types import ServerType

from tests.lab.hetzner_api import HetznerApi, Project, records


@pytest.fixture
def sdk(hetzner):
    return hcloud.Client(hetzner.project.token, api_endpoint=hetzner.endpoint, timeout=30)


def test_records_and_their_references(hetzner, sdk):
    attached = [records.attachment(4, "10.0.0.7", "86:00:00:00:00:07")]
    hetzner.project.servers = [records.server(7, "w1", ipv4="203.0.113.7", ipv6="2001:db8::/64", private_net=attached)]
    hetzner.project.networks = [records.network(4, "k8s")]
    hetzner.project.floating_ips = [records.floating_ip(9, "198.51.100.9", 7)]

    server = sdk.servers.get_by_name("w1")
    assert (server.public_net.ipv4.ip, server.public_net.ipv6.network) == ("203.0.113.7", "2001:db8::")
    assert [address.ip for address in server.public_net.floating_ips] == ["198.51.100.9"]
    assert [(net.network.name, net.mac_address) for net in server.private_net] == [("k8s", "86:00:00:00:00:07")]
    assert [member.id for member in sdk.networks.get_by_id(4).servers] == [7]


def test_pages_hold_25_by_default_and_50_at_most(hetzner, sdk):
    hetzner.project.servers = [records.server(id, f"s{id}") for id in range(1, 61)]
    assert [len(sdk.servers.get_list(per_page=size).servers) for size in (None, 100)] == [25, 50]
    assert [server.id for server in sdk.servers.get_all()] == list(range(1, 61))


@pytest.mark.parametrize(
    ("selector", "names"),
    [
        ("k=a", "a"),
        ("k==a", "a"),
        ("k!=a", "bc"),
        ("k", "ab"),
        ("!k", "c"),
        ("k in (a, b)", "ab"),
        ("k notin (a,b)", "c"),
        ("k in (a,b),k!=b", "a"),
    ],
)
def test_label_selectors(hetzner, sdk, selector, names):
    hetzner.project.servers = [
        records.server(1, "a", labels={"k": "a"}),
        records.server(2, "b", labels={"k": "b"}),
        records.server(3, "c"),
    ]
    assert "".join(server.name for server in sdk.servers.get_all(label_selector=selector)) == names


def test_errors(hetzner, sdk):
    with pytest.raises(hcloud.APIException, match="not_found"):
        sdk.servers.get_by_id(1)
    hetzner.project.token = "rotated"
    with pytest.raises(hcloud.APIException, match="unauthorized"):
        sdk.servers.get_all()


def test_a_servers_life_lands_in_the_state_file(tmp_path):
    state = tmp_path / "state.json"
    Project("t", networks=[records.network(4, "k8s")]).save(state)
    with HetznerApi(state) as hetzner:
        sdk = hcloud.Client("t", api_endpoint=hetzner.endpoint, timeout=30)
        recipe = {"name": "w1", "server_type": ServerType(name="cx22"), "image": Image(name="debian-12")}
        server = sdk.servers.create(**recipe, user_data="#cloud-config", start_after_create=False).server
        server.attach_to_network(sdk.networks.get_by_name("k8s"), ip="10.0.0.7").wait_until_finished()
        server.power_on().wait_until_finished()

        project = Project.load(state)
        assert [(record["status"], record["private_net"][0]["ip"]) for record in project.servers] == [
            ("running", "10.0.0.7")
        ]
        assert project.user_data == {"w1": "#cloud-config"}
        with pytest.raises(hcloud.APIException, match="uniqueness_error"):
            sdk.servers.create(**recipe)

        server.delete()
        assert Project.load(state).servers == []
        assert sdk.servers.create(**recipe).server.id > server.id


def test_the_command_follows_its_state_file(tmp_path):
    state = tmp_path / "state.json"
    Project("t").save(state)
    command = [sys.executable, "-m", "tests.lab.hetzner_api", "--listen", "127.0.0.1:0", "--state", state]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True) as process:
        try:
            sdk = hcloud.Client("t", api_endpoint=process.stdout.readline().strip(), timeout=30)
            assert sdk.servers.get_all() == []
            Project("t", [records.server(1, "a")]).save(state)
            assert [server.name for server in sdk.servers.get_all()] == ["a"]
        finally:
            process.terminate()
