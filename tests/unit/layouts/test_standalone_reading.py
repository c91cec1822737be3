import base64
import json
from dataclasses import asdict

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.certificates import parse_certificates
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity
from tests.lab import layouts
from tests.unit.layouts.fake_host import CA, JOINED, PRIVATE, PUBLIC, certificate

DEFAULTS = "/etc/default/kubelet"
DROP_IN = "/etc/systemd/system/kubelet.service.d/20-own.conf"


@pytest.mark.parametrize(
    ("name", "layout", "identity", "source"),
    [
        ("kubeadm", "kubeadm", Identity(), None),
        ("kubeadm-rpm", "kubeadm", Identity(), None),
        ("kubeone", "kubeone", Identity("w1", PUBLIC), layouts.KUBEADM_FLAGS),
        ("kubeone-worker", "kubeone-worker", Identity("w1", PUBLIC), f"{layouts.LOCAL_UNIT}.d/nodeip.conf"),
        ("kubespray", "kubespray", Identity("w1", PUBLIC), "/etc/kubernetes/kubelet.env"),
        ("kops", "kops", Identity(node_ip=PUBLIC), "/etc/sysconfig/kubelet"),
    ],
)
def test_each_installer_is_recognized(host, name, layout, identity, source):
    view = host.put({**JOINED, **layouts.standalone("w1", PUBLIC)[name]}).start().observe()
    kubelet = view.kubelet
    assert (kubelet.layout, kubelet.running, kubelet.next_start) == (layout, identity, identity)
    assert kubelet.sources.get("node_ip") == source
    assert (kubelet.shadowed, kubelet.start_problem, view.unchecked) == ((), None, ())
    assert (kubelet.lasting_setting is None) == (layout == "kubeadm")


@pytest.mark.parametrize(
    "text",
    [
        "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11",
        "KUBELET_EXTRA_ARGS=--node-ip 10.0.0.11  \r\n",
        "  KUBELET_EXTRA_ARGS = '--node_ip=10.0.0.11'\n",
        "KUBELET_EXTRA_ARGS=\"--node-ip='10.0.0.11'\"\n",
        'KUBELET_EXTRA_ARGS="--node-ip=\\"10.0.0.11\\""\n',
        'KUBELET_EXTRA_ARGS="--v=2 \\\n  --node-ip=10.0.0.11\n  --max-pods 5"\n',
        "# it's Ren\udce9's\n#KUBELET_EXTRA_ARGS=--node-ip=10.9.9.9\nKUBELET_EXTRA_ARGS=--node-ip=10.0.0.11\n",
        "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11 --node-ip=10.0.0.11\n",
    ],
)
def test_spellings_of_one_flag_read_alike(worker, text):
    kubelet = worker.put({DEFAULTS: text}).kubelet
    assert (kubelet.next_start, kubelet.shadowed, kubelet.start_problem) == (Identity(node_ip=PRIVATE), (), None)


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (DROP_IN, '[Service]\nEnvironment="KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11"\n', f"{DEFAULTS} sets"),
        (DEFAULTS, "export KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11\n", "is not a variable's name"),
        (DEFAULTS, "\ufeffKUBELET_EXTRA_ARGS=--node-ip=10.0.0.11\n", "is not a variable's name"),
        (DEFAULTS, "KUBELET_ARGS=--node-ip=10.0.0.11\n", "does not use KUBELET_ARGS"),
        (DEFAULTS, "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11 --node-ip=\n", "a later value"),
        ("/etc/sysconfig/kubelet", "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11\n", "does not read this file"),
        ("/var/lib/kubelet/config.yaml", "nodeIP: 10.0.0.11\n", "has no field nodeIP"),
    ],
)
def test_a_setting_without_effect_is_named_with_its_reason(worker, path, text, reason):
    kubelet = worker.put({path: text}).kubelet
    (shadowed,) = kubelet.shadowed
    assert (kubelet.next_start, shadowed.setting, shadowed.value) == (Identity(), "node_ip", PRIVATE)
    assert shadowed.source == path
    assert reason in shadowed.reason


