"""Which layout a host has."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._model.errors import IdentityError
from ..._model.start import RANCHER_LAYOUTS
from ..disk import Disk
from ..service import ServiceState, service_states
from ..system import System
from ..systemd.unit import Unit, find_unit
from . import foreign
from .installers import INSTALLERS, KUBEADM, UNIT, rancher_drop_in, with_kubeadm_installed
from .settings import Start
from .standalone import resolve_unit

_RUNS_K3S = re.compile(r"(?m)^ExecStart=\S*k3s[\s\\]+(server|agent)")


class Layout(NamedTuple):
    name: str
    disk: Disk
    unit: str | None = None
    service: ServiceState = ServiceState()
    installed: bool = True
    server: bool | None = False  # None where k3s or RKE2 has no role yet.
    predictable: bool = True
    process: foreign.Process | None = None  # Of a kubelet that is not its unit's main process.
    variable: str | None = None
    generated: tuple[str, ...] = ()
    lasting_setting: str | None = None
    refusal: str | None = None

    @property
    def rancher(self) -> bool:
        return self.name in RANCHER_LAYOUTS

    def resolve(self, disk: Disk) -> Start:
        """The next start, if the host's files were these."""
        if not self.predictable:
            raise IdentityError("The kubelet's next start cannot be predicted: no systemd unit runs it directly.")
        if self.rancher:
            from .rancher import resolve_rancher  # A node compiles what it imports, at every run.

            return resolve_rancher(disk, self.name, Unit(disk, self.unit) if self.unit else None)
        return resolve_unit(disk, Unit(disk, UNIT), self.generated)


def detect_layout(system: System, installer: str | None = None) -> Layout | None:
    """`installer` counts only where nothing is installed."""
    disk = Disk(system)
    units = _units(disk)
    booted = disk.exists("/run/systemd/system")
    states = service_states(system, *units) if units and booted else [ServiceState()] * len(units)
    # An uninstalled k3s or a kubeadm reset can leave a unit behind, and RKE2 always has one for each role.
    ranked = sorted(zip(units, states), key=lambda pair: _standing(disk, *pair), reverse=True)
    layout = _of_unit(disk, *ranked[0]) if ranked else None
    if layout is None or not layout.predictable or not (layout.service.active or layout.service.crashing):
        layout = _with_foreign_process(disk, layout)
    if installer and (layout is None or (installer == "kubeadm" and _awaits_kubeadm(layout))):
        return _declared(disk, installer, layout)
    rivals = [unit for unit, state in ranked if _standing(disk, unit, state) == _standing(disk, *ranked[0])]
    if layout is None or len(rivals) < 2 or layout.refusal:
        return layout
    if all(unit.startswith("rke2") for unit in rivals) and not any(_standing(disk, *ranked[0])):
        return layout._replace(server=None, unit=None, installed=False)
    return layout._replace(refusal=f"{' and '.join(rivals)} could each be this node's service. Disable all but one.")


def _units(disk: Disk) -> list[str]:
    """The k3s installer can give its unit any suffix."""
    named = [name for name in disk.names("/etc/systemd/system") if re.fullmatch(r"k3s-.*\.service", name)]
    named = [name for name in named if _RUNS_K3S.search(disk.read(f"/etc/systemd/system/{name}") or "")]
    usual = [UNIT, "k3s.service", "k3s-agent.service", "rke2-server.service", "rke2-agent.service", *foreign.UNITS]
    paths = {name: find_unit(disk, name) for name in (*usual, *named)}
    # A masked unit is a link to /dev/null.
    return [name for name, path in paths.items() if path and disk.system.path(path).stat().st_size]


def _standing(disk: Disk, unit: str, state: ServiceState) -> tuple[bool, bool, bool]:
    enabled = unit in disk.names("/etc/systemd/system/multi-user.target.wants")
    return state.active, enabled, state.crashing or state.started > 0


def _of_unit(disk: Disk, name: str, state: ServiceState) -> Layout:
    if name in foreign.UNITS:
        return _foreign(Layout(foreign.UNITS[name], disk, name, state, predictable=False))
    try:
        unit = Unit(disk, name)
    except (PermissionError, IdentityError) as error:
        # The process may still be readable, and `resolve` meets the same error.
        family = next((each for each in RANCHER_LAYOUTS if name.startswith(each)), "unknown")
        return Layout(family, disk, name, state, refusal=f"{name} cannot be read: {error}")
    if unit.program in RANCHER_LAYOUTS:
        server = "server" in [word.text.value for word in unit.argv[1:3]]
        layout = Layout(unit.program, disk, name, state, server=server)
        if disk.exists(rancher_drop_in(unit.program)):
            advice = "Rancher builds this machine's successor without the change. Make it in the Cluster's "
            return layout._replace(lasting_setting=advice + "machineSelectorConfig, or the registration command.")
        return layout
    direct = name == UNIT and unit.program == "kubelet"
    installer = next((each for each in INSTALLERS if direct and each.recognizes(disk, unit)), None)
    if installer is None:
        return _foreign(Layout("unknown", disk, name, state, predictable=direct))
    layout = Layout(installer.layout, disk, name, state, variable=installer.variable, generated=installer.generated)
    return layout._replace(lasting_setting=installer.lasting_setting)


def _foreign(layout: Layout) -> Layout:
    what = "This kubelet's layout is unknown, and" if layout.name == "unknown" else f"The {layout.name} layout"
    return layout._replace(refusal=f"{what} is only read, never written. {foreign.ADVICE[layout.name]}")


def _with_foreign_process(disk: Disk, layout: Layout | None) -> Layout | None:
    if layout and layout.name == "rke2":
        return layout  # Its kubelet can outlive it.
    process = foreign.find_kubelet(disk.system)
    if process is None:
        return layout
    if layout and not layout.predictable:
        return layout._replace(process=process)
    if layout and layout.unit and f"/{layout.unit}" in (disk.read(f"/proc/{process.pid}/cgroup") or ""):
        return layout  # It started a moment ago.
    return _foreign(Layout(process.layout, disk, predictable=False, process=process))


def _awaits_kubeadm(layout: Layout) -> bool:
    """The kubelet's package is there, and kubeadm's is not."""
    return layout.unit == UNIT and layout.predictable and len(Unit(layout.disk, UNIT).command) == 1


def _declared(disk: Disk, installer: str, partial: Layout | None) -> Layout:
    if installer in RANCHER_LAYOUTS:
        return Layout(installer, disk, installed=False, server=None)
    unit = partial.unit if partial else None
    return Layout(installer, with_kubeadm_installed(disk), unit, installed=False, variable=KUBEADM.variable)
