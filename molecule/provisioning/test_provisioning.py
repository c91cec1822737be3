"""Fresh hosts, each renamed by a cloud-init script, become a cluster with one style of names and private addresses."""

import os
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
import yaml

from tests.lab import cloud, kubeadm, promises
from tests.lab.commands import in_parallel, run, wait_until
from tests.lab.hetzner_api import Project
from tests.lab.machine import PRIVATE_NETWORK, Machine
from tests.lab.paths import CHECKOUT, SOURCES

EXAMPLE = CHECKOUT / "examples/add-workers"
DOMAIN = "prod.example.test"
RENAME = "hostnamectl set-hostname renamed-$(cut -c-6 /etc/machine-id)"
# It overrides our drop-in, has /etc/hosts regenerated, and holds its rename back until the test lets it go.
HOSTILE = "#cloud-config\n" + yaml.safe_dump(
    {
        "preserve_hostname": False,
        "fqdn": "from-user-data.example.test",
        "manage_etc_hosts": True,
        "runcmd": ["until [ -e /root/go ]; do sleep 0.2; done", RENAME],
    }
)
RENAMING = "#cloud-config\n" + yaml.safe_dump({"runcmd": [RENAME]})
KUBELET_UNITS = ("/usr/lib/systemd/system/kubelet.service", "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf")
CP1 = Machine(
    "cp1",
    5,
    role="control-plane",
    hostname=f"cp1.{DOMAIN}",
    user_data=HOSTILE,
    files=dict.fromkeys((*KUBELET_UNITS, "/etc/default/kubelet", "/usr/bin/kubelet")),
)


def assert_identities(lab):
    lab.cluster.wait_until_ready(*lab.hosts)
    expected = {f"{host.name}.{DOMAIN}": [host.machine.private_ip] for host in lab.hosts}
    assert {name: lab.cluster.addresses(name) for name in lab.cluster.nodes()} == expected


def test_prepare_waits_for_cloud_init_and_a_kubelet_installed_afterwards_obeys(lab):
    (cp1,) = lab.add(CP1, boot=False)
    cp1.boot(wait=False)
    wait_until(
        lambda: cp1.attempt("pgrep -f scripts/runcm[d] && systemctl is-active ssh").returncode == 0, "runcmd runs"
    )
    running = lab.start_playbook("prepare", inventory=lab.hcloud_inventory(), vars={"nodeanchor_installer": "kubeadm"})
    wait_until(lambda: cp1.attempt("pgrep -f 'cloud-init status --wai[t]'").returncode == 0, "prepare waits")
    cp1.write("/root/go", "")
    assert running.wait().status == 0
    assert cp1.hostname == CP1.hostname

    for path in KUBELET_UNITS:
        cp1.write(path, (SOURCES / f"rootfs{path}").read_text())
    cp1.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=\n")
    run("cp", lab.directory / "rootfs/usr/bin/kubelet", f"/proc/{cp1.pid}/root/usr/bin/kubelet")
    cp1.run("systemctl daemon-reload; systemctl enable kubelet")
    lab.cluster.init(cp1)
    assert_identities(lab)


