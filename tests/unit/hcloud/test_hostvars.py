from collections import UserDict

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment, Server
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.hostvars import (
    Directory,
    server_from_hostvars,
    server_from_record,
)
from tests.lab.hetzner_api import records

NETWORKS = [records.network(4, "k8s", "10.0.0.0/16", ["10.0.1.0/24"])]
FLOATING = [records.floating_ip(9, "198.51.100.9", 7), records.floating_ip(10, "198.51.100.10", 8)]
RECORD = records.server(
    7,
    "w1",
    ipv4="203.0.113.7",
    ipv6="2001:db8:7::/64",
    private_net=[records.attachment(4, "10.0.1.7", "86:00:00:AA:BB:CC", ["10.0.1.70"])],
)
RECORD["public_net"]["floating_ips"] = [9]
SERVER = Server(
    7,
    "w1",
    "203.0.113.7",
    "2001:db8:7::1",
    ("198.51.100.9",),
    (Attachment(4, "k8s", "10.0.1.7", "86:00:00:aa:bb:cc", ("10.0.1.70",), "10.0.0.0/16", ("10.0.1.0/24",)),),
)
OFFICIAL = {
    "hcloud_id": 7,
    "hcloud_name": "w1",
    "hcloud_private_networks": [{"id": 4, "name": "k8s", "ip": "10.0.1.7"}],
}


def test_a_record_becomes_a_server():
    assert server_from_record(RECORD, NETWORKS, FLOATING) == SERVER


def test_an_unknown_network_keeps_the_address_and_mac():
    assert server_from_record(RECORD).attachments == (
        Attachment(4, "4", "10.0.1.7", "86:00:00:aa:bb:cc", ("10.0.1.70",)),
    )


@pytest.mark.parametrize(("prefix", "suffix"), [("hcloud_", ""), ("", ""), ("", "_hz"), ("cloud_", "_x")])
def test_variables_become_the_same_server_under_any_prefix_and_suffix(prefix, suffix):
    plain = Directory(NETWORKS, FLOATING).variables(RECORD)
    assert server_from_hostvars({f"{prefix}{name}{suffix}": value for name, value in plain.items()}) == SERVER


def test_the_official_plugins_variables_become_a_server_without_macs():
    assert server_from_hostvars(OFFICIAL) == Server(7, "w1", attachments=(Attachment(4, "k8s", "10.0.1.7"),))


@pytest.mark.parametrize(
    "lookalikes",
    [
        {"ansible_host": "10.0.1.7"},
        {"vpn_private_networks": ["10.8.0.0/24"]},
        {"vpn_private_networks": ["10.8.0.0/24"], "vpn_id": 1, "vpn_name": "office"},
        {"vpn_private_networks": [], "vpn_id": "office", "vpn_name": "office"},
    ],
)
def test_other_variables_are_not_mistaken_for_a_server(lookalikes):
    assert server_from_hostvars(lookalikes) is None
    assert server_from_hostvars(lookalikes | OFFICIAL).id == 7


def test_no_other_variable_is_rendered():
    class Lazy(UserDict):
        def __getitem__(self, name):
            assert name.startswith("hcloud_")
            return super().__getitem__(name)

    assert server_from_hostvars(Lazy({"vpn_private_networks": "{{ undefined }}", **OFFICIAL})).id == 7


@pytest.mark.parametrize(("network_id", "expected"), [(None, None), (4, "10.0.1.7"), (5, "10.5.0.7")])
def test_among_several_networks_the_private_address_is_never_guessed(network_id, expected):
    record = records.server(7, "w1", private_net=[records.attachment(4, "10.0.1.7"), records.attachment(5, "10.5.0.7")])
    assert Directory().variables(record, network_id).get("private_ipv4") == expected
