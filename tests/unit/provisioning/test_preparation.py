from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment, Server
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    ControlPlane,
    DefaultRoute,
    Hostname,
    HostNetwork,
    HostView,
    Identity,
    Kubelet,
    Machine,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import Declared
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._prepare.preparation import prepare
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._prepare.wishes import Wishes, parse_wait
from tests.unit.provisioning.fakes import MAC, PUBLIC_MAC, link

PUBLIC = link("eth0", "203.0.113.11/32 dynamic", "2001:db8::1/64", mac=PUBLIC_MAC)
PRIVATE = link("ens10", "10.0.0.11/32 dynamic", mac=MAC, mtu=1450)
IDLE = link("ens10", mac=MAC, up=False)
CLUSTER = Attachment(42, "cluster", "10.0.0.11", MAC)
SERVER = Server(7, "W1.example.com", attachments=(CLUSTER,))
TWO_NETWORKS = replace(SERVER, attachments=(Attachment(43, "backup", "10.1.0.11"), CLUSTER))
NETWORK = ("10.0.0.0/16",)
FRESH = Kubelet("kubeadm", next_start=Identity())
JOINED = replace(FRESH, registered_name="old", active=True)


class FakeHost:
    check_mode = False

    def __init__(self, kubelet=FRESH, links=(PUBLIC, PRIVATE), boot_problem=None, **view):
        self.view = HostView(kubelet=kubelet, hostname=Hostname("old"), **view)
        self.links, self.boot_problem = links, boot_problem
        self.changes, self.waited, self.warnings = {}, 0, []

    def observe(self):
        return replace(self.view, network=HostNetwork(self.links, (DefaultRoute("eth0", "203.0.113.11"),)))

    def read(self, module, **options):
        if module == "private_interface_info":
            self.waited += options["timeout"]
            raise IdentityError("Not found.")
        return {"problem": self.boot_problem}

    def change(self, module, **options):
        if module == "_private_link":
            self.links = (PUBLIC, PRIVATE)
        given = {name: value for name, value in options.items() if value is not None}
        self.changes[options.get("state", module)] = given

    def warn(self, text):
        self.warnings.append(text)


def run(host, server=SERVER, scope="all", name="w1", **declared):
    return prepare(host, Wishes(name, Declared(**declared), server), scope)


def test_the_cloud_record_is_enough():
    host = FakeHost()
    prepared = run(host, cloud_provider="external")
    assert list(host.changes) == ["kubelet_identity", "stable_hostname"]
    assert host.changes["kubelet_identity"] == {
        "node_name": "w1.example.com",
        "node_ip": "10.0.0.11",
        "cloud_provider": "external",
        "provider_id": "hcloud://7",
        "restart": "never",
    }
    assert prepared.interface == {"name": "ens10", "mac": MAC, "address": "10.0.0.11", "mtu": 1450}


@pytest.mark.parametrize(
    ("server", "declared", "node_ip"),
    [
        (None, {"network_cidrs": NETWORK}, "10.0.0.11"),
        (TWO_NETWORKS, {"network_name": "42"}, "10.0.0.11"),
        (TWO_NETWORKS, {"network_cidrs": ("2001:db8::/32", *NETWORK)}, "2001:db8::1,10.0.0.11"),
        (SERVER, {"node_ips": ("203.0.113.11",)}, "203.0.113.11"),
    ],
)
def test_addresses(server, declared, node_ip):
    host = FakeHost()
    run(host, server, "node_ip", **declared)
    assert host.changes == {"kubelet_identity": {"node_ip": node_ip, "restart": "never"}}


def test_the_hostname_scope_needs_no_network():
    host = FakeHost(links=(PUBLIC,))
    run(host, None, "hostname")
    assert host.changes == {
        "kubelet_identity": {"node_name": "w1", "restart": "never"},
        "stable_hostname": {"name": "w1"},
    }


