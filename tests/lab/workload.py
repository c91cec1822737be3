"""A web server on every node, and a probe that keeps fetching from each one across the network."""

import ctypes
import http.client
import threading
import time
from contextlib import closing
from pathlib import Path

from tests.lab import images
from tests.lab.cluster import Cluster, Object
from tests.lab.host import Host

NAME = "workload"
PORT = 8080
CLONE_NEWNET = 0x40000000
POD_SPEC: Object = {
    "terminationGracePeriodSeconds": 1,
    "automountServiceAccountToken": False,
    "containers": [
        {
            "name": NAME,
            "image": images.TOOLS,
            "command": ["sh", "-c", f"echo serving; exec busybox httpd -f -p {PORT} -h /etc"],
        }
    ],
}


def deploy(cluster: Cluster) -> None:
    """Run it as a DaemonSet, and return once the cluster is quiet."""
    labels = {"app": NAME}
    template = {"metadata": {"labels": labels}, "spec": {**POD_SPEC, "tolerations": [{"operator": "Exists"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    cluster.apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": NAME}, "spec": spec})
    cluster.wait_until_settled()


def pods(cluster: Cluster) -> dict[str, Object]:
    """By Node."""
    return {pod["spec"]["nodeName"]: pod for pod in cluster.pods(f"--selector=app={NAME}")}


class Probe:
    """While entered, fetches from each of the workload's pods four times a second, from a host that is not its own."""

    def __init__(self, cluster: Cluster) -> None:
        self.failures: list[str] = []
        self.successes = 0
        self._done = threading.Event()
        by_number = {host.machine.number: host for host in cluster.lab.hosts}
        targets = [(pod["metadata"]["name"], pod["status"]["podIP"]) for pod in pods(cluster).values()]
        homes = [by_number[int(address.split(".")[2])] for _, address in targets]
        self._threads = [
            threading.Thread(target=self._watch, args=(homes[index - 1], *target), daemon=True)
            for index, target in enumerate(targets)
        ]

    def __enter__(self) -> "Probe":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    def _watch(self, source: Host, pod: str, address: str) -> None:
        while True:
            try:
                _enter_network(source)
                with closing(http.client.HTTPConnection(address, PORT, timeout=15)) as server:
                    server.request("GET", "/hostname")
                    if (answer := server.getresponse().read().decode().strip()) != pod:
                        raise OSError(f"the answer came from {answer}")
                self.successes += 1
            except (OSError, http.client.HTTPException) as error:
                self.failures.append(f"{time.strftime('%X')} {source.name} to {pod}: {error}")
            if self._done.wait(0.25):
                return


def _enter_network(host: Host) -> None:
    """Move the calling thread, and no other, into the host's network namespace."""
    with Path(f"/proc/{host.pid}/ns/net").open() as namespace:
        if ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(f"cannot enter {host.name}'s network")
