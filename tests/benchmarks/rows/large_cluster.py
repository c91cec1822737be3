"""The audit of 5000 Nodes with no SSH, beside `k8s_info` merely listing them. The API server and etcd are real."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError, Kube
from tests.benchmarks.harness import CPU, MEMORY, BenchmarkError, Command, Comparison, Target
from tests.lab import build, requirements
from tests.lab.commands import LabError, run, wait_until
from tests.lab.playbook import ANSIBLE_PLAYBOOK, ansible_environment

NODES = 5000
TOKEN = "benchmark"
LISTING = """\
- hosts: localhost
  gather_facts: false
  tasks:
    - kubernetes.core.k8s_info: {kind: Node}
      register: listed
    - debug: {msg: "{{ listed.resources | length }} nodes"}
"""


def comparisons(scratch: Path) -> Iterator[Comparison]:
    try:
        requirements.insist()
    except LabError as error:
        raise BenchmarkError(str(error)) from None
    with api_server(build.rootfs(), scratch) as kubeconfig:
        kube = Kube(str(kubeconfig))
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: kube.raw("POST", "/api/v1/nodes", node(number)), range(NODES)))
        environment = ansible_environment(scratch) | {"KUBECONFIG": str(kubeconfig)}
        environment["ANSIBLE_COLLECTIONS_PATH"] += os.pathsep + os.environ["NODEANCHOR_PEERS"]
        (scratch / "listing.yml").write_text(LISTING)

        def playbook(*arguments: str | Path) -> Command:
            return Command([ANSIBLE_PLAYBOOK, *arguments], lambda output: f"{NODES} nodes" in output, environment)

        yield Comparison(
            f"Audit of {NODES} Nodes from a real kube-apiserver, no SSH",
            playbook("nodeanchor.identity.audit", "--extra-vars=nodeanchor_inspect_hosts=false"),
            "`kubernetes.core.k8s_info` listing them",
            playbook(scratch / "listing.yml"),
            [Target(CPU, 0.25), Target(MEMORY, 500, absolute=True)],
        )


@contextmanager
def api_server(rootfs: Path, scratch: Path) -> Iterator[Path]:
    """The lab's etcd and kube-apiserver on loopback, with no controller to react to the Nodes. Yields a kubeconfig."""
    etcd, peer, port = free_ports(3)
    key, tokens, kubeconfig = scratch / "key.pem", scratch / "tokens.csv", scratch / "kubeconfig"
    key.write_text(run("chroot", rootfs, "openssl", "genrsa", "2048").stdout)
    tokens.write_text(f"{TOKEN},benchmark,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(scratch / "apiserver.crt")}
    config = {
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": {"token": TOKEN}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    kubeconfig.write_text(json.dumps(config))
    commands = [
        [
            str(rootfs / "usr/bin/etcd"),
            f"--data-dir={scratch}/etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls=http://127.0.0.1:{etcd}",
            f"--advertise-client-urls=http://127.0.0.1:{etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-advertise-peer-urls=http://127.0.0.1:{peer}",
            f"--initial-cluster=default=http://127.0.0.1:{peer}",
        ],
        [
            str(rootfs / "usr/local/bin/kube-apiserver"),
            f"--etcd-servers=http://127.0.0.1:{etcd}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--cert-dir={scratch}",
            f"--token-auth-file={tokens}",
            "--service-account-issuer=benchmark",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        ],
    ]
    with ExitStack() as stack:
        log = stack.enter_context((scratch / "servers.log").open("w"))
        for command in commands:
            server = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(server.kill)
        wait_until(lambda: (scratch / "apiserver.key").exists() and is_ready(kubeconfig), "the API server is ready")
        yield kubeconfig


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def is_ready(kubeconfig: Path) -> bool:
    try:
        return Kube(str(kubeconfig)).raw("GET", "/readyz") == b"ok"
    except ApiError:
        return False


def node(number: int) -> dict[str, Any]:
    """A healthy Node with the labels, conditions and images of one that has run for a while."""
    name, place = f"worker-{number}", f"{number // 250}.{number % 250 + 2}"
    resources = {"cpu": "8", "memory": "16Gi", "ephemeral-storage": "160Gi", "pods": "110"}
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), "2026-01-05T10:00:00Z")
    conditions = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    labels = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
    return {
        "metadata": {"name": name, "labels": labels, "annotations": {"node.alpha.kubernetes.io/ttl": "300"}},
        "spec": {"podCIDR": f"10.{128 + number // 250}.{number % 250}.0/24"},
        "status": {
            "addresses": [{"type": "InternalIP", "address": f"10.0.{place}"}, {"type": "Hostname", "address": name}],
            "capacity": resources,
            "allocatable": resources,
            "conditions": [
                {"type": kind, "status": status, "reason": f"Kubelet{kind}", "message": "kubelet is well", **times}
                for kind, status in conditions.items()
            ],
            "images": [
                {
                    "names": [f"registry.example/app-{image}{tag}" for tag in (f"@sha256:{image:064x}", ":v1")],
                    "sizeBytes": 10**8,
                }
                for image in range(10)
            ],
            "nodeInfo": {
                **dict.fromkeys(("machineID", "systemUUID", "bootID"), f"{number + 1:032x}"),
                "kubeletVersion": "v1.34.3",
                "osImage": "Debian GNU/Linux 12 (bookworm)",
            },
        },
    }
