import random

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.link_wait import parse_wanted
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import DefaultRoute, HostNetwork
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.interface import (
    Status,
    Wanted,
    autodetected_address,
    choose_interface,
    node_address_candidates,
)
from tests.unit.provisioning.fakes import MAC, PUBLIC_MAC, link

PUBLIC = link("eth0", "203.0.113.11/32 dynamic", "2001:db8::1/64", mac=PUBLIC_MAC)
PRIVATE = link("ens10", "10.0.0.11/32 dynamic", mac=MAC, mtu=1450)
CLUTTER = [
    link("cni0", "10.0.244.1/24", kind="bridge"),
    link("flannel.1", "10.0.244.0/32", kind="vxlan"),
    link("cilium_host", "10.0.245.7/32", kind="veth"),
    link("tunl0", "10.0.246.1/32", kind="ipip"),
    link("docker0", "10.0.247.1/24", kind="bridge"),
    link("br-0123456789ab", "10.0.248.1/24", kind="bridge"),
    link("service0", "10.0.249.1/32", kind="dummy"),
]
NET = Wanted(cidrs=("10.0.0.0/16",))
BY_MAC = Wanted(MAC, ("10.0.0.11",))


def choose(links, wanted):
    return choose_interface(HostNetwork(tuple(links)), wanted)


FOUND = {
    "a /32 by containment": ([PUBLIC, PRIVATE], NET, "ens10", ["10.0.0.11"]),
    "by MAC alone": ([PUBLIC, PRIVATE], Wanted(MAC.upper()), "ens10", ["10.0.0.11"]),
    "a look-alike prefix": (
        [link("a", "10.0.10.1/8"), link("b", "10.0.1.1/8")],
        Wanted(cidrs=("10.0.1.0/24",)),
        "b",
        ["10.0.1.1"],
    ),
    "several networks": ([link("ens9", "10.1.0.11/32"), PRIVATE], NET, "ens10", ["10.0.0.11"]),
    "a VLAN with its parent's MAC": (
        [
            link("enp5s0", "203.0.113.11/26", mac=MAC),
            link("vlan4000", "10.0.0.11/24", mac=MAC, kind="vlan", parent="enp5s0"),
        ],
        Wanted(MAC, cidrs=NET.cidrs),
        "vlan4000",
        ["10.0.0.11"],
    ),
    "a bond with another MAC": (
        [link("eno1", mac=MAC, master="bond0"), link("bond0", "10.0.0.11/24", mac=PUBLIC_MAC, kind="bond")],
        BY_MAC,
        "bond0",
        ["10.0.0.11"],
    ),
    "a VPN link": ([PUBLIC, link("wg0", "10.0.0.11/24", kind="wireguard")], NET, "wg0", ["10.0.0.11"]),
    "a bridge of the operator's": (
        [link("br-private", "10.0.0.11/24", kind="bridge")],
        NET,
        "br-private",
        ["10.0.0.11"],
    ),
    "a VIP before a lease": ([link("ens10", "10.0.0.9/32", "10.0.0.11/32 dynamic")], NET, "ens10", ["10.0.0.11"]),
    "a VIP beside a subnet": ([link("ens10", "10.0.0.9/32", "10.0.0.11/24")], NET, "ens10", ["10.0.0.11"]),
    "a secondary": ([link("ens10", "10.0.0.11/24", "10.0.0.9/24 secondary")], NET, "ens10", ["10.0.0.11"]),
    "a labelled private address": (
        [link("eth0", "203.0.113.11/24", "10.0.0.11/17 secondary")],
        NET,
        "eth0",
        ["10.0.0.11"],
    ),
    "an alias": (
        [link("ens10", "10.0.0.9/32", "10.0.0.11/32")],
        Wanted(cidrs=NET.cidrs, exclude=("10.0.0.9",)),
        "ens10",
        ["10.0.0.11"],
    ),
    "a routed host": ([PUBLIC, link("lo", "10.0.0.11/32", kind="loopback")], NET, "lo", ["10.0.0.11"]),
    "private only": ([PRIVATE], Wanted(), "ens10", ["10.0.0.11"]),
    "IPv6 only": ([link("eth0", "2001:db8::1/64")], Wanted(), "eth0", ["2001:db8::1"]),
    "IPv6 first, on another link": (
        [PUBLIC, PRIVATE],
        Wanted(MAC, ("2001:db8::1", "10.0.0.11")),
        "ens10",
        ["2001:db8::1", "10.0.0.11"],
    ),
}


