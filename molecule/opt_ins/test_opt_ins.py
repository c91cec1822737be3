"""A Hetzner cluster with mixed names, a dead server and a CCM. The CCM and the Hetzner API are stand-ins."""

import json

import pytest

from tests.lab import breakpoints, ccm, workload
from tests.lab.breakpoints import Breakpoint
from tests.lab.cluster import is_ready
from tests.lab.commands import wait_until
from tests.lab.machine import Machine
from tests.lab.promises import nothing_changes

LONG = "w2.example.test"
RENAME = {"nodeanchor_allow": "rename_node"}


def pinned(name, number, **fields):
    return Machine(name, number, kubeadm_kubelet_args={"node-ip": f"10.0.0.{number}"}, **fields)


@pytest.fixture(scope="module")
def cluster(lab):
    lab.start(pinned("cp1", 4, role="control-plane"), pinned("w1", 11), pinned("w2", 12, node_name=LONG))
    workload.deploy(lab.cluster)
    assert lab.playbook("repair").codes() == {"name-mixed"}
    return lab.cluster


def renaming(lab, breakpoint=None, **variables):
    host_vars = {"w2": {"nodeanchor_node_name": "w2", **(breakpoint.host_vars["w2"] if breakpoint else {})}}
    return lab.start_playbook("repair", inventory=lab.static_inventory(host_vars=host_vars), vars=variables)


def held_back(result):
    return " ".join(f"{each['needs']} {each['detail']}" for each in result.report["actions"] if each["needs"])


def deploy_application(cluster):
    """One pod on each worker, which only a Node's label lets in."""
    labels = {"app": "application"}
    spread = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
    apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": spread}]}
    pod = {**workload.POD_SPEC, "affinity": {"podAntiAffinity": apart}}
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    cluster.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "application"}, "spec": spec})
    wait_until(lambda: len(application_nodes(cluster)) == 2, "the application runs")
    assert LONG in application_nodes(cluster)


def application_nodes(cluster):
    return [pod["spec"]["nodeName"] for pod in cluster.pods("--selector=app=application") if is_ready(pod)]


def test_a_rename_is_refused_for_a_local_volume_and_for_a_budget(lab, cluster):
    deploy_application(cluster)
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [LONG]}]}
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": "/srv"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    cluster.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "database"}, "spec": spec})
    with nothing_changes(lab):
        result = renaming(lab, **RENAME).wait()
    assert "database" in held_back(result)
    assert result.findings(code="name-unexpected", node=LONG, repair="rename_node")
    cluster.kubectl("delete", "persistentvolume", "database")

    cluster.kubectl("create", "poddisruptionbudget", "application", "--selector=app=application", "--min-available=2")
    with nothing_changes(lab):
        result = renaming(lab, **RENAME, _nodeanchor_patience=2).wait()
    assert "PodDisruptionBudget" in held_back(result)
    cluster.kubectl("patch", "pdb", "application", "--type=merge", '--patch={"spec": {"minAvailable": 1}}')


def test_a_rename_that_fails_brings_the_old_node_back(lab, cluster):
    host, drop_in = lab["w2"], "/etc/systemd/system/kubelet.service.d/90-picky.conf"
    cluster.kubectl("label", "node", LONG, "team=blue")
    host.write(drop_in, "[Service]\nExecStartPre=/bin/sh -c '! test -e /var/lib/kubelet/pki/kubelet-client-w2.pem'\n")
    host.run("systemctl daemon-reload")
    result = renaming(lab, **RENAME).wait()
    host.run(f"rm {drop_in}; systemctl daemon-reload")

    assert result.report["status"] == "halted"
    assert {action["outcome"] for action in result.report["actions"]} == {"rolled_back"}
    assert set(cluster.nodes()) == {"cp1", "w1", LONG}
    assert cluster.node(LONG)["metadata"]["labels"]["team"] == "blue"
    assert not cluster.node(LONG)["spec"].get("unschedulable")
    assert cluster.kubectl("get", "--raw", f"/api/v1/nodes/{LONG}/proxy/healthz") == "ok"