def test_the_example_creates_prepares_and_joins_workers(lab):
    settings = yaml.safe_load((EXAMPLE / "settings.yml").read_text())
    workers = [{**worker, "name": worker["name"].replace("example.com", DOMAIN)} for worker in settings["workers"]]
    settings |= {
        "control_plane": CP1.hostname,
        "nodeanchor_network": cloud.NETWORK_NAME,
        "image": "debian-13",
        "ssh_keys": [],
        "workers": workers,
        "cloud_config": RENAMING,
    }
    collections = os.pathsep.join((lab.environment()["ANSIBLE_COLLECTIONS_PATH"], os.environ["NODEANCHOR_PEERS"]))
    running = lab.start_playbook(
        str(EXAMPLE / "site.yml"),
        inventory=EXAMPLE / "inventory.hcloud.yml",
        vars=settings,
        env={"ANSIBLE_COLLECTIONS_PATH": collections},
    )
    wait_until(lambda: "Wait for SSH" in running.output or running.process.poll() is not None, "the servers exist")

    # The stand-in API only keeps records. The lab boots a machine for each, as Hetzner would.
    project = Project.load(lab.directory / cloud.STATE)
    machines = [
        Machine(
            server["name"].split(".")[0],
            int(server["public_net"]["ipv4"]["ip"].rpartition(".")[2]),
            nic="ens10" if server["server_type"]["name"] == "cx21" else "enp7s0",
            nic_setup="dhcp",
            private_ip=server["private_net"][0]["ip"],
            hostname=server["name"],
            user_data=project.user_data[server["name"]],
            server_id=server["id"],
        )
        for server in project.servers
        if server["name"] != CP1.hostname
    ]
    lab.add(*machines)
    assert running.wait().status == 0
    assert [machine.nic for machine in machines] == ["ens10", "enp7s0"]
    assert_identities(lab)


def render_user_data(lab, content, own=None):
    rendered = lab.directory / "user-data"
    save = {"ansible.builtin.copy": {"content": content, "dest": str(rendered)}}
    render = lab.play(hosts="localhost", roles=["nodeanchor.identity.user_data"], tasks=[save])
    variables = {"nodeanchor_installer": "kubeadm", "nodeanchor_network": PRIVATE_NETWORK, "own": own}
    assert lab.playbook(render, vars=variables).status == 0
    return rendered.read_text()


def test_a_node_that_joins_from_user_data_wins_the_race_with_a_rename_and_waits_for_its_link(lab):
    join = '. /etc/nodeanchor/identity.env; kubeadm join --config /root/join.yaml --node-name "$NODE_NAME"'
    files = [{"path": "/root/join.yaml", "content": kubeadm.join_configuration(Machine("u", 2), lab.cluster.server)}]
    rename_mid_join = f"(until [ -e /var/lib/kubelet/config.yaml ]; do sleep 0.1; done; {RENAME}) &"

    # Both ways to merge that the manual gives.
    combine = "#cloud-config\n{{ nodeanchor_user_data | from_yaml | combine(own, list_merge='append') | to_nice_yaml }}"
    combined = render_user_data(lab, combine, {"write_files": files, "runcmd": [RENAME, join]})
    parts = MIMEMultipart()
    own = "#cloud-config\n" + yaml.safe_dump({"write_files": files, "runcmd": [rename_mid_join, join, "wait $!"]})
    for part in (own, render_user_data(lab, "{{ nodeanchor_user_data }}")):
        parts.attach(MIMEText(part, "cloud-config"))

    before, during = lab.add(
        Machine("u1", 21, nic="enp7s0", nic_setup="dhcp", hostname=f"u1.{DOMAIN}", user_data=combined),
        Machine("u2", 22, nic=None, nic_setup="dhcp", hostname=f"u2.{DOMAIN}", user_data=str(parts)),
        boot=False,
    )
    for host in (before, during):
        host.boot(wait=False)
    wait_until(lambda: during.hostname == f"u2.{DOMAIN}", "the script runs")
    assert "ssert" in during.attempt("systemctl restart kubelet").stderr, "the kubelet may start without the address"
    during.attach("ens10")
    for host in (before, during):
        host.wait_until_booted()
        assert host.hostname.startswith("renamed-")
        assert host.attempt("cloud-init status").returncode != 1
    assert_identities(lab)