def test_running_and_next_start_are_told_apart(worker):
    worker.start().put({DEFAULTS: f"KUBELET_EXTRA_ARGS=--node-ip={PRIVATE}\n"})
    assert (worker.kubelet.running, worker.kubelet.next_start) == (Identity(), Identity(node_ip=PRIVATE))


def test_drop_ins_go_by_name_and_etc_hides_the_packaged_one(worker):
    def drop_in(ip):
        return f"[Service]\nEnvironment=KUBELET_CONFIG_ARGS=--node-ip={ip}\n"

    worker.put({f"{layouts.PACKAGED_UNIT}.d/20-own.conf": drop_in("10.0.0.1"), DROP_IN: drop_in("10.0.0.2")})
    worker.put({f"{DROP_IN}.bak": drop_in("10.0.0.3"), DROP_IN.replace("20-", "05-"): drop_in("10.0.0.4")})
    assert worker.kubelet.next_start.node_ip == "10.0.0.2"


@pytest.mark.parametrize(("version", "address"), [(252, None), (254, PRIVATE)])
def test_a_backslash_continues_a_comment_only_in_older_systemd(worker, version, address):
    worker.systemd_version = version
    worker.put({DEFAULTS: f"# note \\\nKUBELET_EXTRA_ARGS=--node-ip={PRIVATE}\n"})
    assert worker.kubelet.next_start.node_ip == address


@pytest.mark.parametrize(
    ("path", "text", "problem"),
    [
        (DEFAULTS, "KUBELET_EXTRA_ARGS=--v=2 # more logs\n", "the word '#'"),
        (DEFAULTS, 'KUBELET_EXTRA_ARGS="--v=2 \\\r\n --max-pods=5"\r\n', "the word '\\r'"),
        (DEFAULTS, "KUBELET_EXTRA_ARGS=--node-ip\n", "has no value"),
        (DEFAULTS, "KUBELET_EXTRA_ARGS=--config=/gone.yaml\n", "needs /gone.yaml"),
        (DROP_IN, "[Service]\nEnvironmentFile=/gone.env\n", "needs /gone.env"),
        (DROP_IN, "[Service]\nExecStart=/usr/bin/kubelet $KUBELET_KUBEADM_ARGS\n", "2 ExecStart= lines"),
    ],
)
def test_a_start_that_would_fail_is_predicted(worker, path, text, problem):
    assert problem in worker.put({path: text}).kubelet.start_problem


@pytest.mark.parametrize("config", ['providerID: "hcloud://7" # ours\r\n', '{"kind":"x","providerID":"hcloud://7"}'])
def test_a_provider_id_in_the_config_file_counts_unless_a_flag_has_one(worker, config):
    assert worker.put({"/var/lib/kubelet/config.yaml": config}).start().kubelet.running.provider_id == "hcloud://7"
    kubelet = worker.put({DEFAULTS: "KUBELET_EXTRA_ARGS=--provider-id=hcloud://8"}).kubelet
    assert (kubelet.next_start.provider_id, kubelet.shadowed[0].value) == ("hcloud://8", "hcloud://7")
    assert worker.put({"/var/lib/kubelet/config.yaml": config.replace("7", "9")}).kubelet.running.provider_id is None


def test_credentials_give_the_name_the_ca_and_the_serving_addresses_and_no_secret(worker):
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    kubeconfig = (
        f"clusters:\n- cluster:\n    certificate-authority-data: {encoded(CA)}\n    server: https://u:s3cret@api:6443\n"
        f"users:\n- user:\n    client-certificate-data: {encoded(certificate('system:node:cp1'))}\n    token: s3cret\n"
    )
    serving = "/var/lib/kubelet/pki/kubelet-server-current.pem"
    worker.put({"/etc/kubernetes/kubelet.conf": kubeconfig, serving: certificate("x", "name", PRIVATE)})
    view = worker.put({"/var/lib/kubelet/config.yaml": "serverTLSBootstrap: true\n"}).observe()
    kubelet = view.kubelet
    assert (kubelet.registered_name, kubelet.api_server) == ("cp1", "https://api:6443")
    assert (kubelet.serving_certificate, kubelet.serving_ips) == (serving, (PRIVATE,))
    assert kubelet.ca_fingerprints == (parse_certificates(CA)[0].fingerprint,)
    assert "s3cret" not in json.dumps(asdict(view))


