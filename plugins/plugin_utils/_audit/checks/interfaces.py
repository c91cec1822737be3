"""Interfaces."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from ....module_utils._model.cluster import CniSetting
from ....module_utils._model.container_links import is_container_link
from ....module_utils._model.host import HostNetwork, Link
from ....module_utils._model.interface import Choice, Status
from ....module_utils._model.start import find_link
from ..findings import Severity
from ..fixes import CorrectUdevRule
from ..fleet import Fleet, Member, Network
from ..remedies.address import configure_interface, is_deliberate_overlay, settle_address, target_link
from ..remedy import automatic, manual
from ..wording import commas, listed
from .registry import Problem, check


def _choices(fleet: Fleet, status: Status) -> Iterator[tuple[Member, Network, Choice]]:
    for member, _ in fleet.with_kubelet():
        network, choice = member.placement.network, member.placement.choice
        if network and choice and choice.status is status:
            yield member, network, choice


def _bare_nics(member: Member) -> list[Link]:
    """Where no MAC is known, one of these may be the link that is looked for."""
    links = member.host_network.links if member.host_network else ()
    stacked = {link.parent for link in links}
    return [
        link
        for link in links
        if link.kind in ("", "veth", "vlan")
        and not (link.addresses or link.master or link.name in stacked or is_container_link(link.name))
    ]


@check("interface-missing", Severity.ERROR)
def interface_missing(fleet: Fleet) -> Iterator[Problem]:
    """No link has the MAC that the cloud gives, or the host has no link in the declared network.

    Repair: manual. A network is never attached again for you: that changes the address and the MAC.
    """
    for member, network, choice in _choices(fleet, Status.MISSING):
        mac = network.attachment.mac if network.attachment else None
        if mac or not (_bare_nics(member) or (member.declared.node_ips and not network.attachment)):
            advice = "Attach the server to the network, or correct nodeanchor_network."
            if network.attachment:
                advice = "If a fresh inventory lists the NIC and it does not appear, power the server off and on."
            message = f"The node cannot use {network.name}: {choice.reason}"
            yield Problem(member, message, manual(advice), "the host's links", mac or commas(network.cidrs) or None)
    for member, _ in fleet.with_kubelet():
        name, wanted = member.declared.network_name, member.placement.network
        if member.server and name and wanted and not (member.declared.node_ips or wanted.attachment):
            advice = "Attach the server and refresh the inventory, or correct nodeanchor_network."
            found = listed(each.network_name for each in member.server.attachments) or None
            message = f"The server is not attached to {wanted.name}, so the node cannot use it"
            yield Problem(member, message, manual(advice), f"server {member.server.name}", name, found)


@check("interface-unconfigured", Severity.ERROR)
def interface_unconfigured(fleet: Fleet) -> Iterator[Problem]:
    """The private link is there, and is down or lacks its address.

    Repair: `configure_interface`, if its MAC is known and nothing else manages it; manual otherwise.
    """
    for member, network, choice in _choices(fleet, Status.UNCONFIGURED):
        assert choice.link
        managers = listed(choice.link.managers) or "nothing"
        message = f"The node cannot use {network.name}: {choice.reason}, and {managers} manages it"
        remedy = configure_interface(member)
        waits = member.placement.lost or any(fault.setting != "node_name" for fault in member.start_faults)
        if waits and not remedy.refusal and member.placement.target == member.placement.wanted:
            remedy += settle_address(fleet, member)  # What waits for the link is mended with it.
        yield Problem(member, message, remedy, f"link {choice.link.name}", commas(member.placement.wanted) or None)
    for member, network, choice in _choices(fleet, Status.MISSING):
        known = (network.attachment and network.attachment.mac) or (member.declared.node_ips and not network.attachment)
        if not known and (bare := listed(link.name for link in _bare_nics(member))):
            message = f"The node cannot use {network.name}: {choice.reason}, and there is no address on {bare}"
            yield Problem(member, message, configure_interface(member), f"link {bare}", commas(network.cidrs) or None)


@check("interface-ambiguous", Severity.WARNING)
def interface_ambiguous(fleet: Fleet) -> Iterator[Problem]:
    """Several addresses fit the declared network, and the node is not pinned to one of them.

    Repair: manual. Declare `nodeanchor_node_ip`.
    """
    for member, network, choice in _choices(fleet, Status.AMBIGUOUS):
        if network.declared and not (member.placement.wanted and member.next_ips == member.placement.target):
            message = f"In {network.name}, {choice.reason}: the node may end up on the wrong one"
            yield Problem(member, message, manual("Choose one with nodeanchor_node_ip."), "the host's links")


@check("interface-reference-stale", Severity.ERROR)
def interface_reference_stale(fleet: Fleet) -> Iterator[Problem]:
    """`flannel-iface`, a CNI's setting or a udev rule names a link that is absent or does not hold the node address.
    It is a warning where `flannel-iface` names another private link, which can be meant.

    Repair: automatic for `flannel-iface` and a udev rule; manual for a CNI's setting, which all nodes share.
    """
    selectors: dict[tuple[str, str], list[CniSetting]] = defaultdict(list)
    for setting in fleet.cluster.cni_settings if fleet.cluster else ():
        if _patterns(setting):
            selectors[setting.cni, setting.source].append(setting)
    for member, _ in fleet.with_kubelet():
        if network := member.host_network:
            yield from _flannel_iface(fleet, member, network)
            yield from _udev_rules(member, network)
            for settings in selectors.values():
                yield from _cni_selector(member, network, settings)


def _flannel_iface(fleet: Fleet, member: Member, network: HostNetwork) -> Iterator[Problem]:
    name, right = member.next_start.flannel_iface, target_link(member)
    if not name or (right and right.name == name):
        return
    link, choice = find_link(network, name), member.placement.choice
    remedy, severity = settle_address(fleet, member), None
    if link is None:
        message = "flannel-iface names a link that the host does not have: the service fails at its next start"
        if rule := next((rule for rule in network.udev_rules if rule.name == name), None):
            message += f". {rule.path} gives that name to the MAC {rule.mac}"
    elif (choice and choice.link == link) or any(each.ip in member.placement.current for each in link.addresses):
        return  # The link is right, or it follows the address when that moves.
    elif not (link.up and link.addresses):
        message = "flannel-iface names a link with no address: the service fails at its next start"
    elif right:
        message = "flannel-iface names a link that does not hold the node address: pod traffic takes another path"
        if is_deliberate_overlay(member):
            remedy, severity = manual(f"Unless that is meant, set it to {right.name}."), Severity.WARNING
    else:
        return
    expected = right.name if right else None
    yield Problem(member, message, remedy, member.source("flannel_iface"), expected, name, severity)


def _udev_rules(member: Member, network: HostNetwork) -> Iterator[Problem]:
    """A rule for a MAC that is gone does no harm, unless a link in use owes its name to it."""
    link, macs = target_link(member), {link.mac for link in network.links}
    if not (link and link.mac and network.udev_rules):
        return
    renamed = next((rule for rule in network.udev_rules if rule.mac == link.mac), None)
    for rule in network.udev_rules:
        if rule.name == link.name and rule.mac not in macs and renamed is None:
            message = (
                f"The rule that names {link.name} is tied to a MAC that is gone: the link may lose its name at boot"
            )
            yield Problem(member, message, automatic(CorrectUdevRule(rule, link.mac)), rule.path, link.mac, rule.mac)
    if renamed and renamed.name != link.name == member.next_start.flannel_iface and not link.parent:
        message = f"The next boot renames {link.name}, which flannel-iface names: the service will not start"
        advice = "Remove the rule, or change flannel-iface just before the reboot."
        yield Problem(member, message, manual(advice), renamed.path, link.name, renamed.name)


def _patterns(setting: CniSetting) -> list[str]:
    """Regular expressions for the names or addresses that the setting selects."""
    value = setting.value
    if setting.setting in ("iface", "direct-routing-device", "devices") and value and not value.startswith("!"):
        return [f"^{re.escape(value[:-1])}" if value.endswith("+") else f"^{re.escape(value)}$"]
    if setting.setting == "iface-regex" and value:
        return [value]
    if setting.setting == "autodetection" and value.startswith("interface="):
        return value.removeprefix("interface=").split(",")
    return []


def _cni_selector(member: Member, network: HostNetwork, settings: list[CniSetting]) -> Iterator[Problem]:
    own = member.current_link
    if own is None or member.node is None:
        return
    try:
        patterns = [re.compile(pattern) for setting in settings for pattern in _patterns(setting)]
    except re.error:
        return  # Go reads expressions that Python does not.
    matching = [
        link
        for link in network.links
        if any(each.search(text) for each in patterns for text in (link.name, *(found.ip for found in link.addresses)))
    ]
    if own in matching:
        return
    first = settings[0]
    usable = [link.name for link in matching if link.addresses]
    effect = f"only {listed(usable)}, without the node address" if usable else "no usable link: its pod fails here"
    yield Problem(
        member,
        f"The {first.setting} setting of {first.cni} selects {effect}",
        manual("Through the CNI's installer, choose a selector that matches exactly the right link on every node."),
        first.source,
        own.name,
        commas(setting.value for setting in settings),
        Severity.WARNING if usable else None,
    )
