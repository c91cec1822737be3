import json
import sys
from dataclasses import asdict
from random import Random

import pytest
import yaml

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import ControlPlane, Identity
from tests.lab import layouts
from tests.unit.layouts.fake_host import CLIENT, PRIVATE, PRIVATE_V6, PUBLIC

CONFIG = "/etc/rancher/k3s/config.yaml"
OURS, RANCHER = f"{CONFIG}.d/90-nodeanchor.yaml", f"{CONFIG}.d/50-rancher.yaml"
AGENT = "k3s-agent.service"
ETCD = "/var/lib/rancher/k3s/server/db/etcd"
TOKEN = "K10planted"


def agent(host, config="", arguments=(), **drop_ins):
    host.put({f"{CONFIG}.d/{name}.yaml": text for name, text in drop_ins.items()})
    host.put({"/var/lib/rancher/k3s/agent/client-kubelet.crt": CLIENT})
    return host.put(layouts.rancher("k3s", "agent", config, arguments))


def server(host, config="", peer=None):
    host.put({**layouts.rancher("k3s", "server", config), "/var/lib/rancher/k3s/server/tls/server-ca.crt": ""})
    if peer:
        host.put({f"{ETCD}/member/wal/0.wal": "", f"{ETCD}/config": f"advertise-client-urls: https://{peer}:2379"})
    return host


@pytest.mark.parametrize(
    "config",
    [
        f"node-ip: {PRIVATE},{PRIVATE_V6}",
        f"\ufeff---\r\nnode-ip:\t'{PRIVATE},{PRIVATE_V6}'\t# ours\r\n",
        f'node-ip:\n  - {PRIVATE}\n  - "{PRIVATE_V6}"\n',
        f'{{\n\t"node-ip": ["{PRIVATE}", "{PRIVATE_V6}"]\n}}',
        f"node-ip: 10.9.9.9\nnode-ip: {PRIVATE}\nnode-ip+: {PRIVATE_V6}\n---\nnode-ip: 10.9.9.9\n",
    ],
)
def test_spellings_of_a_list_read_alike_and_can_be_changed(host, config):
    assert agent(host, config).kubelet.next_start == Identity(node_ip=f"{PRIVATE},{PRIVATE_V6}")
    host.apply(node_ip=PUBLIC)
    assert (host.kubelet.next_start, host.kubelet.sources) == (Identity(node_ip=PUBLIC), {"node_ip": CONFIG})


def test_the_command_line_beats_files_and_files_the_environment_but_lists_add_up(host):
    environment = {f"/etc/systemd/system/{AGENT}.env": "K3S_NODE_NAME='env'\n"}
    assert agent(host).put(environment).kubelet.next_start.node_name == "env"
    assert agent(host, "node-name: main", b="node-name: b", a="node-name: a").kubelet.next_start.node_name == "b"
    kubelet = agent(host, f"node-ip: {PUBLIC}", ["--node-name", "unit", "-i", PRIVATE]).kubelet
    assert kubelet.next_start == Identity("unit", f"{PUBLIC},{PRIVATE}")
    assert {each.value for each in kubelet.shadowed} == {"env", "a", "b"}
    assert "The k3s installer rewrites" in kubelet.lasting_setting


def test_a_plain_kubelet_arg_discards_the_earlier_ones(host):
    agent(host, "kubelet-arg: [provider-id=hcloud://1]", a="kubelet-arg+: --cloud-provider=external")
    assert host.kubelet.next_start == Identity(cloud_provider="external", provider_id="hcloud://1")
    assert agent(host, b="kubelet-arg: [node-ip=0.0.0.0]").kubelet.next_start == Identity()


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("/etc/rancher/rke2/config.yml", "node-ip: 10.0.0.11", "not this file"),
        ("/etc/rancher/rke2/config.yaml", "node_ip: 10.0.0.11", "no option node_ip"),
        ("/etc/rancher/rke2/config.yaml", "flannel-iface: ens10", "no option flannel-iface"),
    ],
)
def test_a_setting_that_is_never_read_is_named(host, path, text, reason):
    kubelet = host.put(layouts.rancher("rke2", "agent", "")).put({path: text}).kubelet
    assert (kubelet.next_start, kubelet.shadowed[0].source) == (Identity(), path)
    assert reason in kubelet.shadowed[0].reason


def test_the_running_identity_is_known_only_while_no_file_has_changed(host):
    assert agent(host, f"node-ip: {PUBLIC}").start(AGENT).kubelet.running == Identity(node_ip=PUBLIC)
    view = host.put({CONFIG: f"node-ip: {PRIVATE}"}).observe()
    assert (view.kubelet.active, view.kubelet.running) == (True, None)
    assert f"{CONFIG} has changed since it started" in view.unchecked[0]
    assert not host.apply(node_ip=PRIVATE)["restarted"]


def test_an_edit_earlier_in_the_transaction_brings_the_restart(host):
    agent(host).start(AGENT).apply(owner="run", node_ip=PRIVATE, restart="never")
    assert host.apply(owner="run", node_ip=PRIVATE)["running"]["node_ip"] == PRIVATE
    assert not host.apply(owner="run", node_ip=PRIVATE)["changed"]
    assert host.observe().unfinished.notes == ()


