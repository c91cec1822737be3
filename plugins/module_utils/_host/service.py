"""Ask systemd about services, and stop and start them."""

from __future__ import annotations

import time
from typing import NamedTuple

from .._model.errors import IdentityError
from .system import System

# Long enough for systemd to give up on a stop (90 s) and go on to the start.
START_SECONDS = 150
_PROPERTIES = "ActiveState,SubState,MainPID,ExecMainStartTimestampMonotonic,NeedDaemonReload,Job"


class ServiceState(NamedTuple):
    state: str = "inactive"
    crashing: bool = False
    pid: int = 0
    started: int = 0  # In microseconds of the monotonic clock.
    needs_reload: bool = False
    busy: bool = False

    @property
    def active(self) -> bool:
        """k3s and RKE2 stay "activating" until they reach the API server, but they run."""
        return self.pid > 0 and self.state in ("active", "activating", "reloading")

    @property
    def started_at(self) -> float:
        return time.time() - time.monotonic() + self.started / 1e6


def service_states(system: System, *units: str) -> list[ServiceState]:
    states = []
    for block in system.run("systemctl", "show", f"--property={_PROPERTIES}", "--", *units).strip().split("\n\n"):
        shown = dict(line.partition("=")[::2] for line in block.splitlines())
        states.append(
            ServiceState(
                state=shown.get("ActiveState", "inactive"),
                crashing=shown.get("ActiveState") == "failed" or shown.get("SubState", "").startswith("auto-restart"),
                pid=int(shown.get("MainPID") or 0),
                started=int(shown.get("ExecMainStartTimestampMonotonic") or 0),
                needs_reload=shown.get("NeedDaemonReload") == "yes",
                busy=shown.get("Job", "") not in ("", "0"),
            )
        )
    return states


def reload_if_needed(system: System, unit: str) -> None:
    if service_states(system, unit)[0].needs_reload:
        system.run("systemctl", "daemon-reload", timeout=START_SECONDS)


def stop_service(system: System, unit: str) -> None:
    system.run("systemctl", "stop", "--", unit, timeout=START_SECONDS)


def start_service(system: System, unit: str) -> None:
    if not service_states(system, unit)[0].active:
        restart_service(system, unit)


def restart_service(system: System, unit: str) -> None:
    """Return once systemd has made a new process from the files on disk. Whether it is healthy is for a gate to say."""
    reload_if_needed(system, unit)
    before = service_states(system, unit)[0]
    system.attempt("systemctl", "reset-failed", "--", unit)  # Or the start limit may refuse.
    # A blocking call would wait for ever on a k3s or RKE2 that cannot reach its API server.
    system.run("systemctl", "restart", "--no-block", "--", unit)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        now = service_states(system, unit)[0]
        if now.started not in (0, before.started):
            return
        if now.crashing and not now.busy:
            break
        time.sleep(0.1)
    raise IdentityError(f"systemd did not start {unit}. See `journalctl -u {unit}` on the host.")
