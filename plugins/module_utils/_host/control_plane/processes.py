"""Stopping the static pods' processes by signal, since kubeadm does not need crictl and a node may lack it."""

from __future__ import annotations

import contextlib
import os
import posixpath
import signal
import time

from ..._model.errors import IdentityError
from ..system import System
from .manifests import ETCD, Manifest

GRACE_SECONDS = 10
# The flag that tells the static pod from a workload which runs the same program.
_MARKS = {
    "kube-apiserver": "tls-cert-file",
    "kube-controller-manager": "kubeconfig",
    "kube-scheduler": "kubeconfig",
    ETCD: "data-dir",
}


def stop_components(system: System, manifests: dict[str, Manifest]) -> None:
    """Stop the kubelet first, or it starts them again. etcd goes last, so that the others can end cleanly."""
    _stop(system, {component: manifest for component, manifest in manifests.items() if component != ETCD})
    _stop(system, {component: manifest for component, manifest in manifests.items() if component == ETCD})


def _stop(system: System, manifests: dict[str, Manifest]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        for pid in _running(system, manifests):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, how)
        deadline = time.monotonic() + GRACE_SECONDS
        while _running(system, manifests) and time.monotonic() < deadline:
            time.sleep(0.1)
    left = _running(system, manifests)
    if left:
        raise IdentityError(f"The control plane's process {left[0]} does not end. Reboot, then run the repair again.")


def _running(system: System, manifests: dict[str, Manifest]) -> list[int]:
    host_network = os.readlink(system.path("/proc/self/ns/net"))
    pids = []
    for directory in system.glob("/proc/[0-9]*"):
        with contextlib.suppress(OSError):  # It has just ended.
            program, *arguments = (system.read(f"{directory}/cmdline") or "").split("\0")
            component = posixpath.basename(program)
            if component not in manifests:
                continue
            flag = _MARKS[component]
            value = manifests[component].flags.get(flag, "")
            marked = f"--{flag}={value}" in arguments or (f"--{flag}", value) in zip(arguments, arguments[1:])
            if marked and os.readlink(system.path(f"{directory}/ns/net")) == host_network:
                pids.append(int(posixpath.basename(directory)))
    return pids
