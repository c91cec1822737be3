"""The whole of the host's view, in one pass that changes nothing and fails for no part."""

from __future__ import annotations

import os
from dataclasses import replace

from .._model.host import Hostname, HostNetwork, HostView, Kubelet
from .hostname import observe_hostname
from .journal import unfinished
from .layouts.detect import detect_layout
from .layouts.kubelet import control_plane_of, observe_kubelet, resolve_name, unless_unreadable
from .links import observe_network
from .machine import observe_machine
from .system import System


def observe_host(system: System, installer: str | None = None) -> HostView:
    unchecked: list[str] = []
    network, hostname = HostNetwork(), Hostname()
    layout = start = control_plane = repair = None
    with unless_unreadable("The links", unchecked):
        network = observe_network(system, unchecked)
    with unless_unreadable("The hostname", unchecked):
        hostname = observe_hostname(system, unchecked)
    # None would claim that the host has no kubelet.
    kubelet: Kubelet | None = Kubelet(write_refusal="The kubelet's service could not be read.")
    with unless_unreadable("The kubelet's service", unchecked):
        layout = detect_layout(system, installer)
        kubelet, start = observe_kubelet(layout, unchecked) if layout else (None, None)
    if layout and kubelet and kubelet.next_start and not layout.rancher:
        kubelet = replace(kubelet, name_resolves_to=resolve_name(system, kubelet.next_start, hostname.running))
    with unless_unreadable("The control plane", unchecked):
        control_plane = control_plane_of(system, layout, start, network)
    with unless_unreadable("Unfinished repairs", unchecked):
        repair = unfinished(system)
    machine = observe_machine(system, unchecked)
    return HostView(machine, network, hostname, kubelet, control_plane, repair, os.geteuid() == 0, tuple(unchecked))