def test_mixed_names_become_one_style(lab, cluster):
    cluster.kubectl("delete", "deployment", "application", "--cascade=foreground")
    deploy_application(cluster)
    cluster.kubectl("annotate", "node", LONG, "owner=ops", "flannel.alpha.coreos.com/backend-type=vxlan")
    cluster.kubectl("taint", "node", LONG, "dedicated=blue:NoSchedule")
    cluster.kubectl("cordon", LONG)
    old = cluster.node(LONG)
    with nothing_changes(lab):
        assert "rename_node" in held_back(renaming(lab).wait())

    result = renaming(lab, **RENAME).wait()
    assert (result.status, result.report["status"]) == (0, "clean")
    assert set(cluster.nodes()) == {"cp1", "w1", "w2"}
    new = cluster.node("w2")
    assert is_ready(new)
    assert new["metadata"]["labels"] == {**old["metadata"]["labels"], "kubernetes.io/hostname": "w2"}
    assert new["metadata"]["annotations"]["owner"] == "ops"
    assert "flannel.alpha.coreos.com/backend-type" not in new["metadata"]["annotations"]
    assert (new["spec"]["podCIDR"], new["spec"]["unschedulable"]) == (old["spec"]["podCIDR"], True)
    assert "dedicated" in cluster.taints("w2")
    subject = lab["w2"].run("openssl x509 -noout -subject -in /var/lib/kubelet/pki/kubelet-client-current.pem")
    assert subject.endswith("system:node:w2")
    wait_until(lambda: application_nodes(cluster) == ["w1", "w1"], "the evicted pod runs elsewhere")
    assert LONG in lab["w2"].run("cat /var/lib/nodeanchor/backups/*/journal.json")

    lab["w2"].reboot()
    cluster.wait_until_ready(lab["w2"])
    assert set(cluster.nodes()) == {"cp1", "w1", "w2"}


def ghost(name, server_id, labels):
    status = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    metadata = {"name": name, "labels": labels}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": {"providerID": f"hcloud://{server_id}"},
        "status": status,
    }


def test_a_stale_node_goes_only_on_proof(lab, cluster):
    for host in lab.hosts:
        patch = json.dumps({"spec": {"providerID": host.machine.provider_id}})
        cluster.kubectl("patch", "node", host.name, f"--patch={patch}")
    [unlisted] = lab.add(Machine("unlisted", 30, role=None), boot=False)
    cluster.apply(
        ghost("gone", 901, {}),
        ghost("gone-member", 902, {"node-role.kubernetes.io/control-plane": ""}),
        ghost("unlisted", unlisted.machine.server_id, {}),
    )
    options = {
        "inventory": lab.hcloud_inventory(label_selector="role!=none"),
        "vars": {"nodeanchor_allow": "remove_stale_node"},
    }
    lab.playbook("repair", flags=["--check"], **options)
    assert "gone" in cluster.nodes()

    result = lab.playbook("repair", **options)
    assert set(cluster.nodes()) == {"cp1", "w1", "w2", "gone-member", "unlisted"}
    assert f"Server {unlisted.machine.server_id} exists" in held_back(result)


def test_a_ccm_that_would_delete_a_node_is_not_patched(lab, cluster):
    ccm.deploy(cluster, ["--cloud-provider=hcloud", "--leader-elect=false", "--configure-cloud-routes=false"])
    wait_until(lambda: "no ClusterID found" in ccm.log(cluster), "the stand-in CCM has crashed")
    inventory = lab.hcloud_inventory(label_selector="role!=none")
    result = lab.playbook("repair", inventory=inventory, vars={"nodeanchor_allow": "patch_ccm"})
    assert "gone-member" in held_back(result)
    assert ccm.deployment(cluster)["metadata"]["generation"] == 1
    cluster.kubectl("delete", "node", "gone-member", "unlisted")
    lab.remove(lab["unlisted"])


def test_a_ccm_that_does_not_roll_out_gets_its_old_spec_back(lab, cluster):
    before = ccm.container(cluster)
    variables = {
        "nodeanchor_allow": "patch_ccm",
        "nodeanchor_ccm_image": before["image"].replace(ccm.CURRENT, "v1.99.0"),
        "_nodeanchor_patience": 10,
    }
    result = lab.playbook("repair", inventory=lab.hcloud_inventory(), vars=variables)
    assert result.report["status"] == "halted"
    assert "its old spec is back" in " ".join(result.output.split())
    assert ccm.deployment(cluster)["metadata"]["generation"] == 3
    assert ccm.container(cluster) == before
    ccm.remove(cluster)


def test_a_node_that_someone_re_creates_meanwhile_is_left_alone(lab, cluster, join):
    machine = Machine("w3", 13, kubelet_args="--cloud-provider=external --node-ip=203.0.113.13")
    [host] = join(machine)
    original = host.read("/etc/default/kubelet")
    breakpoint = Breakpoint(host, breakpoints.WRITE, "after")
    inventory = lab.static_inventory([host], host_vars=breakpoint.host_vars)
    run = lab.start_playbook("repair", inventory=inventory, vars={"nodeanchor_network": "10.0.0.0/16"})
    breakpoint.wait()
    node = cluster.node("w3")
    node["metadata"] = {part: node["metadata"][part] for part in ("name", "labels", "annotations")}
    cluster.kubectl("replace", "--force", "--filename=-", stdin=json.dumps(node))
    breakpoint.release()
    result = run.wait()

    assert result.report["status"] == "halted"
    assert "was re-created since the plan was made" in " ".join(result.output.split())
    assert host.read("/etc/default/kubelet") == original
    assert cluster.addresses("w3") == [machine.public_ip]