@pytest.mark.parametrize(("links", "wanted", "name", "addresses"), FOUND.values(), ids=FOUND)
def test_found_whatever_the_order_of_links(links, wanted, name, addresses):
    shuffler = random.Random(4)
    clutter = CLUTTER[:-1] if name == "lo" else CLUTTER
    for _ in range(5):
        choice = choose(shuffler.sample([*links, *clutter], len(links) + len(clutter)), wanted)
        assert (choice.status, choice.link.name, list(choice.addresses)) == (Status.FOUND, name, addresses)


NOT_FOUND = {
    "no such MAC": ([PUBLIC], BY_MAC, Status.MISSING, f"no link has the MAC {MAC} (the host has 203.0.113.11 on eth0"),
    "the address under another MAC": ([link("ens10", "10.0.0.11/32", mac=PUBLIC_MAC)], BY_MAC, Status.MISSING, MAC),
    "never the public one": ([PUBLIC, *CLUTTER[:-1]], NET, Status.MISSING, "no link has an address in 10.0.0.0/16"),
    "down": ([link("ens10", "10.0.0.11/32", mac=MAC, up=False)], NET, Status.UNCONFIGURED, f"ens10 ({MAC}) is down"),
    "no lease": ([link("ens10", mac=MAC)], BY_MAC, Status.UNCONFIGURED, "lacks the address 10.0.0.11"),
    "the NIC, not its VLAN": (
        [link("v", mac=MAC, kind="vlan", parent="ens10"), link("ens10", mac=MAC)],
        BY_MAC,
        Status.UNCONFIGURED,
        "ens10 (",
    ),
    "two static /32s": (
        [link("ens10", "10.0.0.9/32", "10.0.0.11/32")],
        NET,
        Status.AMBIGUOUS,
        "10.0.0.9 on ens10, 10.0.0.11",
    ),
    "nothing stated": ([PUBLIC, PRIVATE], Wanted(), Status.AMBIGUOUS, "203.0.113.11 on eth0, 10.0.0.11 on ens10"),
    "one family absent": ([PRIVATE], Wanted(cidrs=("10.0.0.0/16", "fd00::/64")), Status.MISSING, "fd00::/64"),
}


@pytest.mark.parametrize(("links", "wanted", "status", "reason"), NOT_FOUND.values(), ids=NOT_FOUND)
def test_not_found(links, wanted, status, reason):
    choice = choose(links, wanted)
    assert (choice.status, choice.addresses) == (status, ())
    assert reason in choice.reason


def test_candidates_are_the_hosts_own_addresses():
    floating = link("eth0", "198.51.100.5/32", "203.0.113.11/32 dynamic", "2001:db8:f::1/64")
    found = node_address_candidates(HostNetwork((floating, PRIVATE, *CLUTTER)), ["2001:db8:f::/64"])
    assert [each.ip for each in found] == ["203.0.113.11", "10.0.0.11"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("w1",), "203.0.113.11"),
        (("w1", ["127.0.1.1", "10.9.9.9"]), "203.0.113.11"),
        (("w1", ["2001:db8::1", "10.0.0.11"]), "10.0.0.11"),
        (("w1", [], True), "2001:db8::1"),
        (("10.0.0.11",), "10.0.0.11"),
    ],
)
def test_autodetection(arguments, expected):
    routes = (DefaultRoute("eth0", "203.0.113.11"), DefaultRoute("eth0", "2001:db8::1"))
    assert autodetected_address(HostNetwork((PUBLIC, PRIVATE), routes), *arguments) == expected


def test_options_as_typed():
    wanted = parse_wanted({"mac": "86-00-00-00-00-0B", "addresses": [" FD00:0::1"], "networks": [" 10.0.0.0/16"]})
    assert wanted == Wanted(MAC, ("fd00::1",), ("10.0.0.0/16",))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mac": "66873600011"}, "put it in quotes"),
        ({"networks": ["10.0.0.5/16"]}, "host bits"),
        ({"addresses": ["10.0.0.1", "10.0.0.2"]}, "one IPv4 and one IPv6"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(IdentityError, match=cause):
        parse_wanted(options)
