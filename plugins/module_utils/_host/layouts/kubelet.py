"""A layout's part of the host's view: the running identity, the next start's, and the credentials."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Iterator

from ..._model.errors import IdentityError
from ..._model.host import ControlPlane, HostNetwork, Identity, Kubelet
from ..._model.start import node_name, parse_node_ip
from ..disk import Disk
from ..system import System
from .credentials import with_credentials
from .detect import Layout
from .foreign import process_start, read_process
from .settings import BrokenConfig, Start


@contextlib.contextmanager
def unless_unreadable(subject: str, unchecked: list[str]) -> Iterator[None]:
    """Leave the block at the first thing that cannot be read, and say so."""
    try:
        yield
    except PermissionError as error:
        unchecked.append(f"{subject}: reading {error.filename} needs root; run with --become.")
    except (IdentityError, OSError) as error:
        unchecked.append(f"{subject}: {error}")
    except (ValueError, LookupError) as error:  # Its text may quote a file.
        unchecked.append(f"{subject}: what the host holds is malformed ({type(error).__name__}).")


def observe_kubelet(layout: Layout, unchecked: list[str]) -> tuple[Kubelet, Start | None]:
    """The view, and the next start where it can be predicted."""
    start = running = problem = None
    with unless_unreadable("The kubelet's next start", unchecked):
        try:
            start = layout.resolve(layout.disk)
        except BrokenConfig as error:
            problem = str(error)
    active = layout.service.active or layout.process is not None
    with unless_unreadable("The running kubelet", unchecked):
        running = running_start(layout, start) if active else None
    kubelet = Kubelet(
        layout=layout.name,
        unit=layout.unit,
        installed=layout.installed,
        active=active,
        server=bool(layout.server),
        running=running.identity if running else None,
        next_start=start.identity if start else None,
        sources=start.sources if start else {},
        shadowed=tuple(start.shadowed) if start else (),
        start_problem=start.problem if start and layout.installed else problem,
        write_refusal=layout.refusal,
        lasting_setting=lasting_setting(layout, start),
    )
    known = running or start
    with unless_unreadable("The kubelet's certificates", unchecked):
        if known:
            kubelet = with_credentials(kubelet, layout.disk.system, known.credentials)
        if running and running.problem and not kubelet.registered_name:
            # Until it joins, a packaged kubelet starts and exits every few seconds.
            kubelet = replace(kubelet, active=False, running=None)
    return kubelet, start


def running_start(layout: Layout, start: Start | None) -> Start:
    system = layout.disk.system
    if not layout.rancher:
        running = process_start(system, layout.process or read_process(system, layout.service.pid))
        if running is None:
            raise IdentityError("its arguments cannot be read from its process.")
        return running
    # The process blanks its own arguments, but it read the same files unless one has changed since.
    if start is None:
        raise IdentityError(f"{layout.name} hides its arguments.")
    changed = [path for path in start.inputs if layout.disk.changed_since(path, layout.service.started_at)]
    if changed or layout.service.needs_reload:
        what = changed[0] if changed else layout.unit
        raise IdentityError(f"{layout.name} hides its arguments, and {what} has changed since it started.")
    return start._replace(problem=None)


def lasting_setting(layout: Layout, start: Start | None) -> str | None:
    in_unit = layout.name == "k3s" and start and [each.path for each in start.winners if not each.yaml]
    if in_unit and not layout.lasting_setting:
        return f"The k3s installer rewrites {in_unit[0]} when it next runs. Give it the same arguments and variables."
    return layout.lasting_setting


def control_plane_of(
    system: System, layout: Layout | None, start: Start | None, network: HostNetwork
) -> ControlPlane | None:
    """A node compiles what it imports at every run, so a worker imports neither reader."""
    if layout is None or not layout.rancher:
        if not Disk(system).names("/etc/kubernetes/manifests"):
            return None
        from ..control_plane.observe import observe_control_plane

        return observe_control_plane(system)
    if start is None or layout.server is False:
        return None
    from .rancher_server import observe_server

    return observe_server(system, start.data_directory, start.identity, network, layout.service.state == "active")


def resolve_name(system: System, identity: Identity, hostname: str) -> tuple[str, ...]:
    """Only a kubelet that autodetects its address looks its name up, so no other host waits for DNS."""
    if identity.cloud_provider or parse_node_ip(identity.node_ip).addresses:
        return ()
    answer = system.attempt("getent", "ahosts", "--", node_name(identity, hostname), timeout=3)
    return tuple(dict.fromkeys(line.split()[0] for line in answer.stdout.splitlines() if line.strip()))
