"""A host in a directory, whose commands are answered from a table."""

import json
import subprocess

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Address, Link

PUBLIC_MAC = "96:00:00:00:00:0b"
MAC = "86:00:00:00:00:0b"


def link(name, *addresses, **fields):
    """Addresses are such as "10.0.0.11/32" or "10.0.0.11/32 dynamic"."""
    parsed = []
    for text in addresses:
        cidr, *flags = text.split()
        ip, prefix = cidr.split("/")
        parsed.append(Address(ip, int(prefix), **dict.fromkeys(flags, True)))
    return Link(name, addresses=tuple(parsed), **fields)


def ip_entry(described, index=2, **extra):
    """A Link as `ip -json -details address` prints it."""
    addresses = [
        {"local": each.ip, "prefixlen": each.prefix, "scope": "global"}
        | {flag: True for flag in ("dynamic", "secondary") if getattr(each, flag)}
        for each in described.addresses
    ]
    return {
        "ifindex": index,
        "ifname": described.name,
        "flags": ["UP", "LOWER_UP"] if described.up else [],
        "mtu": described.mtu,
        "link_type": "ether" if described.mac else "none",
        "address": described.mac,
        "addr_info": addresses,
        **({"linkinfo": {"info_kind": described.kind}} if described.kind else {}),
        **({"master": described.master} if described.master else {}),
        **({"link": described.parent} if described.parent else {}),
        **extra,
    }


class FakeSystem(System):
    def __init__(self, root, files=None):
        super().__init__(str(root))
        self.commands = []
        self.entries = []
        self.routes = {"-4": [], "-6": []}
        self.statuses = {"getent": 2, "systemctl is-active": 3}
        self.effects = {}
        self.put({"/proc/sys/kernel/hostname": "w1\n", **(files or {})})

    def put(self, files):
        for path, text in files.items():
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.path(path).write_bytes(text.encode())

    def set_links(self, *links):
        self.entries = [ip_entry(each, index) for index, each in enumerate(links, 2)]

    def attempt(self, *argv, timeout=60, stdin=""):
        if argv[:2] == ("ip", "-json"):
            return subprocess.CompletedProcess(argv, 0, json.dumps(self.routes.get(argv[2], self.entries)), "")
        line = " ".join(argv)
        self.commands.append(line)
        if argv[0] == "hostname":
            self.put({"/proc/sys/kernel/hostname": argv[1]})
        for start, effect in self.effects.items():
            if line.startswith(start):
                effect()
        status = next((status for start, status in self.statuses.items() if line.startswith(start)), 0)
        return subprocess.CompletedProcess(argv, status, "", "")