def test_what_needs_root_is_unchecked_and_the_rest_is_read(worker):
    worker.start().forbidden = {DEFAULTS, "/etc/kubernetes/kubelet.conf"}
    view = worker.observe()
    assert (view.kubelet.next_start, view.kubelet.registered_name, view.kubelet.running) == (None, None, Identity())
    assert [DEFAULTS in view.unchecked[0], "kubelet.conf needs root" in view.unchecked[1]] == [True, True]


def test_a_huge_file_is_unchecked_and_not_written(worker, refused):
    view = worker.start().put({DEFAULTS: "#" * 300_000}).observe()
    assert (view.kubelet.next_start, view.kubelet.running) == (None, Identity())
    assert "larger than 256 KiB" in view.unchecked[0]
    refused("larger than 256 KiB", node_ip=PRIVATE)


def test_a_kubelet_that_has_not_joined_does_not_count_as_running(host):
    kubelet = host.put(layouts.kubeadm()).start().kubelet
    assert (kubelet.active, kubelet.running) == (False, None)


def test_a_host_without_a_kubelet_has_none_unless_an_installer_is_named(host):
    assert host.kubelet is None
    for installer in ("kubeadm", "k3s", "rke2"):
        kubelet = host.observe(installer).kubelet
        assert (kubelet.layout, kubelet.installed, kubelet.next_start) == (installer, False, Identity())
        assert kubelet.start_problem is None


def test_the_hetzner_server_id_is_the_dmi_serial(host):
    host.put({"/sys/class/dmi/id/product_serial": "1011\n", "/sys/class/dmi/id/sys_vendor": "Other\n"})
    assert host.observe().machine.hetzner_server_id is None
    assert host.put({"/sys/class/dmi/id/sys_vendor": "Hetzner\n"}).observe().machine.hetzner_server_id == 1011


def process(name, *argv, namespaces="70"):
    return {
        "/proc/70/status": f"Name:\t{name}\nNSpid:\t{namespaces}\n",
        "/proc/70/cmdline": "".join(f"{word}\0" for word in argv),
        "/proc/70/stat": f"70 ({name}) {'0 ' * 19}{10**12}",
    }


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ("k0s", process("kubelet", "/var/lib/k0s/bin/kubelet", f"--node-ip={PRIVATE}")),
        ("unknown", process("kubelet", "/opt/kubelet", "--node-ip", PRIVATE)),
        (
            "microk8s",
            {
                **process(
                    "kubelite", "/snap/microk8s/7/kubelite", "--kubelet-args-file=/var/snap/microk8s/7/args/kubelet"
                ),
                "/var/snap/microk8s/7/args/kubelet": f'--cert-dir=${{SNAP_DATA}}/certs\n--node-ip="{PRIVATE}"\n',
            },
        ),
        (
            "unknown",
            {
                **process("kubelet", "kubelet", f"--node-ip={PRIVATE}"),
                layouts.LOCAL_UNIT: "[Service]\nExecStart=/bin/sh -c 'exec kubelet --node-ip=$(cat /ip)'\n",
            },
        ),
    ],
)
def test_other_layouts_are_read_from_the_process_and_never_written(host, refused, layout, files):
    kubelet = host.put(files).kubelet
    assert (kubelet.layout, kubelet.running, kubelet.next_start) == (layout, Identity(node_ip=PRIVATE), None)
    assert refused("only read, never written", node_ip=PUBLIC) == kubelet.write_refusal


def test_a_kubelet_in_a_container_is_not_the_hosts(host):
    assert host.put(process("kubelet", "kubelet", namespaces="70\t1")).kubelet is None
