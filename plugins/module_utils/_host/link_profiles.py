"""One DHCP profile for each network service. Each matches by MAC, and takes no default route, DNS or hostname."""

from __future__ import annotations

import fnmatch
import os
import re
import uuid
from dataclasses import dataclass

from .._model.errors import IdentityError
from .._model.host import HostNetwork, Link
from .link_managers import IFUPDOWN, INTERFACES, NETWORK_MANAGER, NETWORKD
from .system import System

_HEADER = "# Written by nodeanchor.identity: the private link, by DHCP.\n"
_UNITS = {NETWORK_MANAGER: "NetworkManager", NETWORKD: "systemd-networkd", IFUPDOWN: "networking"}

_NETWORKD = """[Match]
MACAddress={mac}
Type=ether

[Network]
DHCP=ipv4
LinkLocalAddressing=no
IPv6AcceptRA=no

[DHCPv4]
ClientIdentifier=mac
UseMTU=yes
UseGateway=no
UseDNS=no
UseDomains=no
UseNTP=no
UseHostname=no
"""
_NETWORK_MANAGER = """[connection]
id={label}
uuid={uuid}
type=ethernet
autoconnect-priority=100

[ethernet]
mac-address={mac}

[ipv4]
method=auto
never-default=true
ignore-auto-dns=true

[ipv6]
method=ignore
"""
# The dhcp method has no option that leaves the default route and resolv.conf alone, so the client is run by hand.
_IFUPDOWN = """auto mac/{mac}/1={label}
iface {label} inet manual
    up {client} $IFACE
    down {stop} $IFACE
"""
_DHCPCD = "dhcpcd -4 -f /dev/null -c /bin/true --nogateway --noipv4ll -o classless_static_routes,interface_mtu"
_DHCLIENT = "dhclient -4 -e NODEANCHOR_PRIVATE=1 -pf /run/dhclient.$IFACE.pid -lf /var/lib/dhcp/dhclient.$IFACE.leases"
_DHCLIENT_HOOK = """if [ -n "$NODEANCHOR_PRIVATE" ]; then
    unset new_routers new_host_name new_ntp_servers new_domain_name new_domain_search new_domain_name_servers
    make_resolv_conf() { :; }
fi
"""


@dataclass(frozen=True)
class Profile:
    path: str  # The file that shows the link to be ours.
    files: dict[str, str]
    start: tuple[tuple[str, ...], ...]
    stop: tuple[tuple[str, ...], ...] = ()  # While the files are there.
    forget: tuple[tuple[str, ...], ...] = ()  # Once they are gone.
    mode: int = 0o644


def network_service(system: System, network: HostNetwork) -> str:
    """The service that configures the host's other links. On a netplan host, that is its renderer."""
    routed = {route.link for route in network.default_routes}
    for link in sorted(network.links, key=lambda link: link.name not in routed):
        for manager in link.managers:
            if manager in _UNITS:
                return manager
    for manager, unit in _UNITS.items():
        if system.attempt("systemctl", "is-active", "--quiet", unit).returncode == 0:
            return manager
    raise IdentityError("None of systemd-networkd, NetworkManager and ifupdown runs here, so nothing can keep a lease.")


def dhcp_profile(system: System, service: str, link: Link, mac: str) -> Profile:
    label = f"nodeanchor_{mac.replace(':', '')}"
    if service == NETWORKD:
        # The first file that matches a link wins.
        path = f"/etc/systemd/network/05-{label}.network"
        reload = (("networkctl", "reload"),)
        return Profile(path, {path: _HEADER + _NETWORKD.format(mac=mac)}, start=reload, forget=reload)
    if service == NETWORK_MANAGER:
        path = f"/etc/NetworkManager/system-connections/{label}.nmconnection"
        identifier = str(uuid.uuid5(uuid.NAMESPACE_OID, label))
        return Profile(
            path,
            {path: _HEADER + _NETWORK_MANAGER.format(label=label, uuid=identifier, mac=mac)},
            start=(
                ("nmcli", "connection", "load", path),
                ("nmcli", "--wait", "0", "connection", "up", "uuid", identifier, "ifname", link.name),
            ),
            stop=(("nmcli", "connection", "delete", "uuid", identifier),),
            mode=0o600,
        )
    return _ifupdown_profile(system, link, mac, label)


def _ifupdown_profile(system: System, link: Link, mac: str, label: str) -> Profile:
    path = f"{INTERFACES}.d/{label}"
    files = {}
    if system.attempt("dhclient", "--version").returncode == 0:
        client, stop = f"{_DHCLIENT} -nw", f"{_DHCLIENT} -r"
        files["/etc/dhcp/dhclient-enter-hooks.d/zz-nodeanchor"] = _HEADER + _DHCLIENT_HOOK
    elif system.attempt("dhcpcd", "--version").returncode == 0:
        client, stop = f"{_DHCPCD} --background", "dhcpcd -4 --release"
    else:
        raise IdentityError("ifupdown needs a DHCP client, and neither dhclient nor dhcpcd is installed.")
    files[path] = _HEADER + _IFUPDOWN.format(mac=mac, label=label, client=client, stop=stop)
    interfaces = system.read(INTERFACES) or ""
    if not _sources(interfaces, path):
        files[INTERFACES] = f"{interfaces}\nsource {path}\n"
    target = f"{link.name}={label}"
    return Profile(path, files, start=(("ifup", "--force", target),), stop=(("ifdown", "--force", target),))


def _sources(interfaces: str, path: str) -> bool:
    return any(
        fnmatch.fnmatch(path, os.path.join("/etc/network", pattern, "*" if directory else "").rstrip("/"))
        for directory, pattern in re.findall(r"^\s*source(-directory)?\s+(\S+)", interfaces, re.MULTILINE)
    )
