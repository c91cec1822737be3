"""Everything that a run could change, as one flat dictionary, so that two snapshots differ readably."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.lab import ccm
from tests.lab.cluster import Cluster
from tests.lab.host import Host
from tests.lab.lab import Lab

Snapshot = dict[tuple[str, ...], Any]

# What a host changes all by itself, or when anyone logs in.
RESTLESS = re.compile(
    r"/(tmp|var/(cache|log|tmp|lib/(cni|etcd|sudo|systemd|wtmpdb|lastlog)))$"
    r"|/var/lib/kubelet/(pods|plugins.*|device-plugins|pod-resources|\w+_state)$"
    r"|.*/(\.ansible|__pycache__)$"
)


def snapshot(lab: Lab, api: bool = True) -> Snapshot:
    """Keys start with a kind: file, hostname, addresses, kubelet, container and, with the API, node and object."""
    found: Snapshot = dict(_objects(lab.cluster)) if api else {}
    for host in lab.hosts:
        found.update(_files(host))
        if host.pid:
            found.update(_containers(host))
            found["hostname", host.name] = host.hostname
            found["kubelet", host.name] = host.kubelet_pid
            links = json.loads(host.run("ip -json address"))
            found["addresses", host.name] = sorted(each["local"] for link in links for each in link["addr_info"])
    return found


def differences(before: Snapshot, after: Snapshot, *kinds: str) -> Snapshot:
    """What changed, as (before, after), of these kinds or of all."""
    return {
        key: (before.get(key), after.get(key))
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key) and (not kinds or key[0] in kinds)
    }


def _files(host: Host) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The overlay's upper layer holds exactly the files that were ever written."""
    for top, mount_point in ((host.disk / "upper", ""), (host.disk / "kubelet", "/var/lib/kubelet")):
        for directory, subdirectories, names in os.walk(top):
            inside = mount_point + directory.removeprefix(str(top))
            subdirectories[:] = [name for name in subdirectories if not RESTLESS.match(f"{inside}/{name}")]
            for name in names:
                if not RESTLESS.match(f"{inside}/{name}"):
                    path = Path(directory, name)
                    status = path.lstat()
                    content = path.read_bytes() if path.is_file() and not path.is_symlink() else b""
                    facts = (hashlib.sha256(content).hexdigest()[:12], oct(status.st_mode), status.st_uid)
                    yield ("file", host.name, f"{inside}/{name}"), (*facts, status.st_mtime_ns)


def _containers(host: Host) -> Iterator[tuple[tuple[str, ...], Any]]:
    for bundle in Path(f"/proc/{host.pid}/root/run/containerd/io.containerd.runtime.v2.task/k8s.io").glob("*"):
        try:
            labels = json.loads((bundle / "config.json").read_text())["annotations"]
        except (OSError, ValueError):  # It is just starting or ending.
            continue
        pod = labels["io.kubernetes.cri.sandbox-name"]
        if not pod.startswith(ccm.NAME):  # Stories make it crash. Its Deployment is in the snapshot.
            yield ("container", host.name, pod, labels.get("io.kubernetes.cri.container-name", "")), bundle.name[:12]


def _objects(cluster: Cluster) -> Iterator[tuple[tuple[str, ...], Any]]:
    for thing in cluster.get("nodes,deployments,daemonsets,configmaps,secrets", "--all-namespaces")["items"]:
        metadata = thing["metadata"]
        if thing["kind"] == "Node":
            for part in ("uid", "labels", "annotations"):
                yield ("node", metadata["name"], part), metadata.get(part)
            yield ("node", metadata["name"], "spec"), thing["spec"]
            yield ("node", metadata["name"], "addresses"), thing["status"].get("addresses")
        else:
            version = metadata.get("generation") or metadata["resourceVersion"]
            yield ("object", thing["kind"], metadata["namespace"], metadata["name"]), (metadata["uid"], version)
