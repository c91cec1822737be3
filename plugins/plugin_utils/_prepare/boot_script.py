"""Pins the node's name and address, once, before cloud-init runs any runcmd. From nodeanchor.identity.user_data."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

UNITS = {"kubeadm": ["kubelet"], "k3s": ["k3s", "k3s-agent"], "rke2": ["rke2-server", "rke2-agent"]}
JOINED = ("var/lib/kubelet/pki/kubelet-client-current.pem", "var/lib/rancher/*/agent/client-kubelet.crt")
RESULT = "etc/nodeanchor/identity.env"
ROOT = Path("/")


def run(*argv: str) -> str:
    return subprocess.check_output(argv, encoding="utf-8")


def write(path: str, *lines: str) -> None:
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text("\n".join(lines) + "\n")


def fitting(links: list[Any], networks: list[str]) -> list[tuple[str, str]]:
    """Each link's own addresses in these networks. A secondary one or a static /32 beside them is a VIP."""
    found = []
    for link in links:
        if "UP" not in link["flags"] or "NO-CARRIER" in link["flags"] or "LOOPBACK" in link["flags"]:
            continue
        ranks = {}
        for info in link["addr_info"]:
            ip = ip_address(info["local"])
            if any(ip in ip_network(network) for network in networks):
                added = any(map(info.get, ("secondary", "deprecated", "temporary")))
                ranks[str(ip)] = (added, not info.get("dynamic") and info["prefixlen"] == ip.max_prefixlen)
        found += [(ip, link["ifname"]) for ip, rank in ranks.items() if rank == min(ranks.values())]
    return found


def await_address(networks: list[str], deadline: float) -> tuple[str, str]:
    while True:
        found = fitting(json.loads(run("ip", "-json", "address")), networks)
        if len(found) == 1:
            return found[0]
        if found or time.monotonic() >= deadline:
            sys.exit(f"nodeanchor: one address must lie in {networks}, and the host has {found or 'none'}")
        time.sleep(1)


def set_hostname(name: str) -> None:
    if len(name) > 63 or not all(re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in name.split(".")):
        sys.exit(f"nodeanchor: the server's name {name!r} is not a Node name")
    write("etc/cloud/cloud.cfg.d/99-nodeanchor-hostname.cfg", "preserve_hostname: true")
    write("etc/hostname", name)
    run("hostname", name)
    hosts = (ROOT / "etc/hosts").read_text()
    if name not in re.sub("#.*", "", hosts).split():
        write("etc/hosts", hosts.rstrip("\n"), f"127.0.1.1 {name}")


def pin(wish: dict[str, Any], name: str, ips: list[str], link: str, flags: list[str]) -> None:
    if wish["installer"] == "kubeadm":
        flags = ["config=/var/lib/kubelet/config.yaml", f"hostname-override={name}", f"node-ip={','.join(ips)}", *flags]
        setting = 'Environment="KUBELET_CONFIG_ARGS=--' + " --".join(flags) + '"'
        write("etc/systemd/system/kubelet.service.d/20-nodeanchor.conf", "[Service]", setting)
        return
    config = {
        "node-name": name,
        "node-ip": ",".join(ips),
        "node-external-ip": ",".join(wish["external_ips"]),
        "advertise-address": wish["external_ips"] and ips[0],
        "flannel-iface": wish["installer"] == "k3s" and link,
        "kubelet-arg+": flags,
    }
    lines = [f"{key}: {json.dumps(value)}" for key, value in config.items() if value]
    write(f"etc/rancher/{wish['installer']}/config.yaml.d/90-nodeanchor.yaml", *lines)


def main(wish: dict[str, Any]) -> None:
    # `cloud-init clean` runs this again, and a registered Node keeps its identity.
    if any(list(ROOT.glob(pattern)) for pattern in JOINED):
        return
    # cloud-init goes on to runcmd after a failure. These keep the node from joining with the public address.
    gates = [f"etc/systemd/system/{unit}.service.d/00-nodeanchor-gate.conf" for unit in UNITS[wish["installer"]]]
    for gate in gates:
        write(gate, f"# Run {sys.argv[0]} to see what is missing.", "[Unit]", f"AssertPathExists=/{RESULT}")
    run("systemctl", "daemon-reload")

    instance = json.loads((ROOT / "run/cloud-init/instance-data.json").read_text())
    name = wish["name"] or str(instance["ds"]["meta_data"].get("local-hostname", "")).lower()
    set_hostname(name)
    deadline = time.monotonic() + wish["wait"]
    found = [await_address(networks, deadline) for networks in wish["networks"]]
    ips, link = [ip for ip, _ in found], min(found, key=lambda each: ":" in each[0])[1]
    flags = ["cloud-provider=external"] if wish["external"] else []
    if wish["external"] and instance["v1"]["cloud_name"] == "hetzner":
        flags.append(f"provider-id=hcloud://{int(instance['v1']['instance_id'])}")
    pin(wish, name, ips, link, flags)
    write(RESULT, f"NODE_NAME={name}", f"NODE_IP={ips[0]}", f"NODE_INTERFACE={link}")
    for gate in gates:
        (ROOT / gate).unlink()
    run("systemctl", "daemon-reload")
