"""What tells this machine from every other."""

from __future__ import annotations

from .._model.host import Machine
from .system import System

_DMI = "/sys/class/dmi/id"


def observe_machine(system: System, unchecked: list[str]) -> Machine:
    def read(path: str) -> str | None:
        try:
            return (system.read(path) or "").strip() or None
        except PermissionError:
            unchecked.append(f"The machine's identity: reading {path} needs root; run with --become.")
            return None

    serial = read(f"{_DMI}/product_serial") if read(f"{_DMI}/sys_vendor") == "Hetzner" else None
    uuid = read(f"{_DMI}/product_uuid")
    return Machine(
        system_uuid=uuid and uuid.lower(),
        boot_id=read("/proc/sys/kernel/random/boot_id"),
        machine_id=read("/etc/machine-id"),
        hetzner_server_id=int(serial) if serial and serial.isdecimal() else None,
    )
