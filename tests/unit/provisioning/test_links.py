import os

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.link_setup import (
    UNDO_SCRIPT,
    configure_link,
    confirm_link,
    revert_link,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.links import observe_network
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import transaction
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.udev import correct_rule
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import DefaultRoute, UdevRule
from tests.unit.provisioning.fakes import MAC, PUBLIC_MAC, FakeSystem, ip_entry, link

PUBLIC = link("eth0", "203.0.113.11/24", mac=PUBLIC_MAC)
IDLE = link("ens10", mac=MAC, up=False)
LEASED = link("ens10", "10.0.0.11/32 dynamic", mac=MAC)
MANAGED = "# Private data.\nADMIN_STATE=configured\nNETWORK_FILE=/etc/systemd/network/10.network\n"
PROFILE = "/etc/systemd/network/05-nodeanchor_86000000000b.network"
OLD_MAC = "86:00:00:00:00:aa"


@pytest.fixture
def system(tmp_path):
    system = FakeSystem(
        tmp_path, {"/run/systemd/netif/links/2": MANAGED, "/etc/resolv.conf": "nameserver 192.0.2.53\n"}
    )
    system.set_links(PUBLIC, IDLE)
    system.routes["-4"] = [{"dev": "eth0", "gateway": "203.0.113.1"}]
    system.effects["networkctl reload"] = lambda: system.set_links(PUBLIC, LEASED)
    return system


def configure(system, owner=None):
    with transaction(system, owner) as change:
        configure_link(change, MAC, "10.0.0.11", timeout=0, confirm_within=60)
        return change.changed


def test_pod_veths_are_dropped_and_a_containers_own_nic_is_kept(system):
    pods = [link(f"{prefix}{n:x}", kind="veth") for n in range(200) for prefix in ("veth", "cali", "lxc")]
    antrea = link("coredns--1f", kind="veth", master="ovs-system")
    system.set_links(
        PUBLIC, *pods, antrea, link("ens10", kind="veth"), link("kube-ipvs0", "10.96.0.1/32", kind="dummy")
    )
    system.entries.append(ip_entry(link("lo"), link_type="loopback"))
    assert [each.name for each in observe_network(system).links] == ["eth0", "ens10"]


def test_a_default_route_gives_its_links_first_address(system):
    system.set_links(link("eth0", "198.51.100.5/32", "203.0.113.11/32", "2001:db8::1/64"), LEASED)
    system.routes["-4"] = [{"dev": "ens10", "metric": 500}, {"nexthops": [{"dev": "eth0"}], "prefsrc": "203.0.113.11"}]
    system.routes["-6"] = [{"dev": "eth0"}, {"dev": "lo", "type": "unreachable"}]
    assert observe_network(system).default_routes == (
        DefaultRoute("eth0", "198.51.100.5"),
        DefaultRoute("ens10", "10.0.0.11"),
        DefaultRoute("eth0", "2001:db8::1"),
    )


@pytest.mark.parametrize(
    ("files", "managers"),
    [
        ({"/run/systemd/netif/links/3": "# Private data.\nADMIN_STATE=unmanaged\n"}, ()),
        ({"/run/NetworkManager/devices/3": "[device]\nmanaged=true\n"}, ()),
        ({"/run/NetworkManager/devices/3": "[device]\nmanaged=true\nconnection-uuid=1\n"}, ("NetworkManager",)),
        ({"/etc/network/interfaces": "iface ens10 inet dhcp\n"}, ()),
        (
            {
                "/run/network/ifstate": "lo=lo\n",
                "/etc/network/interfaces": "source-directory interfaces.d\nsource interfaces\n",
                "/etc/network/interfaces.d/private": "iface ens10 inet dhcp\r\n",
            },
            ("ifupdown",),
        ),
        (
            {"/run/systemd/netif/links/3": MANAGED, "/run/systemd/units/invocation:hc-net-ifup@ens10.service": ""},
            ("networkd", "hc-utils"),
        ),
    ],
)
def test_managers(system, files, managers):
    system.put(files)
    assert observe_network(system).links[1].managers == managers


RULES = {
    "/etc/udev/rules.d/70-net.rules": (
        '# ATTR{address}=="86:00:00:00:00:01", NAME="old"\r\n'
        'SUBSYSTEM=="net", ATTR{address}=="86:00:00:00:00:AA", \\\r\n  NAME="eth1"\r\n'
    ),
    "/etc/systemd/network/10-private.link": (
        "[Match]\nPermanentMACAddress = 86:00:00:00:00:AA\n\n[Link]\nMACAddress=02:00:00:00:00:01\nName=eth1\n"
    ),
}


@pytest.mark.parametrize("path", RULES)
def test_a_naming_rule_is_read_and_only_its_mac_is_corrected(system, path):
    system.put({path: RULES[path]})
    assert observe_network(system).udev_rules == (UdevRule(path, OLD_MAC, "eth1"),)
    for changes in (True, False):
        with transaction(system) as change:
            correct_rule(change, path, OLD_MAC, MAC)
        assert change.changed == changes
    assert system.read(path) == RULES[path].replace(OLD_MAC.upper(), MAC)
    assert system.commands == []
    with pytest.raises(IdentityError, match="has no rule"), transaction(system) as change:
        correct_rule(change, path, OLD_MAC, PUBLIC_MAC)


def test_the_timer_is_armed_before_anything_changes(system):
    system.effects["systemd-run"] = lambda: system.commands.append(f"profile exists: {system.path(PROFILE).exists()}")
    assert configure(system)
    steps = [line.split(" --")[0] for line in system.commands if not line.startswith("systemctl")]
    assert steps == ["systemd-run", "profile exists: False", "ip link set dev ens10 up", "networkctl reload"]
    assert not configure(system)


def test_nothing_changes_without_a_timer(system):
    system.statuses["systemd-run"] = 1
    with pytest.raises(IdentityError, match="systemd-run"):
        configure(system)
    assert not system.path(PROFILE).exists()


SSH = {f"/proc/{os.getpid()}/status": "PPid:\t7\n", "/proc/7/environ": "A=b\0SSH_CONNECTION=192.0.2.1 5 fd00::11 22\0"}
REFUSALS = {
    "Ansible came in on it": ([link("ens10", "fd00::11/64", mac=MAC)], SSH),
    "networkd already manages it": ([IDLE], {"/run/systemd/netif/links/3": MANAGED}),
    "two DHCP clients": ([IDLE], {"/proc/9/cmdline": "/sbin/dhclient\0-4\0ens10\0"}),
    "something else gave it 10.0.0.99": ([link("ens10", "10.0.0.99/32", mac=MAC)], {}),
    "bond, bridge or VLAN": ([link("ens10", mac=MAC, master="bond0"), link("bond0", mac=MAC, kind="bond")], {}),
    "ens11 holds 10.0.0.11": ([IDLE, link("ens11", "10.0.0.11/32")], {}),
    "no link has the MAC": ([], {}),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_refusals(system, reason):
    links, files = REFUSALS[reason]
    system.set_links(PUBLIC, *links)
    system.put(files)
    with pytest.raises(IdentityError, match=reason):
        configure(system)
    assert system.commands == []
    assert not system.path(PROFILE).exists()


@pytest.mark.parametrize(
    ("what", "damage"),
    [
        ("the default route", lambda system: system.routes["-4"].insert(0, {"dev": "ens10", "gateway": "10.0.0.1"})),
        ("DNS", lambda system: system.put({"/etc/resolv.conf": "nameserver 10.0.0.1\n"})),
    ],
)
def test_a_side_effect_is_undone(system, what, damage):
    system.effects["networkctl"] = lambda: damage(system)
    with pytest.raises(IdentityError, match=f"put back as it was: bringing it up changed {what}"):
        configure(system)
    assert f"sh {UNDO_SCRIPT}" in system.commands


def test_the_link_with_the_default_route_is_refused(system):
    system.routes["-6"] = [{"dev": "ens10", "gateway": "fe80::1"}]
    with pytest.raises(IdentityError, match="carries the default route"):
        configure(system)
    assert system.commands == []


def test_a_late_confirmation_fails(system):
    configure(system, "run")
    system.path(UNDO_SCRIPT).unlink()
    system.set_links(PUBLIC, IDLE)
    with pytest.raises(IdentityError, match="not confirmed in time"), transaction(system, "run") as change:
        confirm_link(change)


def test_a_later_run_does_not_revert_an_earlier_ones_link(system):
    configure(system)
    with transaction(system, "later") as change:
        revert_link(change)
    assert not change.changed
