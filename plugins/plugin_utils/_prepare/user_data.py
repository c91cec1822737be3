"""The cloud-config for a node that joins before anyone can log in."""

from __future__ import annotations

from ipaddress import ip_network
from pathlib import Path
from textwrap import indent

from ...module_utils._model.errors import IdentityError
from .._audit.observations import Declared

# cloud-init runs this directory just before runcmd. bootcmd would be too early to wait in: it holds up
# network-online.target, and Hetzner's images bring the private link up after that.
SCRIPT_PATH = "/var/lib/cloud/scripts/per-instance/00-nodeanchor"

_CLOUD_CONFIG = """#cloud-config
merge_how:
  - name: list
    settings: [append]
  - name: dict
    settings: [no_replace, recurse_list]
write_files:
  - path: {path}
    permissions: "0755"
    content: |
{script}"""


def render_user_data(declared: Declared, wait: int) -> str:
    if declared.installer is None:
        raise IdentityError("Set nodeanchor_installer to kubeadm, k3s or rke2: a new server has none to detect.")
    if declared.external_ips and declared.installer == "kubeadm":
        raise IdentityError(
            "A kubelet cannot publish nodeanchor_external_ip itself. Leave that to the repair playbook."
        )
    wish = {
        "installer": declared.installer,
        "name": declared.node_name,
        "networks": _networks_by_family(declared),
        "external_ips": list(declared.external_ips),
        "external": declared.cloud_provider == "external",
        "wait": wait,
    }
    program = Path(__file__).with_name("boot_script.py").read_text(encoding="utf-8")
    script = f"#!/usr/bin/env python3\n{program}\n\nmain({wish!r})\n"
    return _CLOUD_CONFIG.format(path=SCRIPT_PATH, script=indent(script, " " * 6))


def _networks_by_family(declared: Declared) -> list[list[str]]:
    families: dict[int, list[str]] = {}
    for network in map(ip_network, declared.node_ips or declared.network_cidrs):
        families.setdefault(network.version, []).append(str(network))
    if not families:
        raise IdentityError(
            "Set nodeanchor_network to the network's CIDR: a new server finds its address by that, and not by a name."
        )
    return list(families.values())
