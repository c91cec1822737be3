import contextlib

import pytest

from tests.lab.ccm_stand_in import PROVIDED_IP, UNINITIALIZED, Controller, check_start, parse_flags
from tests.lab.hetzner_api import Fault, HetznerApi, Project, records

BASE = "--cloud-provider hcloud --allow-untagged-cloud"
ENVIRONMENT = {"HCLOUD_TOKEN": "token", "HCLOUD_NETWORK": "lab"}


@pytest.mark.parametrize(
    ("version", "flags", "environment", "exits_with"),
    [
        ((1, 35, 0), BASE, {}, None),
        ((1, 35, 0), "--allow-untagged-cloud", {}, "--cloud-provider cannot be empty"),
        ((1, 35, 0), "--cloud-provider=hcloud", {}, "no ClusterID found"),
        ((1, 35, 0), f"{BASE} --allow-untagged-cloud=false", {}, "no ClusterID found"),
        ((1, 35, 0), f"{BASE} false", {}, "does not take any arguments"),
        ((1, 35, 0), f"{BASE} --configure-cloud-routes=false", {"ROBOT_ENABLED": "true"}, "Routes with Robot"),
        ((1, 19, 0), BASE, {}, "failed to parse cidr"),
        ((1, 19, 0), f"{BASE} --cluster-cidr=10.244.0.0/16", {}, "nil pointer"),
        ((1, 19, 0), BASE, {"HCLOUD_NETWORK_ROUTES_ENABLED": "false"}, "nil pointer"),
        ((1, 30, 1), BASE, {}, None),
    ],
)
def test_start(version, flags, environment, exits_with):
    with pytest.raises(SystemExit, match=exits_with) if exits_with else contextlib.nullcontext():
        check_start(version, parse_flags(flags.split()), {**ENVIRONMENT, **environment})


@pytest.fixture
def hetzner():
    server = records.server(7, "w1", ipv4="203.0.113.7", private_net=[records.attachment(1, "10.0.0.7")])
    with HetznerApi(Project("token", servers=[server], networks=[records.network(1, "lab")])) as api:
        yield api


def writes(hetzner, *, name="w1", provider_id=None, tainted=False, ready=True, node_ip="", refresh=False, fault=None):
    """What the controller writes to Kubernetes, given one such Node."""
    node = {
        "metadata": {"name": name, "resourceVersion": "1", "annotations": {PROVIDED_IP: node_ip}},
        "spec": {"providerID": provider_id, "taints": [{"key": UNINITIALIZED}] * tainted},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }
    written = {}

    def kubernetes(path, method="GET", body=None):
        if method == "GET":
            return {"items": [node]}
        written[f"{method} {path}"] = body
        return node

    controller = Controller(hetzner.endpoint, "token", "lab", kubernetes)
    if fault:
        hetzner.inject(fault)
    controller.reconcile_all(refresh)
    return written


def test_a_new_node_is_initialized_with_its_provided_address_first(hetzner):
    written = writes(hetzner, tainted=True, node_ip="10.0.0.7")
    addresses = written["PATCH nodes/w1/status"]["status"]["addresses"]
    assert [each["address"] for each in addresses] == ["10.0.0.7", "w1", "203.0.113.7"]
    assert written["PATCH nodes/w1"]["spec"] == {"providerID": "hcloud://7", "taints": []}


def test_addresses_of_an_initialized_node_change_only_at_a_refresh(hetzner):
    assert writes(hetzner, provider_id="hcloud://7") == {}
    assert list(writes(hetzner, provider_id="hcloud://7", refresh=True)) == ["PATCH nodes/w1/status"]


@pytest.mark.parametrize("node", [{"provider_id": "hcloud://8"}, {"name": "stranger"}])
def test_a_node_without_a_server_is_deleted_once_it_is_not_ready(hetzner, node):
    assert writes(hetzner, **node, refresh=True) == {}
    assert list(writes(hetzner, **node, ready=False)) == [f"DELETE nodes/{node.get('name', 'w1')}"]


@pytest.mark.parametrize(
    "node",
    [
        {"tainted": True, "node_ip": "10.0.0.99"},
        {"ready": False, "provider_id": "hcloud://7"},
        {"ready": False, "provider_id": "k3s://w1"},
        {"ready": False, "provider_id": "hcloud://8", "fault": Fault.error(503, "unavailable")},
    ],
)
def test_a_node_is_left_alone(hetzner, node):
    assert writes(hetzner, **node) == {}


def test_an_unknown_network_ends_it(hetzner):
    with pytest.raises(SystemExit, match="Network other not found"):
        Controller(hetzner.endpoint, "token", "other")
