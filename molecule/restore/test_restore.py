"""A cluster rebuilt from an etcd snapshot on new servers. The CCM and the Hetzner API are stand-ins."""

import base64

from tests.lab import ccm, faults, promises, workload
from tests.lab.cluster import UNINITIALIZED, is_ready
from tests.lab.commands import in_parallel, wait_until
from tests.lab.machine import Machine
from tests.lab.snapshot import differences, snapshot

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
ETCDCTL = "etcdctl --cacert etcd/ca.crt --cert etcd/peer.crt --key etcd/peer.key"
AUTHORITIES = "ca.* sa.* front-proxy-ca.* etcd/ca.*"


def placed(address):
    return {"private_ip": address, "kubeadm_kubelet_args": {"node-ip": address, "cloud-provider": "external"}}


def restore_on_new_servers(lab, cp1, cp2, cp3):
    cluster = lab.cluster
    cp1.run(f"cd /etc/kubernetes/pki; {ETCDCTL} snapshot save snapshot.db")
    backup = base64.b64decode(cp1.run(f"cd /etc/kubernetes/pki; tar -cz snapshot.db {AUTHORITIES} | base64"))
    for host in (cp1, cp2, cp3):
        host.stop()
    addresses = {cp1: "10.0.0.4", cp2: "10.0.0.5", cp3: "10.0.0.8"}
    for host, address in addresses.items():
        host.change(**placed(address))
    in_parallel(lambda host: host.wipe(server_id=host.machine.server_id + 1000), addresses)
    lab.gateway.run("ip", "neighbour", "flush", "all")

    unpack = "mkdir -p /etc/kubernetes/pki; cd /etc/kubernetes/pki; base64 -d | tar -xz"
    cp1.run(unpack, stdin=base64.b64encode(backup).decode())
    peer = "https://10.0.0.4:2380"
    cp1.run(
        "rm -rf /var/lib/etcd; etcdutl snapshot restore /etc/kubernetes/pki/snapshot.db --data-dir=/var/lib/etcd "
        f"--name=cp1 --initial-advertise-peer-urls={peer} --initial-cluster=cp1={peer}"
    )
    cluster.init(cp1, balanced=True, flags="--ignore-preflight-errors=DirAvailable--var-lib-etcd")
    cluster.kubectl("delete", "node", "cp2", "cp3")
    cluster.kubectl("delete", "pods", "--all-namespaces", "--force", "--field-selector=spec.nodeName!=cp1")
    cluster.join(cp2, cp3)
    cluster.wait_until_ready(cp1, cp2, cp3)


def test_one_repair_mends_a_restored_cluster(lab):
    cluster = lab.cluster
    machines = [Machine(f"cp{n}", 4 + n, role="control-plane", **placed(f"10.0.0.{4 + n}")) for n in (1, 2, 3)]
    hosts = lab.start(*machines)
    cp1 = hosts[0]
    ccm.deploy(cluster)
    ccm.wait_until_initialized(cluster)
    cluster.kubectl("label", "node", "cp1", "rack=a")
    cluster.kubectl("taint", "node", "cp1", "dedicated=etcd:NoSchedule")
    # Left in the snapshot, it would delete cp1's Node in the moment that the new kubelet reports NotReady.
    ccm.remove(cluster)

    restore_on_new_servers(lab, *hosts)
    workload.deploy(cluster)
    ccm.deploy(cluster)
    ccm.wait_until_initialized(cluster)
    old = cluster.node("cp1")
    assert cluster.addresses("cp1") == cluster.addresses("cp2") == ["10.0.0.5"]
    assert old["spec"]["providerID"] == "hcloud://1005" != cp1.machine.provider_id

    options = {"inventory": lab.hcloud_inventory(), "vars": {"nodeanchor_allow": "reregister"}}
    before = snapshot(lab)
    with workload.Probe(cluster) as probe:
        result = lab.playbook("repair", flags=["--diff"], **options)
    assert result.status == 0
    assert probe.successes > 0
    assert probe.failures == []
    assert differences(before, snapshot(lab), "container") == {}

    for host in hosts:
        node = cluster.node(host.name)
        assert is_ready(node)
        assert cluster.addresses(host.name) == [host.machine.private_ip]
        assert node["spec"]["providerID"] == host.machine.provider_id
        assert CONTROL_PLANE in node["metadata"]["labels"]
        assert CONTROL_PLANE in cluster.taints(host.name)
        assert UNINITIALIZED not in cluster.taints(host.name)
    new = cluster.node("cp1")
    assert new["metadata"]["labels"]["rack"] == "a"
    assert "dedicated" in cluster.taints("cp1")
    assert new["spec"]["podCIDR"] == old["spec"]["podCIDR"]
    wait_until(lambda: set(faults.host_network_ips(cluster, "cp1").values()) == {"10.0.0.4"}, "cp1's pods follow", 180)

    spec = {**workload.POD_SPEC, "nodeName": "cp1"}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "new"}, "spec": spec})
    wait_until(lambda: "serving" in cluster.kubectl("logs", "new"), "a new pod runs on cp1")
    assert promises.audit(lab, inventory=lab.hcloud_inventory()).report["findings"] == []
