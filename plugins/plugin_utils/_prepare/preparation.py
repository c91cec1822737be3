"""Give one host its identity before its kubelet first starts. It needs no cluster, and restarts nothing."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from ...module_utils._model.errors import IdentityError
from ...module_utils._model.host import HostView, Identity, Kubelet
from ...module_utils._model.interface import (
    Choice,
    Status,
    Wanted,
    autodetected_address,
    choose_interface,
    link_holding,
)
from ...module_utils._model.start import RANCHER_LAYOUTS, find_link, node_name, parse_node_ip, split_list
from .link import Host, acquire_link
from .wishes import Wishes

ALL = "all"


@dataclass(frozen=True)
class Prepared:
    message: str
    joined: bool = False
    choice: Choice | None = None

    @property
    def interface(self) -> dict[str, object] | None:
        """The fact `nodeanchor_interface`."""
        if self.choice is None or self.choice.link is None or self.choice.status is not Status.FOUND:
            return None
        link = self.choice.link
        return {"name": link.name, "mac": link.mac, "address": self.choice.addresses[0], "mtu": link.mtu}


def prepare(host: Host, wishes: Wishes, scope: str) -> Prepared:
    """`scope` is ALL, or the public role that asks. A role leaves a joined node to the repair."""
    # First, since cloud-init may be renaming the host or installing the kubelet.
    boot_problem = host.read("_first_boot", timeout=wishes.wait)["problem"] if wishes.wait else None
    view = host.observe()
    kubelet = view.kubelet
    if kubelet is None and scope != "private_interface":
        return Prepared("Left alone: it has no kubelet and declares no nodeanchor_installer.")
    if kubelet and not view.root:
        raise IdentityError("Only root can tell whether this node has joined. Run with --become.")
    if kubelet and _has_joined(view, kubelet):
        return _keep_joined(host, wishes, view, kubelet) if scope == ALL else Prepared("It has joined.", joined=True)
    if boot_problem:
        raise IdentityError(
            f"{boot_problem}, so the host may not be as you meant it. See `cloud-init status --long` there. "
            "nodeanchor_wait sets the limit, and 0 goes on regardless."
        )
    _check_record(wishes, view)
    if kubelet is None:
        return Prepared("It has no kubelet.", choice=acquire_link(host, wishes, wishes.link(), view.network, False))
    return _prepare_fresh(host, wishes, view, kubelet, scope)


def current_link(wishes: Wishes, view: HostView) -> Choice:
    """The private link of a node that has joined: the stated one, or else the one that it uses."""
    in_use = _next_addresses(view, view.kubelet) if view.kubelet else ()
    several = wishes.server is not None and len(wishes.server.attachments) > 1
    if not wishes.states_address and in_use and (several or wishes.cloud_address() is None):
        return choose_interface(view.network, Wanted(addresses=in_use))
    return choose_interface(view.network, wishes.link())


def _has_joined(view: HostView, kubelet: Kubelet) -> bool:
    # An unknown layout hides its credentials, so a running one counts.
    return bool(kubelet.registered_name or view.control_plane or (kubelet.active and kubelet.write_refusal))


def _check_record(wishes: Wishes, view: HostView) -> None:
    actual = view.machine.hetzner_server_id
    if wishes.server and actual and actual != wishes.server.id:
        raise IdentityError(
            f"The inventory says that this is server {wishes.server.id}, and the machine says {actual}. "
            "Run again with --flush-cache."
        )


def _prepare_fresh(host: Host, wishes: Wishes, view: HostView, kubelet: Kubelet, scope: str) -> Prepared:
    if kubelet.write_refusal:
        raise IdentityError(kubelet.write_refusal)
    name = wishes.first_name() if scope in (ALL, "hostname") else None
    settings = Identity(node_name=name)
    choice = None
    publishes = scope in (ALL, "external_ip") and _can_publish(host, wishes, kubelet)
    if scope in (ALL, "node_ip", "private_interface") or publishes:
        choice = acquire_link(host, wishes, _wanted_link(wishes, kubelet), view.network, True)
        settings = replace(settings, flannel_iface=_flannel_iface(view, kubelet, choice, scope))
        if scope in (ALL, "node_ip"):
            settings = replace(settings, node_ip=",".join(choice.addresses))
        if publishes:
            settings = _with_external_ip(settings, wishes, kubelet, choice)
    if scope == ALL and wishes.declared.cloud_provider:
        provider_id = wishes.server.provider_id if wishes.server else None
        settings = replace(settings, cloud_provider=wishes.declared.cloud_provider, provider_id=provider_id)
    # The kubelet's files first: they can be refused, and then the host has not been renamed.
    if settings != Identity():
        assumed = list(choice.addresses) if choice and host.check_mode else None
        host.change(
            "kubelet_identity",
            **asdict(settings),
            installer=wishes.declared.installer,
            restart="never",
            assume_addresses=assumed,
        )
    if name:
        host.change("stable_hostname", name=name)
    pinned = [f"{key.replace('_', '-')} {value}" for key, value in asdict(settings).items() if value]
    if pinned and kubelet.lasting_setting:
        host.warn(kubelet.lasting_setting)
    return Prepared(f"Pinned for {kubelet.layout}: {', '.join(pinned) or 'nothing'}.", choice=choice)


def _wanted_link(wishes: Wishes, kubelet: Kubelet) -> Wanted:
    wanted = wishes.link()
    if wanted.addresses or wanted.cidrs or kubelet.next_start is None:
        return wanted
    # With no network to go by, an address that the operator wrote into the config is the wish.
    return replace(wanted, addresses=parse_node_ip(kubelet.next_start.node_ip).addresses)


def _flannel_iface(view: HostView, kubelet: Kubelet, choice: Choice, scope: str) -> str | None:
    """k3s's flannel follows the default route whatever node-ip says."""
    if kubelet.layout != "k3s" or choice.link is None or scope == "external_ip":
        return None
    written = kubelet.next_start.flannel_iface if kubelet.next_start else None
    if written:
        return None if find_link(view.network, written) == choice.link else choice.link.name
    routed = next((route.link for route in view.network.default_routes), None)
    return choice.link.name if scope != "private_interface" and routed != choice.link.name else None


