"""Change only the `plugin` line of an official inventory file, and get the same inventory."""

import json
import re

import pytest

from tests.lab.hetzner_api import records

pytestmark = pytest.mark.usefixtures("with_peer")

PEER = "hetzner.hcloud.hcloud"
CONFIGURATIONS = {
    "defaults": {},
    "network by name": {"network": "{{ wanted }}", "connect_with": "private_ipv4", "group": "nodes"},
    "network by ID": {"network": 2, "connect_with": "ipv4_dns_ptr", "token": "{{ 's3' }}{{ token_tail }}"},
    "filters of the API": {"label_selector": "role in (control,worker)", "status": ["running", "off"]},
    "locations and types": {"locations": "fsn1, nbg1", "types": ["cx22"], "connect_with": "public_ipv6"},
    "images, no prefix": {"images": ["debian"], "hostvars_prefix": "", "connect_with": "hostname"},
    "names": {"hostvars_prefix": "hz_", "hostvars_suffix": "_x", "hostname": "{{ wanted }}-{{ hz_id_x }}"},
    "constructed": {
        "use_extra_vars": True,
        "leading_separator": False,
        "compose": {
            "ansible_host": "hcloud_ipv4 | default(hcloud_ipv6)",
            "first_ip": "hcloud_private_networks[0].ip",
            "tag": "wanted ~ hcloud_id",
        },
        "groups": {"arm": "hcloud_architecture == 'arm'", "tagged": "tag == 'k8s11'", "none": "nonsense"},
        "keyed_groups": [
            {"key": "hcloud_location", "prefix": "in", "parent_group": "places"},
            {"key": "hcloud_labels", "prefix": "label", "trailing_separator": False},
            {"key": "hcloud_image_os_flavor"},
            {"key": "hcloud_labels.role | default('')", "default_value": "idle", "separator": ""},
        ],
    },
}


def without_additions(variables, options):
    prefix, suffix = options.get("hostvars_prefix", "hcloud_"), options.get("hostvars_suffix", "")
    variables = dict(variables)
    del variables[f"{prefix}provider_id{suffix}"], variables[f"{prefix}floating_ips{suffix}"]
    if "network" not in options:
        variables.pop(f"{prefix}private_ipv4{suffix}", None)
    for entry in variables[f"{prefix}private_networks{suffix}"]:
        del entry["mac_address"], entry["alias_ips"], entry["ip_range"], entry["subnets"]
    return variables


def assert_same(ansible, options):
    arguments = ["-e", "wanted=k8s token_tail=cret-token"]
    theirs = ansible.list(ansible.source(plugin=PEER, **options), arguments=arguments)
    ours = ansible.list(ansible.source(**options), arguments=arguments)
    assert theirs.hosts, theirs.messages
    assert ours.groups == theirs.groups
    assert {name: without_additions(variables, options) for name, variables in ours.hosts.items()} == theirs.hosts


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_same_hosts_groups_and_variables(ansible, name):
    assert_same(ansible, CONFIGURATIONS[name])


def test_same_over_several_pages_and_from_one_cache_directory(ansible, hetzner, tmp_path):
    hetzner.project.servers += [records.server(id, f"s{id}", ipv4=f"192.0.2.{id}") for id in range(100, 210)]
    options = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
    assert_same(ansible, options)
    hetzner.project.servers.clear()
    assert_same(ansible, options)


def test_every_option_exists_with_the_same_default(ansible):
    listing = ansible.run("ansible-doc", "--json", "-t", "inventory", PEER, "nodeanchor.identity.hcloud").stdout
    theirs, ours = (json.loads(listing)[name]["doc"]["options"] for name in (PEER, "nodeanchor.identity.hcloud"))
    assert ours.keys() - theirs.keys() == {"api_token_file", "timeout", "where"}
    differing = {
        (name, key)
        for name, option in theirs.items()
        for key in ("default", "aliases", "env", "ini")
        if ours[name].get(key) != option.get(key)
    }
    assert differing == {("connect_with", "default")}  # the same value, as a list


def test_a_host_name_that_the_official_plugin_gave_to_another_server_is_an_error(ansible):
    first = ansible.source("a", plugin=PEER, label_selector="role=control", hostname="node")
    listing = ansible.list(first, ansible.source("b", label_selector="role=worker", hostname="node"))
    assert "both server 'cp1' (ID 11)" in listing.messages
    assert listing.hosts["node"]["hcloud_id"] == 11


def test_the_official_module_creates_a_server_on_the_stand_in(ansible, hetzner):
    hetzner.project.ssh_keys = [records.ssh_key(1, "admin")]
    server = {
        "name": "w2",
        "server_type": "cax11",
        "image": "debian-12",
        "location": "hel1",
        "ssh_keys": ["admin"],
        "private_networks": ["k8s"],
        "user_data": "#cloud-config",
    }
    tasks = [{"hetzner.hcloud.server": server}] * 2
    (ansible.directory / "create.yml").write_text(
        json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}])
    )
    assert re.search(r"ok=2 +changed=1", ansible.run("ansible-playbook", "create.yml").stdout)
    assert hetzner.project.user_data == {"w2": "#cloud-config"}
    created = ansible.list(ansible.source()).hosts["w2"]
    assert (created["hcloud_private_ipv4"], created["hcloud_location"]) == ("10.0.1.2", "hel1")