def test_without_pyyaml_nothing_is_guessed(host, refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    view = agent(host, f"node-ip: {PRIVATE}").observe()
    assert (view.kubelet.layout, view.kubelet.next_start) == ("k3s", None)
    assert "PyYAML is missing" in view.unchecked[0]
    refused("PyYAML is missing", node_ip=PUBLIC)


def test_broken_yaml_is_a_start_problem_that_does_not_quote_the_line(host, refused):
    assert agent(host, f"a: b\ntoken: {TOKEN}: x").kubelet.start_problem == f"{CONFIG} is not valid YAML at line 2"
    assert TOKEN not in refused("not valid YAML at line 2", node_ip=PRIVATE)


@pytest.mark.parametrize(
    "config", [f'{{"token":"{TOKEN}","node-ip":"{PUBLIC}"}}', f"token: {TOKEN}\nnode-ip: {PUBLIC}"]
)
def test_the_token_is_in_no_diff_or_result(host, config):
    unit = f"[Service]\nExecStart=/usr/local/bin/k3s agent -t {TOKEN} --flannel-iface eth0\n"
    agent(host, config).put({f"/etc/systemd/system/{AGENT}": unit}).start(AGENT)
    result = host.apply(node_ip=PRIVATE, flannel_iface="ens10")
    assert f"-node_ip: {PUBLIC}\n+node_ip: {PRIVATE}\n" in result["diff"]
    assert TOKEN not in json.dumps([result, asdict(host.observe())])
    assert host.read(CONFIG) == config.replace(PUBLIC, PRIVATE)
    assert host.read(f"/etc/systemd/system/{AGENT}") == unit.replace("eth0", "ens10")


def test_ranchers_drop_in_is_overridden_and_its_kubelet_args_survive(host):
    theirs = json.dumps({"node-ip": [PUBLIC], "kubelet-arg": ["v=2"], "token": TOKEN}, indent=2)
    result = agent(host).put({RANCHER: theirs}).apply(node_ip=PRIVATE, cloud_provider="external", provider_id="a://1")
    assert host.read(RANCHER) == theirs
    ours = {"node-ip": PRIVATE, "kubelet-arg+": ["provider-id=a://1", "cloud-provider=external"]}
    assert yaml.safe_load(host.read(OURS)) == ours
    assert (host.kubelet.shadowed, result["lasting_setting"].split()[0]) == ((), "Rancher")


@pytest.mark.parametrize("distribution", ["k3s", "rke2"])
def test_a_pin_before_the_install_survives_the_installers_config(host, distribution):
    host.apply(installer=distribution, node_name="123", node_ip=PRIVATE)
    assert host.put(layouts.rancher(distribution, "agent", "token: x")).kubelet.next_start == Identity("123", PRIVATE)
    assert yaml.safe_load(host.read(OURS.replace("k3s", distribution)))["node-name"] == "123"


def test_rke2_has_a_role_once_one_of_its_units_is_enabled(host):
    host.put({**layouts.rancher("rke2", "server", ""), **layouts.rancher("rke2", "agent", "")})
    assert (host.kubelet.installed, host.apply(node_ip=PRIVATE)["changed"]) == (False, True)
    host.put({"/etc/systemd/system/multi-user.target.wants/rke2-agent.service": ""})
    assert (host.kubelet.unit, host.kubelet.server) == ("rke2-agent.service", False)


def test_options_that_the_program_would_reject_are_refused(host, refused):
    host.put(layouts.rancher("rke2", "agent", "cloud-provider-name: external"))
    refused("together with a cloud provider", external_ip=PUBLIC)
    refused("no setting for flannel_iface", flannel_iface="ens10")
    refused("agent node has no setting for advertise_address", advertise_address=PRIVATE)
    assert host.apply(external_ip=PUBLIC, cloud_provider="")["next_start"] == asdict(Identity(external_ip=PUBLIC))


def test_a_provider_that_rke2_bundles_is_an_external_one_and_stays(host):
    result = host.put(layouts.rancher("rke2", "agent", "cloud-provider-name: harvester")).apply(
        cloud_provider="external"
    )
    assert (result["changed"], result["next_start"]["cloud_provider"]) == (False, "external")


def test_an_agent_that_never_registered_may_take_any_name(host):
    assert host.put(layouts.rancher("k3s", "agent", "")).start(AGENT).apply(node_name="w2")["restarted"]


def test_with_node_id_is_part_of_the_name(host, refused):
    host.put({**layouts.rancher("k3s", "agent", "with-node-id: true"), "/etc/rancher/node/id": "ab12\n"})
    assert host.kubelet.next_start.node_name == "w1-ab12"
    refused("has to end in -ab12", node_name="w1")
    host.apply(node_name="w1-ab12")
    assert host.put({"/proc/sys/kernel/hostname": "renamed"}).kubelet.next_start.node_name == "w1-ab12"


def test_a_stale_flannel_iface_is_corrected_and_started_only_once_the_link_is_up(host, refused):
    agent(host, "flannel-iface: enp7s0 # private\n").links["ens10"] = []
    refused("no such link", flannel_iface="eth9")
    refused("no such link", restart="always")
    host.apply(flannel_iface="ens10")
    assert host.read(CONFIG) == "flannel-iface: ens10 # private\n"
    refused("which is down", restart="always")
    host.links["ens10"] = [PRIVATE]
    assert host.apply(restart="always")["running"]["flannel_iface"] == "ens10"


@pytest.mark.parametrize("settings", [{"node_ip": PRIVATE}, {"flannel_iface": "ens10"}])
def test_an_etcd_member_keeps_its_address(host, refused, settings):
    server(host, f"advertise-address: {PUBLIC}", peer=PUBLIC).start("k3s.service")
    assert host.observe().control_plane == ControlPlane(PUBLIC, PUBLIC)
    refused(f"etcd member from {PUBLIC} to {PRIVATE}", **settings)
    refused("its etcd member is known as", allow=["readdress"], **settings)
    assert host.apply(node_ip=PUBLIC)["restarted"]


def test_a_server_that_failed_for_its_new_address_can_return_to_the_members(host):
    record = f'\0{{"id":1,"peerURLs":["https://{PUBLIC}:2380"],"name":"w1-0a","clientURLs":[]}}\0'
    server(host, f"node-ip: {PRIVATE}", peer=PRIVATE).put({f"{ETCD}/name": "w1-0a", f"{ETCD}/member/snap/db": record})
    assert host.observe().control_plane.etcd_peer_address == PUBLIC
    assert host.apply(node_ip=PUBLIC, restart="always")["restarted"]


def test_a_server_without_etcd_keeps_its_api_address(host, refused):
    server(host)
    refused(f"API server from {PUBLIC} to {PRIVATE}", node_ip=PRIVATE)
    assert host.apply(node_ip=PRIVATE, advertise_address=PUBLIC)["changed"]


def test_an_external_ip_does_not_move_the_api_endpoint(host):
    server(host, f"node-ip: {PRIVATE}", peer=PRIVATE).apply(external_ip="198.51.100.7")
    assert host.kubelet.next_start == Identity(node_ip=PRIVATE, external_ip="198.51.100.7", advertise_address=PRIVATE)
    assert not host.apply(external_ip="198.51.100.7")["changed"]


def merged(host):
    """Every option's values, worked out apart from the collection."""
    options = {}
    for path in (CONFIG, *host.glob(f"{CONFIG}.d/*")):
        for key, value in (yaml.safe_load(host.read(path)) or {}).items():
            earlier = options.get(key[:-1], []) if key.endswith("+") else []
            options[key.rstrip("+")] = earlier + (value if isinstance(value, list) else [value])
    for word in host.argv(AGENT)[2:]:
        options.setdefault(word[2:].partition("=")[0], []).append(word.partition("=")[2])
    arguments = dict(each.split("=") for each in options.pop("kubelet-arg", []))
    options["node-ip"] = [",".join(options.get("node-ip", []))]
    return {key: value for key, value in {**{k: v[-1] for k, v in options.items()}, **arguments}.items() if value}


@pytest.mark.parametrize("seed", range(80))
def test_after_any_edit_all_other_options_merge_as_before(host, seed):
    random = Random(seed)
    choices = {
        "node-name": ["a1", "true"],
        "node-ip": [PUBLIC, [PRIVATE], [PRIVATE, PRIVATE_V6]],
        "flannel-iface": ["eth0", "gone"],
        "token": [TOKEN],
        random.choice(["kubelet-arg", "kubelet-arg+"]): [["v=2", "provider-id=a://0"], "provider-id=a://1", ["a=b"]],
    }

    def config():
        options = {key: random.choice(choices[key]) for key in random.sample(list(choices), random.randint(0, 4))}
        styles = [json.dumps(options), json.dumps(options, indent=2), yaml.safe_dump(options, sort_keys=False)]
        text = (
            random.choice([*styles, f"# ours\n{yaml.safe_dump(options, default_flow_style=None)}"]) if options else ""
        )
        return text.replace("\n", random.choice(["\n", "\r\n"]))

    arguments = random.sample(
        [f"--node-ip={PUBLIC}", "--node-name=unit", "--kubelet-arg=provider-id=a://2", "--v=1"], 2
    )
    agent(host, config(), arguments[: random.randint(0, 2)], **{random.choice(["a", "50-rancher"]): config()})
    expected = merged(host)
    wishes = {"node-name": "w1", "node-ip": f"{PRIVATE},{PRIVATE_V6}", "flannel-iface": "ens10", "provider-id": "a://3"}
    for option in random.choices(list(wishes), k=3):
        value = random.choice([wishes[option], wishes[option], ""])
        host.apply(**{option.replace("-", "_"): value})
        expected = {key: each for key, each in {**expected, option: value}.items() if each}
        assert merged(host) == expected
