import json
import random

import pytest
import yaml

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import HostNetwork
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.interface import Wanted, choose_interface
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import Declared
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._prepare import boot_script
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._prepare.user_data import render_user_data
from tests.unit.provisioning.fakes import FakeSystem, ip_entry, link

NETWORK = ("10.0.0.0/16",)
PUBLIC = link("eth0", "203.0.113.11/32 dynamic", "2001:db8::1/64")
PRIVATE = link("ens10", "10.0.0.11/32 dynamic")
INSTANCE = {
    "ds": {"meta_data": {"local-hostname": "W1.example.com"}},
    "v1": {"cloud_name": "hetzner", "instance_id": "7"},
}
DROP_INS = "/etc/systemd/system/kubelet.service.d"


@pytest.fixture
def system(tmp_path):
    files = {"/etc/hosts": "127.0.0.1 localhost", "/run/cloud-init/instance-data.json": json.dumps(INSTANCE)}
    return FakeSystem(tmp_path, files)


def boot(system, declared, *links):
    """Run the rendered script in the directory, with its commands answered by the fake."""
    system.set_links(*links)
    (file,) = yaml.safe_load(render_user_data(declared, wait=0))["write_files"]
    program, call = file["content"].rstrip().rsplit("\n", 1)
    scope = {}
    exec(program, scope)
    scope.update(ROOT=system.root, run=system.run)
    exec(call, scope)


def test_it_is_small_and_uses_one_key_of_the_operators():
    text = render_user_data(Declared(network_cidrs=NETWORK, installer="k3s"), 300)
    assert text.startswith("#cloud-config\n")
    assert len(text.encode()) < 6 * 1024
    assert set(yaml.safe_load(text)) == {"merge_how", "write_files"}


def test_kubeadm(system):
    declared = Declared(("2001:db8::/32", *NETWORK), installer="kubeadm", cloud_provider="external")
    boot(system, declared, PUBLIC, PRIVATE)
    assert system.glob(f"{DROP_INS}/*") == [f"{DROP_INS}/20-nodeanchor.conf"]
    assert system.read(f"{DROP_INS}/20-nodeanchor.conf").endswith(
        ' --hostname-override=w1.example.com --node-ip=2001:db8::1,10.0.0.11 --cloud-provider=external --provider-id=hcloud://7"\n'
    )
    assert system.read("/etc/hosts") == "127.0.0.1 localhost\n127.0.1.1 w1.example.com\n"
    assert "hostname w1.example.com" in system.commands


@pytest.mark.parametrize(("installer", "extra"), [("k3s", {"flannel-iface": "ens10"}), ("rke2", {})])
def test_k3s_and_rke2(system, installer, extra):
    declared = Declared(node_ips=("10.0.0.11",), node_name="123", external_ips=("203.0.113.11",), installer=installer)
    boot(system, declared, PUBLIC, PRIVATE)
    assert yaml.safe_load(system.read(f"/etc/rancher/{installer}/config.yaml.d/90-nodeanchor.yaml")) == {
        "node-name": "123",
        "node-ip": "10.0.0.11",
        "node-external-ip": "203.0.113.11",
        "advertise-address": "10.0.0.11",
        **extra,
    }


@pytest.mark.parametrize("links", [[PUBLIC], [PRIVATE, link("ens11", "10.0.1.11/32")]])
def test_without_one_fitting_address_the_kubelet_may_not_start(system, links):
    with pytest.raises(SystemExit, match="one address must lie in"):
        boot(system, Declared(NETWORK, installer="kubeadm"), *links)
    assert system.glob(f"{DROP_INS}/*") == [f"{DROP_INS}/00-nodeanchor-gate.conf"]
    assert system.read("/etc/nodeanchor/identity.env") is None


def test_a_joined_node_is_left_alone(system):
    system.put({"/var/lib/rancher/rke2/agent/client-kubelet.crt": ""})
    boot(system, Declared(NETWORK, installer="rke2"), PRIVATE)
    assert (system.commands, system.glob("/etc/*")) == ([], ["/etc/hosts"])


def test_the_script_chooses_as_prepare_does():
    chance = random.Random(1)
    for _ in range(500):
        numbers = iter(chance.sample(range(2, 250), 6))
        forms = ["/32", "/32 dynamic", "/24", "/24 secondary"]
        links = [
            link(
                f"eth{index}",
                *(
                    f"10.{chance.randrange(2)}.0.{next(numbers)}{chance.choice(forms)}"
                    for _ in range(chance.randrange(4))
                ),
                up=chance.random() < 0.9,
            )
            for index in range(2)
        ]
        found = [ip for ip, _ in boot_script.fitting([ip_entry(each) for each in links], list(NETWORK))]
        choice = choose_interface(HostNetwork(tuple(links)), Wanted(cidrs=NETWORK))
        assert tuple(found if len(found) == 1 else ()) == choice.addresses


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        (Declared(NETWORK), "nodeanchor_installer"),
        (Declared(network_name="cluster", installer="k3s"), "CIDR"),
        (Declared(NETWORK, installer="kubeadm", external_ips=("203.0.113.11",)), "repair"),
    ],
)
def test_what_a_new_server_cannot_work_out_is_refused(declared, cause):
    with pytest.raises(IdentityError, match=cause):
        render_user_data(declared, 300)
