"""The hostname, and whatever would set another one."""

from __future__ import annotations

import json
import re
from typing import Iterator

from .._model.host import Hostname, HostnameWriter
from .system import System

HOLD_SCRIPT = "/etc/nodeanchor/hold-hostname"
# The network stage was cloud-init.service before cloud-init 24.3.
CLOUD_INIT_STAGES = ("cloud-init-local", "cloud-init", "cloud-init-network", "cloud-config", "cloud-final")
# DHCP clients leave a static hostname alone, except with these settings. Group 1 is the value that "no" replaces.
FORCED_DHCP_NAME = {
    "/etc/dhcpcd.conf": re.compile(
        r"^[ \t]*env[ \t]+force_hostname=[\"']?(yes|true|1)\b", re.MULTILINE | re.IGNORECASE
    ),
    "/etc/sysconfig/network/dhcp": re.compile(r"^DHCLIENT_SET_HOSTNAME=[\"']?(yes)\b", re.MULTILINE),
}

_INSTANCE_DATA = "/run/cloud-init/instance-data.json"
# Only these keys are taken from user-data, which holds secrets.
_CLOUD_KEY = re.compile(
    r"""^\ufeff?["']?(preserve_hostname|prefer_fqdn_over_hostname|hostname|fqdn)["']?[ \t]*:[ \t]+["']?([\w.-]+)""",
    re.MULTILINE,
)
_FQDN_DISTROS = ("almalinux", "amazon", "centos", "cloudlinux", "eurolinux", "fedora", "miraclelinux", "rhel", "rocky")


def observe_hostname(system: System, unchecked: list[str] | None = None) -> Hostname:
    """Without root, user-data cannot be read: that adds a sentence to `unchecked`, and cloud-init is not judged."""
    running = running_hostname(system)
    static = static_hostname(system)
    writers = list(_boot_writers(system, static))
    try:
        writers += _cloud_init_writer(system, running)
    except PermissionError as error:
        if unchecked is not None:
            unchecked.append(f"whether cloud-init would rename the host: {error.filename} needs root")
    others = (writer for writer in writers if (writer.would_set or "").lower() != running.lower())
    return Hostname(running, static, tuple(others))


def running_hostname(system: System) -> str:
    return (system.read("/proc/sys/kernel/hostname") or "").strip()


def static_hostname(system: System) -> str | None:
    name = re.search(r"^\s*([^#\s]+)", system.read("/etc/hostname") or "", re.MULTILINE)
    return name[1] if name else None


def hold_drop_in(stage: str) -> str:
    return f"/etc/systemd/system/{stage}.service.d/nodeanchor-hostname.conf"


def _boot_writers(system: System, static: str | None) -> Iterator[HostnameWriter]:
    forced = re.search(r"(?:^|\s)systemd\.hostname=(\S+)", system.read("/proc/cmdline") or "")
    if forced:
        yield HostnameWriter("the kernel command line", "/proc/cmdline", forced[1], preventable=False)
    elif static is None:
        yield HostnameWriter("DHCP", "/etc/hostname")
    else:
        yield HostnameWriter("/etc/hostname", "/etc/hostname", static)
    for path, setting in FORCED_DHCP_NAME.items():
        if setting.search(system.read(path) or ""):
            yield HostnameWriter("DHCP", path)


def _cloud_init_writer(system: System, running: str) -> Iterator[HostnameWriter]:
    """The name that cloud-init sets whenever it takes the host for a new instance, as after `cloud-init clean`."""
    instance_data = system.read(_INSTANCE_DATA)
    held = all(system.path(path).exists() for path in (HOLD_SCRIPT, hold_drop_in("cloud-final")))
    if not instance_data or held or system.path("/etc/cloud/cloud-init.disabled").exists():
        return
    values, sources = _cloud_config(system)
    if _is_true(values.get("preserve_hostname", "")):
        return
    metadata = json.loads(instance_data).get("ds", {}).get("meta_data", {})
    offered = str(metadata.get("local-hostname") or running)
    if re.fullmatch(r"\d+(\.\d+){3}", offered):
        offered = f"ip-{offered.replace('.', '-')}"
    hostname = values.get("hostname", "")
    fqdn = values.get("fqdn") or (hostname if "." in hostname else offered)
    if not hostname or ("fqdn" not in values and "." in hostname):
        hostname = fqdn.split(".")[0]
    prefers_fqdn = values.get("prefer_fqdn_over_hostname", str(values.get("distro") in _FQDN_DISTROS))
    source = sources.get("hostname") or sources.get("fqdn") or "the cloud's metadata"
    yield HostnameWriter("cloud-init", source, fqdn if _is_true(prefers_fqdn) else hostname)


def _cloud_config(system: System) -> tuple[dict[str, str], dict[str, str]]:
    """The winning value of each key about the hostname, and its file."""
    values, sources = {}, {}
    for path in (
        "/etc/cloud/cloud.cfg",
        *system.glob("/etc/cloud/cloud.cfg.d/*.cfg"),
        "/var/lib/cloud/instance/vendor-cloud-config.txt",
        "/var/lib/cloud/instance/cloud-config.txt",
    ):
        text = system.read(path) or ""
        for key, value in _CLOUD_KEY.findall(text):
            if value != "null":
                values[key], sources[key] = value, path
        distro = re.search(r"^[ \t]+distro:[ \t]+(\w+)", text, re.MULTILINE)
        if distro:
            values["distro"] = distro[1]
    return values, sources


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes", "on", "1")
