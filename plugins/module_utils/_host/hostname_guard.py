"""Set a hostname, and keep it through reboots, cloud-init and DHCP."""

from __future__ import annotations

import re

from .._model.errors import IdentityError
from .._model.host import Kubelet
from .._model.start import name_problem
from .hostname import CLOUD_INIT_STAGES, FORCED_DHCP_NAME, HOLD_SCRIPT, hold_drop_in, running_hostname, static_hostname
from .system import System
from .transaction import Transaction

PRESERVE_FILE = "/etc/cloud/cloud.cfg.d/99-nodeanchor-hostname.cfg"
_HEADER = "# Written by nodeanchor.identity.stable_hostname.\n"

# User-data and vendor-data beat every file in cloud.cfg.d, and their scripts obey none. So each stage is bracketed.
# The script holds no name of its own, and a later rename by the operator lasts.
_HOLD = r"""# Undoes what one stage of cloud-init does to the hostname.
saved=/run/nodeanchor-hostname

hosts_entries() {
    awk -v name="$1" '{
        sub(/#.*/, "")
        for (i = 2; i <= NF; i++) if (tolower($i) == tolower(name)) { print; next }
    }' /etc/hosts
}

case $1 in
save)
    mkdir -p $saved
    cat /etc/hostname > $saved/static || exit
    hosts_entries "$(uname -n)" > $saved/hosts
    uname -n > $saved/running
    ;;
restore)
    [ -s $saved/running ] || exit 0
    name=$(cat $saved/running)
    [ "$(cat /etc/hostname)" = "$(cat $saved/static)" ] || cat $saved/static > /etc/hostname
    [ "$(uname -n)" = "$name" ] || hostname "$name"
    [ -n "$(hosts_entries "$name")" ] || cat $saved/hosts >> /etc/hosts
    rm -r $saved
    ;;
esac
"""
# ExecStopPost covers a stage that fails. The dashes keep a failure here from failing cloud-init.
_BRACKET = f"""[Service]
ExecStartPre=-/bin/sh {HOLD_SCRIPT} save
ExecStartPost=-/bin/sh {HOLD_SCRIPT} restore
ExecStopPost=-/bin/sh {HOLD_SCRIPT} restore
"""
_UNIT_DIRECTORIES = ("/etc/systemd/system", "/usr/lib/systemd/system", "/lib/systemd/system")


def wanted_hostname(system: System, name: str | None) -> str:
    if name is not None:
        problem = name_problem(name.lower())
        if problem:
            raise IdentityError(f"The hostname cannot be set: {problem}.")
        return name
    running = running_hostname(system)
    if running.split(".")[0] in ("", "(none)", "localhost"):
        raise IdentityError(f"The hostname is {running!r}, which is not worth keeping. Give a name.")
    return running


def check_kubelet_keeps_its_name(kubelet: Kubelet | None, current: str, name: str) -> None:
    """A kubelet with no pinned name takes the hostname at its next start, and its credentials then fit no Node."""
    if kubelet is None or name.lower() == current.lower():
        return
    # An unknown layout hides its credentials, so its running process is the only sign that it has joined.
    registered = kubelet.registered_name or (current.lower() if kubelet.active and kubelet.write_refusal else None)
    pinned = kubelet.next_start is not None and kubelet.next_start.node_name
    if registered and not pinned and name.lower() != registered:
        raise IdentityError(
            f"The kubelet is registered as {registered} and takes its name from the hostname, so renaming the host to "
            f"{name} would cut it off at its next start. Pin the name first, with the repair playbook."
        )


def hold_hostname(change: Transaction, name: str) -> None:
    system = change.system
    if static_hostname(system) != name:
        change.write("/etc/hostname", f"{name}\n")
    _resolve_locally(change, name)
    _stop_cloud_init(change)
    for path, setting in FORCED_DHCP_NAME.items():
        text = system.read(path)
        if text is not None:
            change.write(path, setting.sub(lambda found: found[0][: -len(found[1])] + "no", text))
    # Last, since restoring the files would not undo it.
    if running_hostname(system) != name:
        change.diff.append(f"set the hostname to {name}\n")
        if not change.check_mode:
            system.run("hostname", name)


def _resolve_locally(change: Transaction, name: str) -> None:
    """A name that resolves is left alone: a kubelet with no --node-ip takes its address from the answer."""
    hosts = change.system.read("/etc/hosts") or ""
    if re.search(rf"^[^#\n]*[ \t]{re.escape(name)}(?![^\s#])", hosts, re.MULTILINE | re.IGNORECASE):
        return
    if change.system.attempt("getent", "hosts", name, timeout=30).returncode == 0:
        return
    separator = "\n" if hosts and not hosts.endswith("\n") else ""
    change.write("/etc/hosts", f"{hosts}{separator}127.0.1.1 {name}\n")


def _stop_cloud_init(change: Transaction) -> None:
    if not change.system.path("/etc/cloud/cloud.cfg").exists():
        return
    change.write(PRESERVE_FILE, f"{_HEADER}preserve_hostname: true\n")
    change.write(HOLD_SCRIPT, _HEADER + _HOLD)
    for stage in CLOUD_INIT_STAGES:
        if any(change.system.path(f"{directory}/{stage}.service").is_file() for directory in _UNIT_DIRECTORIES):
            change.write(hold_drop_in(stage), _HEADER + _BRACKET)
