"""Wait until cloud-init has done whatever it does to the host."""

from __future__ import annotations

from .system import System

# Since 23.4, status 2 means that it finished with warnings. 127 is a host without the command.
_FINISHED = (0, 2, 127)
_TIMED_OUT = 124


def await_cloud_init(system: System, timeout: float) -> str | None:
    """None once it has finished, or if it does not run here. Otherwise what went wrong, as a clause."""
    if not system.path("/run/cloud-init").is_dir():
        return None
    # The limit is for cloud-init's work. Once that is done, a busy host may still be slow to say so.
    patience = max(timeout, 120 if system.path("/run/cloud-init/result.json").exists() else 1)
    # Its output can quote user-data, so only the status is used.
    status = system.attempt("cloud-init", "status", "--wait", timeout=patience).returncode
    if status in _FINISHED:
        return None
    return f"cloud-init has not finished after {timeout:g} s" if status == _TIMED_OUT else "cloud-init failed"
