"""Hosts, their variables and their addresses."""

import json

import yaml

from ansible_collections.nodeanchor.identity.plugins.inventory.hcloud import EXAMPLES
from tests.lab.hetzner_api import Fault, HetznerApi, Project, records


def addresses(listing):
    return {name: variables.get("ansible_host") for name, variables in listing.hosts.items()}


def test_identity_variables_and_a_warning_for_hosts_with_no_address(ansible):
    listing = ansible.list(ansible.source())
    cp1 = listing.hosts["cp1"]
    assert cp1["hcloud_provider_id"] == "hcloud://11"
    assert cp1["hcloud_floating_ips"] == ["198.51.100.1", "2001:db8:f::/64"]
    assert cp1["hcloud_private_networks"][1] == {
        "id": 1,
        "name": "k8s",
        "ip": "10.0.1.11",
        "mac_address": "86:00:00:00:00:11",
        "alias_ips": ["10.0.1.111"],
        "ip_range": "10.0.0.0/16",
        "subnets": ["10.0.1.0/24", "10.0.2.0/24"],
    }
    assert "hcloud_private_ipv4" not in cp1
    assert listing.hosts["private"]["hcloud_private_ipv4"] == "10.0.1.13"
    assert "connect_with (public_ipv4) finds no address for private, v6." in listing.messages


def test_connect_with_takes_the_first_address_that_a_server_has(ansible):
    listing = ansible.list(ansible.source(connect_with=["private_ipv4", "public_ipv6", "public_ipv4"]))
    assert addresses(listing) == {
        "cp1": "2001:db8:11::1",
        "w1.example.com": "10.0.1.12",
        "private": "10.0.1.13",
        "v6": "2001:db8:14::1",
        "1234": "203.0.113.15",
    }
    assert "no address" not in listing.messages


def test_an_address_from_compose_needs_no_warning(ansible):
    listing = ansible.list(ansible.source(compose={"ansible_host": "hcloud_ipv4 | default(hcloud_private_ipv4)"}))
    assert "finds no address for v6." in listing.messages


def test_names_descriptions_and_labels_stay_text_in_a_play(ansible):
    source = ansible.source(compose={"copied": "hcloud_image_name"}, hostname="{{ hcloud_name }}")
    seen = (
        "{{ [hcloud_image_name, copied, hcloud_labels.rack, hcloud_labels.spot, hostvars['1234'].hcloud_name,"
        " hostvars.cp1.hcloud_private_networks[0].name] | to_json }}"
    )
    output = ansible.run(
        "ansible", "-i", source, "w1.example.com", "-m", "debug", "-a", json.dumps({"msg": seen})
    ).stdout
    description = "{{ 6 * 7 }} caf\u00e9"
    expected = [description, description, "007", "true", "1234", "r\u00e9seau {{ 6 * 7 }}"]
    assert json.loads(json.loads(output.partition("=>")[2])["msg"]) == expected


def test_a_server_named_like_a_group_keeps_its_variables_to_itself(ansible, hetzner):
    hetzner.project.servers[0]["name"] = "hcloud"
    found = addresses(ansible.list(ansible.source()))
    assert (found["hcloud"], found["private"]) == ("203.0.113.11", None)


def test_two_servers_with_one_host_name_are_an_error(ansible):
    listing = ansible.list(ansible.source(hostname="{{ hcloud_location }}"))
    assert "'fsn1' would stand for both server 'cp1' (ID 11) and server 'private' (ID 13)" in listing.messages
    assert listing.hosts == {}


def test_two_projects_with_one_host_name_are_an_error(ansible):
    servers = [records.server(98, "other"), records.server(99, "cp1", ipv4="192.0.2.99")]
    with HetznerApi(Project("t", servers)) as other:
        first = ansible.source("a", hostvars_prefix="a_")
        listing = ansible.list(first, ansible.source("b", api_token="t", api_endpoint=other.endpoint))
    assert f"both server 'cp1' (ID 11) from {first} and server 'cp1' (ID 99)" in listing.messages
    assert addresses(listing)["cp1"] == "203.0.113.11"
    assert "other" not in listing.hosts


def test_one_server_may_come_from_several_sources(ansible, tmp_path):
    (tmp_path / "static.ini").write_text("cp1 ansible_user=admin\n")
    sources = [ansible.source("a", group="a"), ansible.source("b", group="b", label_selector="role=control")]
    listing = ansible.list(tmp_path / "static.ini", *sources)
    assert listing.groups["b"]["hosts"] == ["cp1"]
    assert (listing.hosts["cp1"]["ansible_user"], listing.hosts["cp1"]["hcloud_id"]) == ("admin", 11)


def test_a_source_that_fails_halfway_adds_no_host(ansible):
    failing = ansible.source("b", strict=True, compose={"role": "hcloud_labels.role"})
    listing = ansible.list(ansible.source("a", label_selector="role=worker"), failing)
    assert "Could not set role for host private" in listing.messages
    assert list(listing.hosts) == ["w1.example.com"]


def test_filters_that_match_nothing_are_named(ansible):
    listing = ansible.list(ansible.source(label_selector="cluster=Prod", locations=["fsn1"]))
    assert "no server matches label_selector and locations." in listing.messages


def test_passing_faults_lose_nothing(ansible, hetzner):
    hetzner.inject(
        Fault.error(429, "rate_limit_exceeded"), None, Fault(hang=True), None, Fault.error(503, "unavailable")
    )
    assert len(ansible.list(ansible.source(timeout=2)).hosts["cp1"]["hcloud_floating_ips"]) == 2


def test_a_thousand_servers_take_at_most_25_requests(ansible, hetzner):
    hetzner.project.networks = [records.network(net, f"net{net}", f"10.{net}.0.0/16") for net in range(3)]
    hetzner.project.servers = [
        records.server(
            id, f"s{id}", private_net=[records.attachment(net, f"10.{net}.{id // 250}.{id % 250}") for net in range(3)]
        )
        for id in range(1, 1001)
    ]
    graph = ansible.run("ansible-inventory", "-i", ansible.source(connect_with="hostname"), "--graph").stdout
    assert graph.count("--s") == 1000
    assert len(hetzner.requests) <= 25


def test_the_documented_examples(ansible):
    found = [ansible.list(ansible.source(**example)) for example in yaml.safe_load_all(EXAMPLES)]
    assert [sorted(listing.hosts) for listing in found] == [
        ["1234", "cp1", "private", "v6", "w1.example.com"],
        ["cp1", "private", "w1.example.com"],
        ["hel1-w1.example.com"],
    ]
    assert found[1].groups["role_worker"]["hosts"] == ["w1.example.com"]
