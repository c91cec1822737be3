import hashlib
import json

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.observe import (
    find_ccms,
    observe_cluster,
    parse_node,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import Node, NodeAddress, NodePassword
from tests.unit.cluster_view.objects import (
    CA_DER,
    TOKEN,
    config_map,
    container,
    control_plane,
    from_config_map,
    hetzner_cluster,
    literal,
    node,
    secret,
    static_pod,
    workload,
)
from tests.unit.cluster_view.stand_in import KubeStandIn


def observe(*objects, failing=None):
    return observe_cluster(KubeStandIn(objects, failing))


def test_a_node_keeps_its_identity_and_nothing_else():
    raw = node(
        "w1",
        "2001:DB8:0:0::11",
        provider_id="hcloud://7",
        labels={"node-role.kubernetes.io/worker": "", "team": "a"},
        annotations={"k3s.io/internal-ip": "10.0.0.11", "k3s.io/node-env": json.dumps({"K3S_TOKEN": TOKEN})},
    )
    raw["spec"] |= {"podCIDR": "10.244.1.0/24", "taints": [{"key": "dedicated", "effect": "NoSchedule"}]}
    raw["status"]["nodeInfo"]["systemUUID"] = "AB-CD"

    assert parse_node(raw) == Node(
        name="w1",
        uid="uid-w1",
        addresses=(NodeAddress("InternalIP", "2001:db8::11"), NodeAddress("Hostname", "w1")),
        provider_id="hcloud://7",
        pod_cidrs=("10.244.1.0/24",),
        taints=("dedicated",),
        labels={"kubernetes.io/hostname": "w1", "node-role.kubernetes.io/worker": ""},
        annotations={"k3s.io/internal-ip": "10.0.0.11"},
        system_uuid="ab-cd",
        boot_id="boot-w1",
        kubelet_version="v1.34.1",
        created="2026-01-05T10:00:00Z",
    )


def test_a_node_that_no_kubelet_has_reported_on_is_not_ready():
    assert parse_node({"metadata": {"name": "w1"}, "spec": None, "status": {}}) == Node("w1", ready=False)
    assert not parse_node(node("w1", "10.0.0.11", ready="Unknown")).ready


def test_a_readable_cluster_leaves_nothing_unchecked():
    view = observe(*hetzner_cluster())

    assert [found.name for found in view.nodes] == ["cp1", "w1"]
    assert [ccm.env for ccm in view.ccms] == [{"HCLOUD_TOKEN": None, "HCLOUD_NETWORK": "4001"}]
    assert view.ca_fingerprints == (hashlib.sha256(CA_DER).hexdigest(),)
    assert (view.cluster_cidrs, view.api_endpoints, view.unchecked) == (("10.244.0.0/16",), ("10.0.0.2",), ())


def test_only_the_pages_of_nodes_grow_with_the_fleet():
    small = KubeStandIn(hetzner_cluster())
    large = KubeStandIn([*hetzner_cluster(), *(node(f"n{i}", "10.1.0.1") for i in range(1200))])

    observe_cluster(small)

    assert len(observe_cluster(large).nodes) == 1202
    assert len(large.requests) == len(small.requests) + 2


def test_without_the_nodes_there_is_no_view():
    with pytest.raises(ApiError):
        observe(*hetzner_cluster(), failing={"/nodes": 403})


@pytest.mark.parametrize("status", [403, 500])
@pytest.mark.parametrize(
    ("ending", "gap"),
    [
        ("/deployments", "the Deployments"),
        ("/daemonsets", "the CNI's settings"),
        ("/secrets/hcloud", "HCLOUD_NETWORK of Deployment kube-system/hccm"),
        ("/kube-root-ca.crt", "the cluster's CA"),
        ("/kubeadm-config", "the cluster's pod CIDR"),
        ("/endpointslices/kubernetes", "the API servers' addresses"),
    ],
)
def test_any_other_failure_is_one_gap(ending, gap, status):
    view = observe(*hetzner_cluster(), failing={ending: status})

    assert len(view.nodes) == 2
    assert len(view.unchecked) == 1
    assert view.unchecked[0].startswith(f"Could not read {gap}")


def test_unreadable_workloads_are_not_an_absent_ccm():
    assert observe(*control_plane()).ccms == ()
    assert observe(*control_plane(), failing={"/daemonsets": 403}).ccms is None
    assert find_ccms(KubeStandIn(control_plane())) == ()
    with pytest.raises(ApiError, match="may not list deployments"):
        find_ccms(KubeStandIn(hetzner_cluster(), {"/deployments": 403}))


def test_a_user_confined_to_kube_system_still_finds_the_ccm_there():
    view = observe(*hetzner_cluster(), failing={"/v1/deployments": 403})

    assert ([ccm.name for ccm in view.ccms], view.unchecked) == (["hccm"], ())


def test_a_server_that_stops_answering_is_not_waited_for_again():
    kube = KubeStandIn(hetzner_cluster(), {"/deployments": None})

    view = observe_cluster(kube)

    assert [path for path, _ in kube.requests] == ["/api/v1/nodes", "/apis/apps/v1/deployments"]
    assert view.ccms is None


def k3s_node(*args):
    return node("s1", "10.0.0.2", version="v1.34.1+k3s1", annotations={"k3s.io/node-args": json.dumps(args)})


def manager(*args):
    return static_pod("kube-controller-manager", "cp1", container("r.example/kube-controller-manager:v1", *args))


@pytest.mark.parametrize(
    ("holder", "cidrs"),
    [
        (manager("--cluster-cidr=10.1.0.0/16,fd00:0::/56"), ("10.1.0.0/16", "fd00::/56")),
        (config_map("kubeadm-config", {"ClusterConfiguration": 'n:\n  podSubnet: "10.2.0.0/16"\n'}), ("10.2.0.0/16",)),
        (config_map("kube-proxy", {"config.conf": "clusterCIDR: 10.3.0.0/16\nmode: ipvs"}), ("10.3.0.0/16",)),
        (config_map("kube-proxy", {"config.conf": 'clusterCIDR: ""\nmode: ipvs'}), ()),
        (workload("DaemonSet", "p", container("r", "kube-proxy", "--cluster-cidr", "10.4.0.0/16")), ("10.4.0.0/16",)),
        (k3s_node("server", "--cluster-cidr", "10.5.0.0/16"), ("10.5.0.0/16",)),
        (k3s_node("server", "--token", "********"), ("10.42.0.0/16",)),
        (k3s_node("agent"), ()),
        (workload("Deployment", "c", container("x/cloud-controller-manager", "--cluster-cidr=10.6.0.0/16")), ()),
    ],
)
def test_the_pod_cidr_is_read_wherever_the_control_plane_keeps_it(holder, cidrs):
    assert observe(holder).cluster_cidrs == cidrs


def test_what_the_controller_manager_runs_with_beats_what_kubeadm_was_told():
    assert observe(*control_plane(), manager("--cluster-cidr=10.1.0.0/16")).cluster_cidrs == ("10.1.0.0/16",)


def test_node_passwords_are_listed_as_metadata_and_only_on_k3s_or_rke2():
    secrets = [secret("w2.example.node-password.k3s", {"hash": TOKEN}), secret("other", {"a": TOKEN})]
    k3s, kubeadm = KubeStandIn([k3s_node("server"), *secrets]), KubeStandIn([node("w1", "10.0.0.1"), *secrets])

    name = "w2.example.node-password.k3s"
    assert observe_cluster(k3s).node_passwords == (NodePassword("w2.example", name, f"uid-{name}"),)
    assert [headers for path, headers in k3s.requests if "secrets" in path] == [
        {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
    ]
    assert observe_cluster(kubeadm).node_passwords == ()
    assert not [path for path, _ in kubeadm.requests if "secrets" in path]


def cni_settings(*objects):
    return [(found.cni, found.setting, found.value, found.source) for found in observe(*objects).cni_settings]


def test_flannel_settings_come_from_its_flags_and_its_mounted_config():
    flannel = container(
        "r.example/flannel:v0.27.0",
        *("--iface=ens10", "--iface", "enp7s0", "--iface=$(POD_IP)"),
        env=[{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        volumeMounts=[{"name": "cfg"}],
    )
    volumes = [{"name": "cfg", "configMap": {"name": "cfg"}}]

    assert cni_settings(
        workload("DaemonSet", "f", flannel, namespace="net", volumes=volumes),
        config_map("cfg", {"net-conf.json": '{"Backend": {"Type": "vxlan", "MTU": 1500}}'}, "net"),
    ) == [
        ("flannel", "iface", "ens10", "DaemonSet net/f"),
        ("flannel", "iface", "enp7s0", "DaemonSet net/f"),
        ("flannel", "encapsulation", "vxlan", "ConfigMap net/cfg"),
        ("flannel", "mtu", "1500", "ConfigMap net/cfg"),
    ]


def test_canal_is_judged_as_flannel():
    policy = container(
        "r.example/calico",
        name="calico-node",
        env=[literal("CALICO_NETWORKING_BACKEND", "none"), literal("FELIX_IPINIPMTU", "1450")],
    )
    flannel = container(
        "r.example/hardened-flannel",
        command=["/opt/bin/flanneld"],
        env=[from_config_map("FLANNELD_IFACE", "canal_iface", "canal-config")],
    )

    assert cni_settings(
        workload("DaemonSet", "canal", policy, flannel), config_map("canal-config", {"canal_iface": "enp35s0.4000"})
    ) == [("flannel", "iface", "enp35s0.4000", "ConfigMap kube-system/canal-config")]


@pytest.mark.parametrize(("mtu", "reported"), [("0", []), ("1480", [("mtu", "1480")])])
def test_calico_settings(mtu, reported):
    env = [
        literal("IP_AUTODETECTION_METHOD", "interface=eth.*"),
        literal("CALICO_IPV4POOL_IPIP", "Always"),
        literal("CALICO_IPV4POOL_VXLAN", "Never"),
        from_config_map("FELIX_IPINIPMTU", "veth_mtu", "calico-config"),
    ]
    calico = workload("DaemonSet", "calico-node", container("r.example/calico/node", name="calico-node", env=env))

    settings = cni_settings(calico, config_map("calico-config", {"veth_mtu": mtu}))

    assert [row[1:3] for row in settings] == [
        ("autodetection", "interface=eth.*"),
        ("encapsulation", "ipip"),
        *reported,
    ]


@pytest.mark.parametrize("failing", [None, {"/daemonsets": 403}])
def test_cilium_settings_and_addresses(failing):
    addresses = [{"type": "InternalIP", "ip": "10.0.0.5"}, {"type": "CiliumInternalIP", "ip": "10.244.0.9"}]
    view = observe(
        workload("DaemonSet", "cilium", container("r.example/cilium", command=["cilium-agent"])),
        config_map("cilium-config", {"devices": "eth0 enp+", "mtu": "1500", "routing-mode": "native"}),
        {"kind": "CiliumNode", "metadata": {"name": "w1"}, "spec": {"addresses": addresses}},
        failing=failing,
    )

    assert [(found.setting, found.value) for found in view.cni_settings] == [
        ("devices", "eth0"),
        ("devices", "enp+"),
        ("mtu", "1500"),
        ("encapsulation", "none"),
    ]
    assert view.cilium_addresses == {"w1": ("10.0.0.5",)}