def test_all_of_it_survives_cloud_init_clean_and_a_reboot(lab):
    for host in lab.hosts:
        host.run("cloud-init clean")
    in_parallel(lambda host: host.reboot(), lab.hosts)
    assert_identities(lab)
    for name in ("cp1", "w1", "w2"):
        host = lab[name]
        assert "/scripts/runcmd" in host.run("grep 'Running command' /var/log/cloud-init.log | tail -n 20")
        assert (host.hostname, host.read("/etc/hostname")) == (f"{name}.{DOMAIN}", f"{name}.{DOMAIN}\n")
        assert host.run("getent hosts $(hostname)").startswith("127.0.1.1")
    lab.cluster.wait_until_settled()
    result = lab.playbook("audit", inventory=lab.hcloud_inventory(), vars={"nodeanchor_fail_on": "warning"})
    assert (result.status, result.report["unchecked"]) == (0, [])
    assert result.findings(severity="warning") + result.findings(severity="error") == []


@pytest.fixture
def only_workers(lab):
    return {"inventory": lab.hcloud_inventory(), "flags": ["--limit", "w*"]}


def test_preparing_again_changes_nothing(lab, only_workers):
    with promises.nothing_changes(lab):
        result = lab.playbook("prepare", **only_workers)
    assert (result.status, result.changed) == (0, 0)


def test_a_joined_node_is_not_moved_and_two_hosts_cannot_share_a_name(lab, only_workers):
    w1 = lab["w1"]
    wishes = {"w1": {"nodeanchor_node_name": "other", "nodeanchor_node_ip": w1.machine.public_ip}}
    with promises.nothing_changes(lab):
        moved = lab.playbook("prepare", inventory=lab.static_inventory([w1], host_vars=wishes))
        shared = lab.playbook("prepare", vars={"nodeanchor_node_name": "same"}, **only_workers)
    assert moved.status != 0
    assert f"its name is w1.{DOMAIN}, not other and its address is {w1.machine.private_ip}" in moved.output
    assert shared.status != 0
    assert "both declare nodeanchor_node_name same" in shared.output


def test_the_role_gives_a_joined_nodes_link(lab, only_workers):
    show = {"ansible.builtin.debug": {"msg": "{{ nodeanchor_interface.name }} has {{ nodeanchor_interface.address }}"}}
    role = lab.play(roles=["nodeanchor.identity.private_interface"], tasks=[show])
    result = lab.playbook(role, **only_workers)
    assert (result.status, result.changed) == (0, 0)
    assert f"enp7s0 has {lab['w2'].machine.private_ip}" in result.output


def test_bad_input_gets_a_sentence(lab, only_workers):
    nobody = lab.playbook("prepare", inventory=lab.static_inventory([]))
    assert nobody.status != 0
    assert "There is no host to prepare" in nobody.output
    malformed = lab.playbook("prepare", vars={"nodeanchor_network": "10.0.0.5/16"}, **only_workers)
    assert (malformed.status, malformed.changed) == (2, 0)
    assert "nodeanchor_network: '10.0.0.5/16' has host bits set" in malformed.output


def test_a_node_that_joined_unprepared_cannot_be_renamed_until_prepare_has_pinned_its_name(lab):
    (w3,) = lab.start(Machine("w3", 23, kubelet_args="--node-ip=10.0.0.23"))
    options = {"inventory": lab.static_inventory([w3])}
    w3.run("hostname transient")
    for arguments in ({"name": "other"}, {}):
        task = {"nodeanchor.identity.stable_hostname": arguments}
        assert "registered as w3" in lab.playbook(lab.play(tasks=[task]), **options).output
    assert (w3.hostname, w3.read("/etc/hostname")) == ("transient", "w3\n")

    kubelet = w3.kubelet_pid
    assert lab.playbook("prepare", flags=["--check"], **options).status == 0
    assert lab.playbook("prepare", **options).status == 0
    assert w3.kubelet_pid == kubelet
    w3.reboot()
    lab.cluster.wait_until_ready(w3)
    assert w3.hostname == "transient"
    lab.remove(w3)
    lab.cluster.kubectl("delete", "node", "w3")


def test_a_rename_by_hand_still_lasts(lab):
    w1 = lab["w1"]
    w1.run("hostnamectl set-hostname by-hand")
    w1.reboot()
    assert w1.hostname == "by-hand"
    assert_identities(lab)
