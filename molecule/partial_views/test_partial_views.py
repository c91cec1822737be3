"""A healthy cluster, audited with one view after another taken away. The CCM and the Hetzner API are stand-ins."""

import base64
import json
import re

import pytest
import yaml

from tests.lab import ccm, cloud
from tests.lab.commands import wait_until
from tests.lab.machine import POD_NETWORK, PRIVATE_NETWORK, SUDO_USER, Machine
from tests.lab.paths import CHECKOUT

ACCOUNT = "system:serviceaccount:kube-system:nodeanchor-audit"
PASSWORD = "planted-robot-password"
# Without the lab's own SSH options, which would reuse an open connection whatever the port.
CLOSED_PORT = {"ansible_port": 1, "ansible_ssh_args": "-F /dev/null"}
NO_SSH = {"nodeanchor_inspect_hosts": False}


def external(name, number, **fields):
    return Machine(name, number, kubelet_args=f"--cloud-provider=external --node-ip=10.0.0.{number}", **fields)


@pytest.fixture(scope="module")
def cluster(lab):
    lab.start(external("cp1", 2, role="control-plane"), external("w1", 11))
    ccm.deploy(lab.cluster, env={"ROBOT_PASSWORD": PASSWORD})
    ccm.wait_until_initialized(lab.cluster)
    wait_until(lambda: ccm.deployment(lab.cluster)["status"].get("readyReplicas"), "the stand-in CCM is ready")
    return lab.cluster


@pytest.fixture(scope="module")
def as_admin(lab, cluster):
    variables = {"nodeanchor_record": str(lab.directory / "recording.json")}
    return lab.playbook("audit", inventory=lab.hcloud_inventory(), vars=variables, flags=["-vvv", "--diff"])


@pytest.fixture(scope="module")
def least_access(lab, cluster):
    """A kubeconfig for the example's service account."""
    cluster.kubectl("apply", f"--filename={CHECKOUT}/examples/audit-clusterrole.yaml")
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    token = cluster.kubectl("create", "token", "nodeanchor-audit", "--namespace=kube-system").strip()
    config["users"][0]["user"] = {"token": token}
    path = lab.directory / "least.kubeconfig"
    path.write_text(yaml.safe_dump(config))
    wait_until(lambda: may(cluster, "list", "pods"), "the roles are in force")
    return path


def may(cluster, verb, resource):
    return (
        cluster.kubectl("auth", "can-i", verb, resource, "--namespace=kube-system", f"--as={ACCOUNT}").strip() == "yes"
    )


def problems(result):
    return {(each["code"], each["host"]) for each in result.report["findings"] if each["severity"] != "info"}


def gaps(result):
    return [f"{gap['subject']}: {gap['reason']}" for gap in result.report["unchecked"]]


def cluster_view(path):
    return json.loads(path.read_text())["observations"]["cluster"]


def test_the_audit_runs_one_module_on_each_host(lab, as_admin):
    assert re.findall(r"Using module file \S+/(\w+)\.py", as_admin.output) == ["host_info"] * len(lab.hosts)


def test_with_every_view_it_is_clean(lab, as_admin):
    assert (as_admin.status, as_admin.report["status"], gaps(as_admin)) == (0, "clean", [])
    view = cluster_view(lab.directory / "recording.json")
    assert (view["cluster_cidrs"], view["api_endpoints"]) == ([POD_NETWORK], ["10.0.0.2"])
    assert [found["env"]["HCLOUD_NETWORK"] for found in view["ccms"]] == [cloud.NETWORK_NAME]


def test_no_secret_is_in_the_output_the_report_or_the_recording(lab, cluster, as_admin):
    key = yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]["client-key-data"]
    secrets = [cloud.TOKEN, base64.b64encode(cloud.TOKEN.encode()).decode(), PASSWORD, key[100:160], "PRIVATE KEY"]
    everything = as_admin.output + json.dumps(as_admin.report) + (lab.directory / "recording.json").read_text()

    assert [secret for secret in secrets if secret in everything] == []


def test_what_kubectl_saves_gives_the_view_that_the_api_gives(lab, cluster, as_admin):
    saved = {
        "cluster.yaml": ("nodes,deployments,daemonsets", "--all-namespaces", "--output=yaml"),
        "settings.json": ("configmaps,secrets", "--namespace=kube-system", "--output=json"),
        "api.json": ("endpointslice", "kubernetes", "--namespace=default", "--output=json"),
    }
    for name, arguments in saved.items():
        (lab.directory / name).write_text(cluster.kubectl("get", *arguments))
    variables = {**NO_SSH, "nodeanchor_object_files": list(saved), "nodeanchor_record": "from-files.json"}

    lab.playbook("audit", vars=variables)

    from_files, from_api = (cluster_view(lab.directory / name) for name in ("from-files.json", "recording.json"))
    assert from_files | {"source": ""} == from_api | {"source": ""}


