"""Bring up an unconfigured private link, under a timer on the host that undoes it unless it is confirmed."""

from __future__ import annotations

import contextlib
import os
import re
from shlex import join
from typing import Iterator

from .._model.errors import IdentityError
from .._model.host import HostNetwork, Link
from .._model.interface import Status, Wanted, choose_interface, link_holding
from .link_profiles import Profile, dhcp_profile, network_service
from .link_wait import await_interface
from .links import default_route_entries, observe_network
from .system import System
from .transaction import Transaction

NOTE = "private_link"
UNDO_SCRIPT = "/run/nodeanchor/undo-link"
_TIMER = "nodeanchor-undo-link"
_RESOLV_CONF = "/etc/resolv.conf"
# With systemd-resolved, the first names only its stub.
_RESOLVER_FILES = (_RESOLV_CONF, "/run/systemd/resolve/resolv.conf")


def configure_link(change: Transaction, mac: str, address: str, timeout: float, confirm_within: float) -> None:
    system = change.system
    wanted = Wanted(mac, (address,))
    network = observe_network(system)
    choice = choose_interface(network, wanted)
    if choice.status is Status.FOUND:
        return
    if choice.link is None:
        raise IdentityError(f"The private link cannot be configured: {choice.reason}.")
    link = choice.link
    service = network_service(system, network)
    profile = dhcp_profile(system, service, link, mac)
    refusal = next(_refusals(system, network, link, address, ours=system.path(profile.path).exists()), None)
    if refusal:
        raise IdentityError(f"{link.name} is left alone: {refusal}.")

    before = _routing_and_dns(system)
    if not change.check_mode:
        change.note(NOTE, {"mac": mac, "address": address})
        _arm(system, _undo_script(change, profile, link), timeout + confirm_within)
    try:
        for path, text in profile.files.items():
            change.write(path, text, profile.mode)
        change.diff.append(f"bring up {link.name} with DHCP under {service}\n")
        if not change.check_mode:
            _start(system, profile, link, wanted, timeout, before)
    except (IdentityError, OSError) as error:
        revert_link(change)
        raise IdentityError(f"{link.name} was put back as it was: {error}") from None


def confirm_link(change: Transaction) -> None:
    """Disarm the timer. That this call arrives shows that the host can still be reached."""
    if change.check_mode:
        return
    _disarm(change.system)
    configured = change.notes.get(NOTE)
    if configured and not change.system.path(UNDO_SCRIPT).exists():
        change.note(NOTE, None)
        wanted = Wanted(configured["mac"], (configured["address"],))
        if choose_interface(observe_network(change.system), wanted).status is not Status.FOUND:
            raise IdentityError("The private link was not confirmed in time, and the host has undone it. Run again.")


def revert_link(change: Transaction) -> None:
    """Undo the link that this transaction configured, or one that still waits to be confirmed."""
    system = change.system
    armed = system.attempt("systemctl", "is-active", "--quiet", f"{_TIMER}.timer").returncode == 0
    if not (armed or NOTE in change.notes) or not system.path(UNDO_SCRIPT).exists():
        return
    change.diff.append("take the private link down again\n")
    if not change.check_mode:
        system.run("sh", UNDO_SCRIPT, timeout=120)
        _disarm(system)
        change.note(NOTE, None)


def _refusals(system: System, network: HostNetwork, link: Link, address: str, ours: bool) -> Iterator[str]:
    stacked = [other for other in network.links if other.name == link.name or other.parent == link.name]
    if any(held.ip == network.ssh_address for other in stacked for held in other.addresses):
        yield "Ansible came in on it"
    if any(route.link == other.name for other in stacked for route in network.default_routes):
        yield "it carries the default route"
    if link.kind in ("bond", "bridge", "team") or link.master or len(stacked) > 1:
        yield "it is part of a bond, bridge or VLAN that something else set up"
    if link.managers and not ours:
        yield f"{' and '.join(link.managers)} already manages it, so correct its configuration there"
    holder = link_holding(network, address)
    if holder and holder.name != link.name:
        yield f"{holder.name} holds {address}"
    foreign = [held.ip for held in link.addresses if held.ip != address]
    if foreign:
        yield f"something else gave it {', '.join(foreign)}"
    client = None if ours else _dhcp_client(system, link.name)
    if client:
        yield f"`{client}` already serves it, and two DHCP clients would fight"