def test_k3s_gets_its_flannel_link_and_keeps_its_api_private():
    host = FakeHost(Kubelet("k3s", installed=False, next_start=Identity(flannel_iface="enp7s0")))
    run(host, external_ips=("203.0.113.11",))
    wanted = {"flannel_iface": "ens10", "external_ip": "203.0.113.11", "advertise_address": "10.0.0.11"}
    assert wanted.items() <= host.changes["kubelet_identity"].items()


def test_a_host_with_no_kubelet_is_left_alone():
    host = FakeHost(None, (PUBLIC, IDLE), boot_problem="cloud-init failed")
    assert run(host, allow=("configure_interface",)).message.startswith("Left alone")
    host.boot_problem = None
    with pytest.raises(IdentityError, match="nodeanchor_installer"):
        run(host, scope="private_interface", allow=("configure_interface",))
    assert host.changes == {}


def test_an_idle_link_is_configured_after_a_short_wait():
    host = FakeHost(links=(PUBLIC, IDLE))
    run(host, allow=("configure_interface",))
    assert list(host.changes) == ["configured", "confirmed", "kubelet_identity", "stable_hostname"]
    assert host.waited == 15


REFUSED = {
    "Waited 300 s": (FakeHost(links=(PUBLIC,)), {"allow": ("configure_interface",)}),
    "nodeanchor_allow=configure_interface": (FakeHost(links=(PUBLIC, IDLE)), {}),
    "hc-utils manages it": (
        FakeHost(links=(PUBLIC, replace(IDLE, managers=("hc-utils",)))),
        {"allow": ("configure_interface",)},
    ),
    "ens10 has none and may be the private link": (FakeHost(links=(PUBLIC, IDLE)), {"server": None}),
    "several addresses fit": (FakeHost(), {"server": None}),
    "several networks": (FakeHost(), {"server": TWO_NETWORKS}),
    "not attached to the network 'other'": (FakeHost(), {"network_name": "other"}),
    "Give its CIDR": (FakeHost(), {"server": None, "network_name": "cluster"}),
    "lies outside": (FakeHost(), {"network_cidrs": NETWORK, "node_ips": ("203.0.113.11",)}),
    "203.0.113.11 is an address": (FakeHost(), {"server": None, "name": "203.0.113.11"}),
    "Set nodeanchor_node_name": (FakeHost(), {"server": None, "name": "worker_1"}),
    "--become": (FakeHost(root=False), {}),
    "localhost is an address": (FakeHost(), {"server": None, "name": "localhost"}),
    "flush-cache": (FakeHost(machine=Machine(hetzner_server_id=8)), {}),
    "cloud-init failed": (FakeHost(boot_problem="cloud-init failed"), {}),
    "k0s cannot be written": (FakeHost(Kubelet("k0s", write_refusal="k0s cannot be written.")), {}),
    "its name is old, not new": (FakeHost(JOINED), {"node_name": "new"}),
    "its address is 203.0.113.11, not 10.0.0.11": (FakeHost(JOINED), {"network_cidrs": NETWORK}),
    "no external cloud provider": (FakeHost(JOINED), {"cloud_provider": "external"}),
    "never moves a joined node": (FakeHost(control_plane=ControlPlane()), {"network_cidrs": NETWORK}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_and_changes_nothing(cause):
    host, options = REFUSED[cause]
    with pytest.raises(IdentityError, match=cause):
        run(host, **options)
    assert host.changes == {}
    assert host.waited <= 300


def test_a_joined_node_keeps_its_name_and_address():
    host = FakeHost(JOINED, boot_problem="cloud-init failed")
    assert run(host).joined
    assert host.changes == {"kubelet_identity": {"node_name": "old", "restart": "never"}, "stable_hostname": {}}
    assert "audit" in host.warnings[0]


def test_a_role_leaves_a_joined_node_to_the_repair():
    host = FakeHost(JOINED)
    assert run(host, scope="hostname", node_name="new").joined
    assert host.changes == {}


def test_the_wait():
    assert [parse_wait({"nodeanchor_wait": value}) for value in (None, "0", 20)] == [300, 0, 20]
    with pytest.raises(IdentityError, match="nodeanchor_wait: '5m' is not a number of seconds"):
        parse_wait({"nodeanchor_wait": "5m"})
