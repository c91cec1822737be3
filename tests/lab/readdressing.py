"""What the stories about a control plane's new address share: the operator's own touches, and how each must end."""

import json
import re
from collections.abc import Sequence
from typing import Any

from tests.lab import workload
from tests.lab.breakpoints import Breakpoint
from tests.lab.cluster import is_ready
from tests.lab.commands import wait_until
from tests.lab.host import Host
from tests.lab.kubeadm import API
from tests.lab.lab import Lab
from tests.lab.machine import PRIVATE_NETWORK, Machine

ALLOWED = {"nodeanchor_allow": "readdress", "nodeanchor_network": PRIVATE_NETWORK}
PKI = "/etc/kubernetes/pki"
JOURNAL = "/var/lib/nodeanchor/pending.json"
# 10.0.0.50 begins like an address that the stories replace.
OWN_SANS = {"api.example.test", "10.0.0.50"}
OWN_FLAG = "--event-ttl=47m"
_ETCDCTL = (
    f"etcdctl --cacert={PKI}/etcd/ca.crt --cert={PKI}/etcd/healthcheck-client.crt "
    f"--key={PKI}/etcd/healthcheck-client.key --command-timeout=30s"
)


def control_plane(name: str, number: int, address: str, **fields: Any) -> Machine:
    pinned = {"node-ip": address, "hostname-override": name}
    return Machine(name, number, role="control-plane", kubeadm_kubelet_args=pinned, **fields)


def worker(name: str, number: int) -> Machine:
    return Machine(name, number, kubeadm_kubelet_args={"node-ip": f"10.0.0.{number}", "hostname-override": name})


def customize(host: Host) -> None:
    """Add SANs and a flag by hand, so that kubeadm's ConfigMap knows of neither. The certificate lasts ten years."""
    documents = (
        {"kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": host.machine.advertised_ip}},
        {
            "kind": "ClusterConfiguration",
            "kubernetesVersion": host.run("kubeadm version --output=short"),
            "certificatesDir": "/root/issued",
            "certificateValidityPeriod": "87000h",
            "apiServer": {"certSANs": sorted(sans(host) | OWN_SANS)},
        },
    )
    host.write("/root/sans.yaml", "".join(f"---\n{json.dumps({'apiVersion': API, **each})}\n" for each in documents))
    host.run(f"""
        mkdir /root/issued; cp {PKI}/ca.* /root/issued
        kubeadm init phase certs apiserver --config /root/sans.yaml
        mv /root/issued/apiserver.* {PKI}
        sed 's/^    - kube-apiserver$/&\\n    - {OWN_FLAG}/' /etc/kubernetes/manifests/kube-apiserver.yaml > /root/api
        mv /root/api /etc/kubernetes/manifests/kube-apiserver.yaml
    """)


def start_three_on_public_addresses(lab: Lab) -> list[Host]:
    """With a stored object. The first is the customized one, because its manifest names no other member."""
    numbers = {"cp1": 5, "cp2": 6, "cp3": 7}
    planes = lab.start(
        *(control_plane(name, number, f"203.0.113.{number}", advertise="public") for name, number in numbers.items())
    )
    store_an_object(lab)
    first = planes[0]
    customize(first)
    wait_until(lambda: first.run(f"pgrep --full -- '^kube-apiserver {OWN_FLAG}'"), "the API server has the flag")
    wait_until(lambda: first.run("curl --fail --silent --insecure https://127.0.0.1:6443/readyz"), "it is ready")
    return planes


def store_an_object(lab: Lab) -> None:
    lab.cluster.kubectl("create", "configmap", "precious", "--from-literal=answer=42")


def sans(host: Host, name: str = "apiserver") -> set[str]:
    text = host.run(f"openssl x509 -in {PKI}/{name}.crt -noout -ext subjectAltName")
    return set(re.findall(r"(?:DNS|IP Address):([^,\s]+)", text))


def etcdctl(host: Host, arguments: str) -> str:
    return host.run(f"{_ETCDCTL} {arguments}")


def peer_urls(host: Host) -> dict[str, list[str]]:
    members = json.loads(etcdctl(host, "member list --write-out=json"))["members"]
    return {member["name"]: member["peerURLs"] for member in members}


def kill_at(lab: Lab, stop: Breakpoint) -> bool:
    """Kill a repair there. False if it ended without getting there."""
    run = lab.start_playbook("repair", vars=ALLOWED, inventory=lab.static_inventory(host_vars=stop.host_vars))
    wait_until(lambda: stop.reached or run.process.poll() is not None, "the run has reached its breakpoint")
    run.kill()
    stop.release("abort")
    return stop.reached


def assert_moved(host: Host, old: str, customized: bool = True) -> None:
    new = host.machine.private_ip
    assert host.attempt(f"grep -rlwF {old} /etc/kubernetes /var/lib/kubelet/kubeadm-flags.env").stdout == ""
    assert f"--node-ip={new}" in host.kubelet_arguments
    assert not host.exists(JOURNAL)
    for name, authority in (("apiserver", "ca"), ("etcd/server", "etcd/ca"), ("etcd/peer", "etcd/ca")):
        host.run(f"openssl verify -CAfile {PKI}/{authority}.crt -verify_ip {new} {PKI}/{name}.crt")
        assert (old in sans(host, name)) == (name != "etcd/server" and old == host.machine.public_ip)
    running = host.run("pgrep --list-full --exact kube-apiserver").split()
    assert f"--advertise-address={new}" in running
    if customized:
        assert OWN_FLAG in running
        assert sans(host) >= OWN_SANS
        host.run(f"openssl x509 -in {PKI}/apiserver.crt -noout -checkend {9 * 365 * 86400}")


def assert_healthy(lab: Lab, control_planes: Sequence[Host], pod_on: Host) -> None:
    cluster, members = lab.cluster, [host for host in lab.hosts if host.machine.role]
    cluster.wait_until_ready(*members)
    assert {name: cluster.addresses(name) for name in cluster.nodes()} == {
        host.name: [host.machine.private_ip] for host in members
    }
    assert peer_urls(control_planes[0]) == {
        host.name: [f"https://{host.machine.private_ip}:2380"] for host in control_planes
    }
    etcdctl(control_planes[0], "endpoint health --cluster")
    assert cluster.get("configmap", "precious")["data"] == {"answer": "42"}

    # Through the scheduler, which has to have followed too.
    placement = {"nodeSelector": {"kubernetes.io/hostname": pod_on.name}, "tolerations": [{"operator": "Exists"}]}
    spec = {**workload.POD_SPEC, **placement}
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "newcomer"}, "spec": spec})
    wait_until(lambda: is_ready(cluster.get("pod", "newcomer")), "a new pod runs")
    wait_until(lambda: "serving" in cluster.kubectl("logs", "newcomer"), "its log can be read")
    cluster.kubectl("delete", "pod", "newcomer", "--wait=false", "--force")
