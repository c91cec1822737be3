"""The work of `kubelet_identity`: draft the edits, guard, write, verify, and restart if the process then differs."""

from __future__ import annotations

import re
import time
from dataclasses import asdict, replace
from typing import Any

from ..._model.errors import IdentityError
from ..._model.host import HostNetwork, Identity, Kubelet
from ..._model.start import canonical
from ..disk import Disk
from ..hostname import running_hostname
from ..links import observe_network
from ..service import reload_if_needed, restart_service, service_states
from ..transaction import Transaction
from .credentials import with_credentials
from .detect import Layout, detect_layout
from .edit import with_setting
from .guards import Change, check_change
from .kubelet import control_plane_of, lasting_setting, observe_kubelet, resolve_name, running_start
from .rancher import options_of
from .rancher_server import advertised_address, node_address
from .request import Request
from .settings import BrokenConfig, Start
from .standalone import FLAGS

# Kept in the transaction from an edit to the restart, for a service whose process cannot be read.
RESTART_NOTE = "kubelet_edited"


def apply_identity(transaction: Transaction, request: Request) -> dict[str, Any]:
    system = transaction.system
    if not transaction.check_mode and request.restart != "never":
        request = request._replace(assume_addresses=())  # A real start needs the real address.
    layout = detect_layout(system, request.installer)
    if layout is None:
        raise IdentityError(
            "This host has no kubelet. To pin its identity before one is installed, name the installer."
        )
    if layout.refusal and (request.settings or not layout.predictable):
        raise IdentityError(layout.refusal)
    before = _resolve(layout, layout.disk)
    # The audit can do without the certificates, but a guard cannot.
    kubelet = with_credentials(observe_kubelet(layout, [])[0], system, before.credentials)
    network, hostname = observe_network(system), running_hostname(system)
    control_plane = control_plane_of(system, layout, before, network)
    if control_plane and not layout.rancher and "node_ip" in request.settings:
        kubelet = replace(kubelet, name_resolves_to=resolve_name(system, before.identity, hostname))

    draft = _draft(layout, _with_advertise_address(layout, request, before, network, control_plane is not None))
    after = layout.resolve(draft)
    edits = {path: text for path, text in draft.edits.items() if text != layout.disk.read(path)}
    restart = _needs_restart(request, kubelet, after.identity, bool(edits) or RESTART_NOTE in transaction.notes)
    identities = (before.identity, after.identity)
    check_change(Change(request, kubelet, control_plane, network, hostname, *identities, after.problem, restart))

    if edits and kubelet.active and layout.rancher:
        transaction.note(RESTART_NOTE, True)
    for path, text in edits.items():
        shown = (_shown(layout, layout.disk, before, path), _shown(layout, draft, after, path))
        transaction.write(path, text, 0o600 if layout.rancher else 0o644, shown)
    if edits and not transaction.check_mode:
        _verify(layout, after)
    running = _restart(transaction, layout, after) if restart else kubelet.running
    return {
        "layout": layout.name,
        "restarted": restart,
        "next_start": asdict(after.identity),
        "running": running and asdict(running),
        "lasting_setting": lasting_setting(layout, after),
    }


def _resolve(layout: Layout, disk: Disk) -> Start:
    try:
        return layout.resolve(disk)
    except BrokenConfig as error:
        raise IdentityError(f"{layout.name} cannot start: {error}. Correct that first.") from None


def _with_advertise_address(
    layout: Layout, request: Request, before: Start, network: HostNetwork, has_started: bool
) -> dict[str, str]:
    """A server advertises its external address unless told otherwise."""
    # An RKE2 agent skips the option and a k3s agent exits on it, so k3s has to be known to be a server.
    server = layout.server or (layout.server is None and layout.name == "rke2")
    settings, identity = request.settings, before.identity
    if not server or not settings.get("external_ip") or identity.advertise_address or "advertise_address" in settings:
        return settings
    if settings["external_ip"] == identity.external_ip:
        return settings
    wanted = replace(identity, **{name: value or None for name, value in settings.items()})
    stays = has_started and identity.external_ip and "readdress" not in request.allow
    address = (stays and advertised_address(identity, network)) or node_address(wanted, network)
    if not address:
        raise IdentityError("This server's own address is unknown. Give node_ip or advertise_address with external_ip.")
    return {"advertise_address": address, **settings}


def _draft(layout: Layout, settings: dict[str, str]) -> Disk:
    supported = {*FLAGS.values(), *(options_of(layout.name, layout.server is False).values() if layout.rancher else ())}
    disk = layout.disk
    # Removals go first, since RKE2 refuses some settings together.
    for setting, value in sorted(settings.items(), key=lambda item: bool(item[1])):
        if setting in supported:
            current = getattr(canonical(layout.resolve(disk).identity, ""), setting)
            spelled = getattr(layout.resolve(disk).identity, setting) if current == value else value
            disk = with_setting(layout, disk, setting, spelled or "")
        elif value:
            role = " agent" if layout.rancher and setting == "advertise_address" else ""
            raise IdentityError(f"A {layout.name}{role} node has no setting for {setting}.")
    return disk


def _needs_restart(request: Request, kubelet: Kubelet, wanted: Identity, edited: bool) -> bool:
    if request.restart == "always" and not kubelet.installed:
        raise IdentityError(f"There is no {kubelet.layout} service to start yet.")
    if request.restart != "if_needed" or not kubelet.active:
        return request.restart == "always"
    return edited if kubelet.running is None else canonical(kubelet.running, "") != canonical(wanted, "")


def _shown(layout: Layout, disk: Disk, start: Start, path: str) -> str:
    """The token can share a line with a setting, in JSON or ExecStart=, so k3s and RKE2 show the settings alone."""
    if not layout.rancher:
        return re.sub(r"://[^/\s]*@", "://(hidden)@", disk.read(path) or "")
    written = [each for each in start.losers + start.winners if each.path == path]
    return "\n".join(sorted(f"{each.setting}: {each.value}" for each in written))


def _verify(layout: Layout, expected: Start) -> None:
    found = layout.resolve(layout.disk)
    if (found.identity, found.others) != (expected.identity, expected.others):
        raise IdentityError("The kubelet's files changed while they were being edited. Run again.")
    if layout.unit and layout.disk.exists("/run/systemd/system"):
        reload_if_needed(layout.disk.system, layout.unit)


def _restart(transaction: Transaction, layout: Layout, after: Start) -> Identity | None:
    """Returns what then runs; None if the process has already exited."""
    assert layout.unit is not None
    transaction.diff.append(f"restart {layout.unit}\n")
    if transaction.check_mode:
        return after.identity
    restart_service(transaction.system, layout.unit)
    if RESTART_NOTE in transaction.notes:
        transaction.note(RESTART_NOTE, None)
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        service = service_states(transaction.system, layout.unit)[0]
        if not service.active:
            break
        try:
            return running_start(layout._replace(service=service), after).identity
        except IdentityError:
            time.sleep(0.05)  # systemd has forked, and not yet run the program.
    return None
