"""`host_info` and `kubelet_identity` against real systemd and a real kubelet. k3s and RKE2 are a stand-in service."""

import json
import shlex
from random import Random

import pytest
import yaml

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.disk import Disk
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.systemd.unit import Unit
from tests.lab import layouts
from tests.lab.commands import wait_until
from tests.lab.machine import SUDO_USER, Machine
from tests.lab.random_units import random_kubeadm, random_syntax
from tests.unit.layouts.fake_host import FakeHost

CP1, W1 = Machine("cp1", 5, role="control-plane", kubelet_args="--node-ip=10.0.0.5"), Machine("w1", 11)
PIN = {"node_name": "w1", "node_ip": W1.private_ip}
TOKEN = "K10planted"
HOST_INFO = {"nodeanchor.identity.host_info": {}}


@pytest.fixture(scope="module")
def w1(lab):
    return lab.start(CP1, W1)[1]


def identity(check=False, **options):
    return {"nodeanchor.identity.kubelet_identity": options, "check_mode": check}


def run(host, *tasks, user="root"):
    """The tasks' results. Whatever they are, the token is not in the most verbose output."""
    lab = host.lab
    playbook, results = lab.directory / "modules.yml", lab.directory / "results.json"
    names = [f"result{index}" for index in range(len(tasks))]
    steps = [{**task, "register": name, "ignore_errors": True} for task, name in zip(tasks, names, strict=True)]
    content = "{{ [" + ", ".join(names) + "] | to_json }}"
    steps.append({"copy": {"content": content, "dest": str(results)}, "delegate_to": "localhost", "become": False})
    playbook.write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": steps}]))
    inventory = lab.static_inventory([host], host_vars={host.name: {"ansible_user": user}})
    result = lab.playbook(str(playbook), inventory=inventory, flags=["-vvv", "--diff"])
    assert (result.status, TOKEN in result.output) == (0, False)
    return json.loads(results.read_text())


class LabSystem(System):
    """A lab host's files and commands, for the resolver alone."""

    def __init__(self, host):
        super().__init__(f"/proc/{host.pid}/root")
        self.host = host

    def attempt(self, *argv, **options):
        return self.host.attempt(shlex.join(argv))


def predicted_arguments(host):
    return [word.text.value for word in Unit(Disk(LabSystem(host)), "kubelet.service").argv[1:]]


def wait_for_address(host, address, kind="InternalIP"):
    wait_until(lambda: host.lab.cluster.addresses(host.name, kind) == [address], f"the {kind} is {address}")


def start_on_public_address(host, files, unit="kubelet.service"):
    layouts.install(host, files, unit)
    wait_for_address(host, W1.public_ip)


@pytest.mark.parametrize("name", layouts.standalone("", ""))
def test_a_kubelet_moves_to_its_private_address_and_keeps_its_other_flags(w1, name):
    start_on_public_address(w1, layouts.standalone("w1", W1.public_ip)[name])
    assert predicted_arguments(w1) == w1.kubelet_arguments

    before, plan, change, again, after = run(w1, HOST_INFO, identity(True, **PIN), *[identity(**PIN)] * 2, HOST_INFO)

    assert (before["host"]["kubelet"]["layout"], before["host"]["unchecked"]) == (name.removesuffix("-rpm"), [])
    assert before["host"]["kubelet"]["registered_name"] == "w1"
    assert plan == change
    assert (change["restarted"], again["changed"]) == (True, False)
    kubelet = after["host"]["kubelet"]
    assert PIN.items() <= kubelet["running"].items()
    assert (kubelet["next_start"], kubelet["shadowed"]) == (kubelet["running"], [])
    wait_for_address(w1, W1.private_ip)

    pinned, old = w1.kubelet_arguments, w1.kubelet_pid
    w1.run("systemctl daemon-reload; systemctl restart kubelet")
    wait_until(lambda: w1.kubelet_pid not in (0, old), "the kubelet runs again")
    assert predicted_arguments(w1) == w1.kubelet_arguments == pinned
    assert "--node-labels=tier=a" in pinned


def test_a_pin_made_before_the_install_is_picked_up(w1):
    w1.run("systemctl stop kubelet; rm -rf {/etc,/usr/lib}/systemd/system/kubelet.service* /etc/sysconfig/kubelet")
    (result,) = run(w1, identity(installer="kubeadm", node_name="w1", node_ip=W1.public_ip))
    assert (result["changed"], w1.exists("/etc/default/kubelet")) == (True, False)
    for path, text in layouts.kubeadm().items():
        w1.write(path, text)
    w1.run("systemctl daemon-reload; systemctl start kubelet")
    wait_for_address(w1, W1.public_ip)
    assert {"--hostname-override=w1", f"--node-ip={W1.public_ip}"} <= set(w1.kubelet_arguments)


def test_without_root_the_view_says_what_it_lacks(w1):
    view, change = run(w1, HOST_INFO, identity(**PIN), user=SUDO_USER)
    assert (view["host"]["root"], view["host"]["kubelet"]["registered_name"]) == (False, None)
    assert any("needs root" in line for line in view["host"]["unchecked"])
    assert "needs root" in change["msg"]


def test_a_control_plane_keeps_its_address(lab, w1):
    cp1 = lab["cp1"]
    pid = cp1.kubelet_pid
    view, move = run(cp1, HOST_INFO, identity(node_ip=CP1.public_ip))
    assert view["host"]["control_plane"]["etcd_peer_address"] == CP1.private_ip
    assert "needs readdress" in move["msg"]
    assert cp1.kubelet_pid == pid


