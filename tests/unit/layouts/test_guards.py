import pytest

from tests.lab import layouts
from tests.unit.layouts.fake_host import PRIVATE, PUBLIC

DEFAULTS = "/etc/default/kubelet"
API_SERVER = f"""apiVersion: v1
kind: Pod
spec:
  containers:
  - command:
    - kube-apiserver
    - --advertise-address={PRIVATE}
"""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"node_ip": "10.0.0.99"}, "not on any link.*10.0.0.11 on ens10"),
        ({"node_ip": "10.0.0.11/32"}, "Leave out the prefix length"),
        ({"node_ip": f"{PRIVATE},{PUBLIC}"}, "one of each family"),
        ({"node_ip": "0.0.0.0"}, "not a host's IP address"),
        ({"node_ip": "127.0.0.1"}, "loopback"),
        ({"node_name": "a_b"}, "cannot be a Node's"),
        ({"node_name": "w1\nExecStart=/bin/true"}, "cannot be a Node's"),
        ({"provider_id": 'x" --v=$HOME'}, "may hold up to 512"),
        ({"cloud_provider": "hcloud"}, "no other provider"),
        ({"external_ip": PUBLIC}, "A kubeadm node has no setting for external_ip"),
        ({"node_name": "w2", "restart": "never"}, "registered as w1. Renaming it needs rename_node"),
    ],
)
def test_bad_values_are_refused(worker, refused, settings, message):
    assert refused(message, **settings).endswith((".", "-"))


def test_a_renamed_host_is_restarted_only_with_its_name_pinned(worker, refused):
    worker.start().put({"/proc/sys/kernel/hostname": "w1.example.test\n"})
    refused("would start as w1.example.test", node_ip=PRIVATE)
    refused("would start as w1.example.test", restart="always")
    assert worker.apply(node_ip=PRIVATE, restart="never")["changed"]
    assert worker.apply(node_name="w1")["restarted"]
    refused("registered as w1", node_name="")
    assert worker.apply(node_name="w2", allow=["rename_node"])["running"]["node_name"] == "w2"


def test_a_kubelet_with_no_client_certificate_keeps_the_name_that_it_runs_under(worker, refused):
    worker.start().path("/var/lib/kubelet/pki/kubelet-client-current.pem").unlink()
    refused("registered as w1", node_name="w2")


def test_unreadable_credentials_stop_the_module(worker, refused):
    pem = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
    worker.put({"/var/lib/kubelet/pki/kubelet-client-current.pem": pem})
    assert "damaged" in refused("certificate", node_name="w2")


@pytest.mark.parametrize("arguments", ["--node-ip=10.0.0.99", f"--node-ip={PRIVATE},{PUBLIC}", "--config=/gone"])
def test_no_restart_into_a_predicted_failure(worker, refused, arguments):
    worker.start().put({DEFAULTS: f"KUBELET_EXTRA_ARGS={arguments}\n"})
    assert "it would fail" in refused("Refusing to restart kubelet.service", node_name="w1")


def test_a_control_planes_kubelet_may_only_join_its_manifests_or_stay(worker, refused):
    worker.put({"/etc/kubernetes/manifests/kube-apiserver.yaml": API_SERVER}).links["ens11"] = ["10.1.0.11"]
    refused("needs readdress", node_ip="10.1.0.11")
    assert worker.apply(node_ip=PUBLIC)["changed"]
    assert worker.apply(node_ip=PRIVATE)["changed"]
    refused("needs readdress", node_ip=PUBLIC)
    refused("needs readdress", node_ip="")
    assert worker.apply(node_ip="10.1.0.11", allow=["readdress"])["changed"]


def test_a_restart_follows_the_process_so_that_an_interrupted_run_is_finished(worker):
    assert not worker.start().apply(node_ip=PRIVATE, restart="never")["restarted"]
    assert worker.apply(node_ip=PRIVATE)["diff"] == "restart kubelet.service\n"
    assert not worker.apply()["changed"]
    assert (worker.apply(restart="always")["restarted"], worker.restarts) == (True, 2)


def test_a_stopped_service_is_started_only_when_told(worker):
    assert not worker.apply(node_ip=PRIVATE)["restarted"]
    assert worker.apply(restart="always")["running"]["node_ip"] == PRIVATE


def test_systemd_reloads_only_if_it_needs_to(worker):
    worker.start().apply(node_ip=PRIVATE)
    assert worker.reloads == 0
    worker.services["kubelet.service"]["NeedDaemonReload"] = "yes"
    worker.apply(node_ip=PUBLIC, restart="never")
    assert worker.reloads == 1


def test_an_assumed_address_satisfies_check_mode_but_no_real_restart(worker):
    worker.start().links["ens10"] = []
    settings = {"node_ip": PRIVATE, "assume_addresses": [PRIVATE]}
    assert worker.apply(check=True, **settings)["restarted"]
    with pytest.raises(Exception, match="not on any link"):
        worker.apply(**settings)


def test_there_must_be_one_service(host, refused):
    refused("name the installer", node_ip=PRIVATE)
    refused("no k3s service to start", installer="k3s", restart="always")
    host.put({**layouts.kubeadm(), **layouts.rancher("k3s", "agent", "")})
    refused("could each be this node's service", node_ip=PRIVATE)
    assert host.start("k3s-agent.service").apply(node_ip=PRIVATE)["layout"] == "k3s"