def _dhcp_client(system: System, name: str) -> str | None:
    for process in filter(str.isdigit, os.listdir(system.path("/proc"))):
        with contextlib.suppress(OSError):  # It may have ended.
            words = (system.read(f"/proc/{process}/cmdline") or "").replace("\0", " ").split()
            client = words and os.path.basename(words[0]).rstrip(":") in ("dhclient", "dhcpcd", "udhcpc")
            if client and {name, "[manager]", "[master]"} & set(words):
                return " ".join(words)
    return None


def _start(
    system: System, profile: Profile, link: Link, wanted: Wanted, timeout: float, before: dict[str, str]
) -> None:
    system.run("ip", "link", "set", "dev", link.name, "up")
    for command in profile.start:
        system.run(*command)
    choice = await_interface(system, wanted, timeout)
    if choice.status is not Status.FOUND:
        offered = ", ".join(held.ip for held in choice.link.addresses) if choice.link else ""
        raise IdentityError(f"within {timeout:g} s, DHCP gave it {offered or 'nothing'} and not {wanted.addresses[0]}.")
    for what, now in _routing_and_dns(system).items():
        if now != before[what]:
            raise IdentityError(f"bringing it up changed {what} from {before[what] or 'none'} to {now or 'none'}.")


def _routing_and_dns(system: System) -> dict[str, str]:
    routes = [route for family in (4, 6) for route in default_route_entries(system, family)]
    resolvers = "\n".join(system.read(path) or "" for path in _RESOLVER_FILES)
    return {
        "the default route": ", ".join(f"{route.get('gateway', 'direct')} on {route['dev']}" for route in routes),
        "DNS": ", ".join(re.findall(r"^(?:nameserver|search|domain)\b.*", resolvers, re.MULTILINE)),
    }


def _undo_script(change: Transaction, profile: Profile, link: Link) -> str:
    """It runs with neither Ansible nor Python, and goes on after a step that fails."""

    def put_back(path: str) -> str:
        text = change.system.read(path)
        if text is None:
            return join(("rm", "-f", path))
        return f"{join(('printf', '%s', text))} > {join((path,))}"

    lines = [*map(join, profile.stop), *map(put_back, profile.files), *map(join, profile.forget)]
    lines.append(join(("ip", "-4", "address", "flush", "dev", link.name)))
    lines.append(join(("ip", "link", "set", "dev", link.name, "mtu", str(link.mtu), "up" if link.up else "down")))
    if not change.system.path(_RESOLV_CONF).is_symlink():  # A link leads to a file that its service rewrites.
        lines.append(put_back(_RESOLV_CONF))
    return "\n".join([*lines, f"rm -f {UNDO_SCRIPT}", ""])


def _arm(system: System, script: str, seconds: float) -> None:
    _disarm(system)
    file = system.path(UNDO_SCRIPT)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.write_text(script, "utf-8", "surrogateescape")
    timer = (f"--unit={_TIMER}", f"--on-active={seconds:.0f}", "--timer-property=AccuracySec=1s", "--collect")
    system.run("systemd-run", *timer, "--timer-property=RemainAfterElapse=no", "/bin/sh", UNDO_SCRIPT)


def _disarm(system: System) -> None:
    # It fails where there is no such timer, which is as good.
    system.attempt("systemctl", "stop", f"{_TIMER}.timer")
    if system.attempt("systemctl", "is-active", "--quiet", f"{_TIMER}.timer").returncode == 0:
        raise IdentityError(f"{_TIMER}.timer cannot be stopped, and will take the private link down.")
