"""A run's name in a host's lock, and whether the run behind such a name has died."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import socket
from pathlib import Path


def _process_space() -> str:
    """Tells apart controllers that share a hostname, as containers do."""
    parts = [socket.gethostname(), str(os.getuid())]
    with contextlib.suppress(OSError):  # Only Linux has these.
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:8]


def owner_name(pid: int) -> str:
    return f"process {pid} on {socket.gethostname()}, {_process_space()}"


def has_died(owner: str) -> bool:
    """True only for a run on this controller. Another's lock has to expire."""
    match = re.match(r"process (\d+) on ", owner)
    if not match or owner != owner_name(int(match[1])):
        return False
    try:
        os.kill(int(match[1]), 0)
    except (ProcessLookupError, PermissionError):  # The ID has passed to another user's process.
        return True
    return False
