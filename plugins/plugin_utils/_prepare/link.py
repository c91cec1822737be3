"""Get a host's private link: wait for it, and bring it up where that is allowed."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Protocol

from ...module_utils._model.errors import IdentityError
from ...module_utils._model.host import HostNetwork, HostView
from ...module_utils._model.interface import Choice, Status, Wanted, choose_interface
from .._audit.findings import OptIn
from .wishes import Wishes

# An idle link gets this long to be claimed by the image's own tools, which would fight a second DHCP client.
GRACE_SECONDS = 15


class Host(Protocol):
    """The machine that is being prepared."""

    check_mode: bool

    def observe(self) -> HostView: ...

    def read(self, module: str, /, **options: object) -> dict[str, object]: ...

    def change(self, module: str, /, **options: object) -> None: ...

    def warn(self, text: str) -> None: ...


def acquire_link(host: Host, wishes: Wishes, wanted: Wanted, network: HostNetwork, may_change: bool) -> Choice:
    """A choice that is FOUND, or an error that says what to do."""
    address = wishes.cloud_address()
    allowed = may_change and OptIn.CONFIGURE_INTERFACE in wishes.declared.allow and bool(wanted.mac and address)
    choice = choose_interface(network, wanted)
    left = wishes.wait
    while choice.status in (Status.MISSING, Status.UNCONFIGURED) and left > 0:
        was_idle = _is_idle(choice)
        seconds = min(left, GRACE_SECONDS) if allowed else left
        left -= seconds
        _wait(host, wanted, seconds)
        network = host.observe().network
        choice = choose_interface(network, wanted)
        if allowed and was_idle and _is_idle(choice):
            break
    if allowed and _is_idle(choice):
        host.change("_private_link", state="configured", mac=wanted.mac, address=address)
        host.change("_private_link", state="confirmed")
        if host.check_mode:
            return replace(choice, status=Status.FOUND, addresses=(str(address),))
        choice = choose_interface(host.observe().network, wanted)
    if choice.status is not Status.FOUND:
        raise IdentityError(f"The private link is {choice.status.value}: {choice.reason}. {_advice(choice, wishes)}")
    if not (wanted.addresses or wanted.cidrs):
        _check_no_idle_nic(network, choice)
    return choice


def _wait(host: Host, wanted: Wanted, seconds: int) -> None:
    # The observation that follows tells how it went.
    with contextlib.suppress(IdentityError):
        host.read(
            "private_interface_info",
            mac=wanted.mac,
            addresses=list(wanted.addresses),
            networks=list(wanted.cidrs),
            exclude=list(wanted.exclude),
            timeout=seconds,
        )


def _is_idle(choice: Choice) -> bool:
    return choice.status is Status.UNCONFIGURED and choice.link is not None and not choice.link.managers


def _advice(choice: Choice, wishes: Wishes) -> str:
    if choice.status is Status.AMBIGUOUS:
        return "Choose with nodeanchor_network or nodeanchor_node_ip."
    waited = f"Waited {wishes.wait} s (nodeanchor_wait)."
    if choice.link is None:
        return f"{waited} Check that the server is attached to the network, and that its link is configured."
    if choice.link.managers:
        return f"{waited} {' and '.join(choice.link.managers)} manages it: look there."
    if OptIn.CONFIGURE_INTERFACE not in wishes.declared.allow:
        return f"{waited} Nothing manages it: configure it, or set nodeanchor_allow=configure_interface."
    return f"{waited} configure_interface needs the MAC from the inventory, and a kubelet or nodeanchor_installer."


def _check_no_idle_nic(network: HostNetwork, choice: Choice) -> None:
    """With no network stated, the only address may be the public one, beside a private NIC that is not up yet."""
    parents = {link.parent for link in network.links}
    for link in network.links:
        if link.kind in ("", "veth") and link.mac and not (link.addresses or link.master or link.name in parents):
            raise IdentityError(
                f"The host's only address is {choice.addresses[0]}, but {link.name} has none and may be the private "
                "link. Choose with nodeanchor_network or nodeanchor_node_ip."
            )
