#!/usr/bin/python3
"""A stand-in for k3s and RKE2, installed on a lab host under either name. It shares no code with the collection.

It merges its options by their documented rules, fails where they fail, and runs the real kubelet with the credentials
that `kubeadm join` left. A server with `cluster-init` also runs a real etcd, which nothing uses.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import yaml

PROGRAM = Path(sys.argv[0]).name
DATA = Path("/var/lib/rancher", PROGRAM)
KUBECONFIG = Path("/etc/kubernetes/kubelet.conf")
CA, CLIENT_CERTIFICATE = "/etc/kubernetes/pki/ca.crt", "/var/lib/kubelet/pki/kubelet-client-current.pem"


def flags_from_files() -> list[str]:
    main = Path(os.environ.get(f"{PROGRAM.upper()}_CONFIG_FILE", f"/etc/rancher/{PROGRAM}/config.yaml"))
    drop_ins = sorted(path for path in Path(f"{main}.d").glob("*") if path.suffix in (".yaml", ".yml"))
    merged: dict[str, list[Any]] = {}
    for path in filter(Path.exists, [main, *drop_ins]):
        for key, value in (yaml.safe_load(path.read_text()) or {}).items():
            values = value if isinstance(value, list) else [value]
            merged[key.removesuffix("+")] = merged.get(key[:-1], []) + values if key.endswith("+") else values
    return [f"--{key}={value}" for key, values in merged.items() for value in values]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--node-name", default=os.environ.get(f"{PROGRAM.upper()}_NODE_NAME"))
    parser.add_argument("--node-ip", "-i", action="append", default=[])
    for name in ("node-external-ip", "kubelet-arg"):
        parser.add_argument(f"--{name}", action="append", default=[])
    for name in ("flannel-iface", "advertise-address", "cluster-init"):
        parser.add_argument(f"--{name}")
    options = parser.parse_known_args(flags_from_files() + sys.argv[2:])[0]
    options.node_name = (options.node_name or socket.gethostname()).lower()
    options.node_ip = [ip for entry in options.node_ip for ip in entry.split(",")]
    options.node_external_ip = [ip for entry in options.node_external_ip for ip in entry.split(",")]
    if options.flannel_iface and PROGRAM == "k3s":
        address = address_of(options.flannel_iface)  # Fatal also where node-ip is set.
        options.node_ip = options.node_ip or [address]
    options.node_ip = options.node_ip or [address_of(ask("ip", "-json", "route", "show", "default")[0]["dev"])]
    return options


def ask(*command: str) -> Any:
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout or "[]")


def address_of(link: str) -> str:
    found = [
        each["local"] for shown in ask("ip", "-json", "-4", "address", "show", link) for each in shown["addr_info"]
    ]
    return str(found[0]) if found else sys.exit(f"interface {link} does not have a correct global unicast ip")


def run_etcd(name: str, address: str) -> None:
    directory, peer = DATA / "server/db/etcd", f"http://{address}:2380"
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / "name").exists():
        (directory / "name").write_text(f"{name}-0a1b2c3d")
    member = (directory / "name").read_text()
    settings = {"name": member, "data-dir": str(directory), "initial-cluster": f"{member}={peer}"}
    settings |= {"initial-advertise-peer-urls": peer, "listen-peer-urls": peer}
    settings |= {"advertise-client-urls": f"http://{address}:2379", "listen-client-urls": "http://127.0.0.1:2379"}
    (directory / "config").write_text(yaml.safe_dump(settings))
    etcd = subprocess.Popen(["etcd", f"--config-file={directory}/config"])
    while not (members := ask("etcdctl", "member", "list", "--write-out=json")):
        if etcd.poll() is not None:
            sys.exit("etcd exited")
    if members["members"][0]["peerURLs"] != [peer]:
        sys.exit("this server is a not a member of the etcd cluster")


def publish_addresses(options: argparse.Namespace) -> None:
    """What the embedded cloud controller does."""
    kinds = {"InternalIP": options.node_ip, "ExternalIP": options.node_external_ip, "Hostname": [options.node_name]}
    patch = {"status": {"addresses": [{"type": kind, "address": each} for kind in kinds for each in kinds[kind]]}}
    server = yaml.safe_load(KUBECONFIG.read_text())["clusters"][0]["cluster"]["server"]
    command = ["curl", "--silent", "--fail", "--output", "/dev/null", "--cacert", CA, "--cert", CLIENT_CERTIFICATE]
    command += ["--request", "PATCH", "--header", "Content-Type: application/merge-patch+json", "--data"]
    while subprocess.run([*command, json.dumps(patch), f"{server}/api/v1/nodes/{options.node_name}/status"]).returncode:
        time.sleep(1)


def start_kubelet(options: argparse.Namespace) -> subprocess.Popen[bytes]:
    (DATA / "agent").mkdir(parents=True, exist_ok=True)
    for name, source in (("client-kubelet.crt", CLIENT_CERTIFICATE), ("server-ca.crt", CA)):
        (DATA / "agent" / name).write_text(Path(source).read_text())
    arguments = {"config": "/var/lib/kubelet/config.yaml", "kubeconfig": str(KUBECONFIG)}
    arguments |= {"hostname-override": options.node_name, "node-ip": ",".join(options.node_ip)}
    arguments |= {"cloud-provider": "external"} if options.node_external_ip else {}
    arguments |= dict(each.lstrip("-").split("=", 1) for each in options.kubelet_arg)
    return subprocess.Popen(["kubelet", *(f"--{name}={value}" for name, value in arguments.items())])


def main() -> None:
    options = parse_options()
    if sys.argv[1] == "server":
        (DATA / "server/tls").mkdir(parents=True, exist_ok=True)
        advertised = options.advertise_address or (options.node_external_ip + options.node_ip)[0]
        (DATA / "server/advertised").write_text(advertised)  # For tests to read: there is no API server to ask.
        if options.cluster_init:
            run_etcd(options.node_name, options.node_ip[0])
    child = start_kubelet(options) if KUBECONFIG.exists() else subprocess.Popen(["sleep", "infinity"])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
    if options.node_external_ip and KUBECONFIG.exists():
        publish_addresses(options)
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