def test_an_unknown_layout_is_read_from_its_process_and_not_written(w1):
    command = "exec kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf"
    unit = (
        f"[Service]\nExecStart=/bin/sh -c '{command} --node-ip={W1.private_ip}'\n[Install]\nWantedBy=multi-user.target"
    )
    layouts.install(w1, {layouts.LOCAL_UNIT: unit})
    wait_for_address(w1, W1.private_ip)
    view, change = run(w1, HOST_INFO, identity(**PIN))
    kubelet = view["host"]["kubelet"]
    assert (kubelet["layout"], kubelet["next_start"], kubelet["registered_name"]) == ("unknown", None, "w1")
    assert kubelet["running"]["node_ip"] == W1.private_ip
    assert "only read, never written" in change["msg"]


@pytest.mark.parametrize("distribution", ["k3s", "rke2"])
def test_a_stand_in_agent_moves_and_keeps_its_other_options(w1, distribution):
    if distribution == "k3s":
        arguments = ["--token", TOKEN, "--node-ip", W1.public_ip, "--flannel-iface=eth0"]
        files = layouts.rancher("k3s", "agent", "kubelet-arg: [node-labels=tier=a]\n", arguments)
        settings = {**PIN, "provider_id": W1.provider_id, "flannel_iface": W1.nic}
    else:
        options = {"token": TOKEN, "node-ip": [W1.public_ip], "kubelet-arg": ["node-labels=tier=a"]}
        files = layouts.rancher("rke2", "agent", "")
        files["/etc/rancher/rke2/config.yaml.d/50-rancher.yaml"] = json.dumps(options)
        settings = {**PIN, "provider_id": W1.provider_id}
    start_on_public_address(w1, files, f"{distribution}-agent.service")

    before, change, again, after = run(w1, HOST_INFO, *[identity(**settings)] * 2, HOST_INFO)

    assert (before["host"]["kubelet"]["running"]["node_ip"], before["host"]["unchecked"]) == (W1.public_ip, [])
    assert (change["restarted"], again["changed"]) == (True, False)
    assert settings.items() <= after["host"]["kubelet"]["running"].items()
    wait_for_address(w1, W1.private_ip)
    assert {"--node-labels=tier=a", f"--provider-id={W1.provider_id}"} <= set(w1.kubelet_arguments)


def test_a_stand_in_server_keeps_its_etcd_and_api_addresses(w1):
    config = f"token: {TOKEN}\ncluster-init: true\nnode-ip: {W1.private_ip}\n"
    layouts.install(w1, layouts.rancher("k3s", "server", config), "k3s.service")

    move, external = run(w1, identity(node_ip=W1.public_ip), identity(external_ip="198.51.100.7"))

    assert f"etcd member from {W1.private_ip}" in move["msg"]
    assert external["restarted"]
    wait_for_address(w1, "198.51.100.7", "ExternalIP")
    assert w1.read("/var/lib/rancher/k3s/server/advertised") == W1.private_ip

    w1.write("/etc/rancher/k3s/config.yaml", config.replace(W1.private_ip, W1.public_ip))
    assert w1.attempt("systemctl restart k3s").returncode
    view, back = run(w1, HOST_INFO, identity(node_ip=W1.private_ip, restart="always"))
    assert view["host"]["control_plane"]["etcd_peer_address"] == W1.private_ip
    assert back["restarted"]
    wait_until(lambda: w1.run("systemctl is-active k3s") == "active", "the server is back")


def samples(tmp_path):
    for seed in range(40):
        yield random_kubeadm(Random(seed))
        edited = FakeHost(tmp_path / str(seed)).put(random_kubeadm(Random(seed)))
        edited.apply(node_ip=W1.private_ip, node_name="", provider_id="hcloud://5")
        yield {path: text for path, text in edited.files().items() if "kubelet" in path}
    for seed in range(200):
        yield random_syntax(Random(seed))


def test_the_resolver_agrees_with_systemd_on_random_files(lab, tmp_path):
    (host,) = lab.add(Machine("plain", 12, role=None))
    system, count = LabSystem(host), 0
    for count, files in enumerate(samples(tmp_path), 1):
        moves = {
            "kubelet.service": f"sample{count}.service",
            "/usr/bin/kubelet": f"/srv/{count}/record",
            "/etc/default/kubelet": f"/srv/{count}/defaults",
            layouts.KUBEADM_FLAGS: f"/srv/{count}/flags",
        }
        files["/usr/bin/kubelet"] = "#!/bin/sh\nfor word; do printf '%s\\0' \"$word\"; done > $0.argv\n"
        files[f"{layouts.LOCAL_UNIT}.d/once.conf"] = "[Service]\nType=oneshot\nRestart=no\n"
        for path, text in files.items():
            for old, new in moves.items():
                path, text = path.replace(old, new), text.replace(old, new)
            system.path(path).parent.mkdir(parents=True, exist_ok=True)
            system.path(path).write_bytes(text.encode())
        system.path(f"/srv/{count}/record").chmod(0o755)
    host.run(f"systemctl daemon-reload; systemctl start sample{{1..{count}}} 2>/dev/null || true")

    started, disagreements = 0, []
    for number in range(1, count + 1):
        unit, recorded = Unit(Disk(system), f"sample{number}.service"), system.read(f"/srv/{number}/record.argv")
        predicted = None if unit.problem else "".join(f"{word.text.value}\0" for word in unit.argv[1:])
        if predicted != recorded:
            disagreements.append((predicted, recorded, [system.read(path) for path in unit.inputs]))
        started += recorded is not None
    assert not disagreements, "\n".join(map(repr, disagreements))
    assert started > count / 2