def _can_publish(host: Host, wishes: Wishes, kubelet: Kubelet) -> bool:
    if wishes.declared.external_ips and kubelet.layout not in RANCHER_LAYOUTS:
        host.warn("a kubelet cannot publish nodeanchor_external_ip itself. Run the repair playbook once it has joined.")
        return False
    return bool(wishes.declared.external_ips)


def _with_external_ip(settings: Identity, wishes: Wishes, kubelet: Kubelet, choice: Choice) -> Identity:
    # On a server, node-external-ip would become the API's address. Before the install, any host may become one.
    advertised = kubelet.next_start.advertise_address if kubelet.next_start else None
    needs_pin = (kubelet.server or not kubelet.installed) and not advertised
    return replace(
        settings,
        external_ip=",".join(wishes.declared.external_ips),
        advertise_address=choice.addresses[0] if needs_pin else None,
    )


def _next_addresses(view: HostView, kubelet: Kubelet) -> tuple[str, ...]:
    start = kubelet.next_start or kubelet.running or Identity()
    written = parse_node_ip(start.node_ip)
    if written.addresses:
        return written.addresses
    flannel = find_link(view.network, start.flannel_iface or "")
    if flannel and flannel.addresses:
        return (flannel.addresses[0].ip,)
    name = node_name(start, view.hostname.running)
    detected = autodetected_address(view.network, name, kubelet.name_resolves_to, written.prefers_ipv6)
    return (detected,) if detected else ()


def _keep_joined(host: Host, wishes: Wishes, view: HostView, kubelet: Kubelet) -> Prepared:
    """Only what moves nothing: pin the registered name, and guard the hostname."""
    choice = current_link(wishes, view)
    conflicts = _conflicts(wishes, view, kubelet, choice)
    if conflicts:
        raise IdentityError(
            f"This node has joined, and {' and '.join(conflicts)}. prepare never moves a joined node: "
            "`nodeanchor.identity.repair --check` shows what can be done."
        )
    start, name = kubelet.next_start, kubelet.registered_name
    if kubelet.write_refusal or start is None or name is None:
        host.warn(f"it has joined, and is left alone. {kubelet.write_refusal or 'Its name or next start is unknown.'}")
        return Prepared("It has joined.", joined=True, choice=choice)
    if not start.node_name:
        host.change("kubelet_identity", node_name=name, restart="never")
    # In check mode the pin is not there, and without it the module refuses to keep another name than the Node's.
    if start.node_name or not host.check_mode or view.hostname.running.lower() == name:
        host.change("stable_hostname")
    pinned = parse_node_ip(start.node_ip).addresses
    settled = pinned and set(choice.addresses) <= set(pinned) and all(link_holding(view.network, ip) for ip in pinned)
    if not settled or (start.node_name and node_name(start, "") != name):
        host.warn("it has joined with an identity that is not settled. Run the audit playbook.")
    return Prepared(f"It has joined as {name}.", joined=True, choice=choice)


def _conflicts(wishes: Wishes, view: HostView, kubelet: Kubelet, choice: Choice) -> list[str]:
    declared, start = wishes.declared, kubelet.next_start or kubelet.running or Identity()
    conflicts = []
    if declared.node_name and kubelet.registered_name not in (None, declared.node_name):
        conflicts.append(f"its name is {kubelet.registered_name}, not {declared.node_name}")
    in_use = _next_addresses(view, kubelet)
    ccm_chooses = start.cloud_provider == "external" and not start.node_ip
    if wishes.states_address and choice.status is not Status.FOUND:
        conflicts.append(choice.reason)
    elif wishes.states_address and not ccm_chooses and not set(choice.addresses) <= set(in_use):
        conflicts.append(f"its address is {', '.join(in_use) or 'unknown'}, not {', '.join(choice.addresses)}")
    if declared.cloud_provider and start.cloud_provider != declared.cloud_provider:
        conflicts.append("its kubelet has no external cloud provider")
    rancher = kubelet.layout in RANCHER_LAYOUTS
    if rancher and not set(declared.external_ips) <= set(split_list(start.external_ip)):
        conflicts.append(f"its node-external-ip is {start.external_ip or 'unset'}")
    return conflicts