def test_the_clusterrole_alone_leaves_only_the_secret_unread(lab, least_access):
    result = lab.playbook("audit", inventory=lab.hcloud_inventory(), vars={"nodeanchor_kubeconfig": str(least_access)})

    assert (result.status, result.report["status"], problems(result)) == (0, "incomplete", set())
    assert any("may not get Secret kube-system/hcloud" in gap for gap in gaps(result))
    assert [gap for gap in gaps(result) if "HCLOUD_NETWORK" not in gap] == []


def test_with_the_secrets_role_and_sudo_it_sees_what_root_and_an_admin_see(lab, cluster, least_access, as_admin):
    cluster.kubectl("apply", f"--filename={CHECKOUT}/examples/audit-secret-role.yaml")
    wait_until(lambda: may(cluster, "get", "secret/hcloud"), "the role is in force")

    result = lab.playbook(
        "audit",
        inventory=lab.hcloud_inventory(),
        vars={"nodeanchor_kubeconfig": str(least_access)},
        flags=[f"--user={SUDO_USER}", "--become"],
    )

    assert result.report == as_admin.report


def test_cluster_info_returns_the_same_view(lab, least_access, as_admin):
    tasks = [
        {"nodeanchor.identity.cluster_info": {"kubeconfig": str(least_access)}, "register": "result"},
        {"ansible.builtin.copy": {"content": "{{ result.cluster | to_json }}", "dest": f"{lab.directory}/info.json"}},
    ]

    assert lab.playbook(lab.play(hosts="localhost", tasks=tasks)).status == 0
    assert json.loads((lab.directory / "info.json").read_text()) == cluster_view(lab.directory / "recording.json")


def test_without_root_it_raises_no_alarm_and_does_not_say_clean(lab, cluster):
    result = lab.playbook("audit", inventory=lab.hcloud_inventory(), flags=[f"--user={SUDO_USER}"])

    assert (result.status, result.report["status"], problems(result)) == (0, "incomplete", set())
    assert {gap["subject"] for gap in result.report["unchecked"]} == {"cp1", "w1"}


def test_without_ssh_it_judges_the_cluster_and_the_cloud(lab, cluster):
    variables = {**NO_SSH, "nodeanchor_node_name": "{{ inventory_hostname }}-new", **CLOSED_PORT}

    result = lab.playbook("audit", inventory=lab.hcloud_inventory(), vars=variables)

    assert problems(result) == {("name-unexpected", "cp1"), ("name-unexpected", "w1")}
    assert gaps(result)


def test_a_lost_host_is_an_error_unless_the_limit_leaves_it_out(lab, cluster):
    inventory = lab.static_inventory(host_vars={"w1": CLOSED_PORT})

    everyone = lab.playbook("audit", inventory=inventory)
    limited = lab.playbook("audit", inventory=inventory, flags=["--limit=cp1"])

    assert (everyone.status, problems(everyone)) == (2, {("host-unreachable", "w1")})
    assert [(row["node"], row["layout"]) for row in everyone.report["nodes"]] == [("cp1", "kubeadm"), ("w1", None)]
    assert (limited.status, problems(limited), limited.codes(node="w1")) == (0, set(), set())


def test_with_the_api_server_down_the_hosts_are_still_judged(lab, cluster):
    lab["cp1"].run("mv /etc/kubernetes/manifests/kube-apiserver.yaml /root/")
    wait_until(lambda: not lab["cp1"].run("ss -Hltn 'sport = :6443'"), "the API server is down")
    lab["w1"].run("sed -i s/10.0.0.11/10.0.0.99/ /etc/default/kubelet")

    result = lab.playbook("audit", vars={"nodeanchor_network": PRIVATE_NETWORK})

    assert result.status == 2
    assert {code for code, _ in problems(result)} >= {"cluster-unreachable", "node-ip-invalid"}
    assert "host-without-node" not in result.codes()


def test_the_recording_replays_to_the_same_report_with_the_lab_broken(lab, as_admin):
    result = lab.playbook("audit", vars={"nodeanchor_replay": "recording.json"})

    assert result.report == as_admin.report
