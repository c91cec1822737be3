"""A stand-in for Hetzner's cloud controller manager. It runs in a pod, on the standard library alone.

It imitates the start-up failures, the initialization of Nodes, the refresh of their addresses and the deletion of
Nodes whose server is gone. It has no routes, load balancers, Robot servers or IPv6.
"""

import json
import os
import signal
import ssl
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

Object = dict[str, Any]

UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
PROVIDED_IP = "alpha.kubernetes.io/provided-node-ip"
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
LIFECYCLE_SECONDS = 5
REFRESH_SECONDS = 300


class Refusal(Exception):
    """This Node cannot be handled now."""


def parse_flags(arguments: Sequence[str]) -> dict[str, str]:
    """As Go's pflag reads them: the last one wins, and only a flag that is no switch takes the next word."""
    switches = {"allocate-node-cidrs", "allow-untagged-cloud", "configure-cloud-routes", "leader-elect"}
    flags = {}
    words = iter(arguments)
    for word in words:
        if not word.startswith("-"):
            raise SystemExit(f'"cloud-controller-manager" does not take any arguments, got ["{word}"]')
        name, equals, value = word.lstrip("-").partition("=")
        flags[name] = value if equals else "true" if name in switches else next(words, "")
    return flags


def check_start(version: tuple[int, ...], flags: Mapping[str, str], environment: Mapping[str, str]) -> None:
    """Exit where that version of the real one would."""
    routes = bool(environment.get("HCLOUD_NETWORK")) and environment.get("HCLOUD_NETWORK_ROUTES_ENABLED") != "false"
    if not flags.get("cloud-provider"):
        raise SystemExit("--cloud-provider cannot be empty")
    if not environment.get("HCLOUD_TOKEN"):
        raise SystemExit('environment variable "HCLOUD_TOKEN" is required')
    if routes and environment.get("ROBOT_ENABLED") == "true":
        raise SystemExit("using Routes with Robot is not supported")
    if flags.get("allow-untagged-cloud") != "true":
        raise SystemExit("no ClusterID found")
    cidr = flags.get("cluster-cidr", "")
    if routes and flags.get("configure-cloud-routes") != "false":
        if version < (1, 21) and not cidr:
            raise SystemExit('failed to parse cidr value:"" with error:invalid CIDR address: ')
        if not cidr or "," in cidr:
            print(f"create routes provider: invalid CIDR address: {cidr}")
    if version < (1, 30, 1):
        # The real one panics at its first server, which has no `datacenter` any more.
        raise SystemExit("panic: runtime error: invalid memory address or nil pointer dereference")


def node_addresses(node: Object, server: Object, network: int | None) -> list[Object]:
    offered = [("Hostname", server["name"])]
    if public := server["public_net"]["ipv4"]:
        offered.append(("ExternalIP", public["ip"]))
    offered += [("InternalIP", each["ip"]) for each in server["private_net"] if each["network"] == network]
    provided = [ip for ip in node["metadata"].get("annotations", {}).get(PROVIDED_IP, "").split(",") if ip]
    for ip in provided:
        if ip not in (address for _, address in offered):
            raise Refusal(f"failed to get node address from cloud provider that matches ip: {ip}")
    offered.sort(key=lambda each: each[1] not in provided)
    return [{"type": kind, "address": address} for kind, address in offered]


def request(url: str, token: str, method: str = "GET", body: Object | None = None, ca: Path | None = None) -> Object:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/merge-patch+json"}
    message = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers, method=method)
    context = ssl.create_default_context(cafile=ca) if ca else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with urllib.request.urlopen(message, timeout=30, context=context) as answer:
        found: Object = json.load(answer)
    return found


def kubernetes(path: str, method: str = "GET", body: Object | None = None) -> Object:
    server = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    token = (SERVICE_ACCOUNT / "token").read_text()
    return request(f"{server}/api/v1/{path}", token, method, body, SERVICE_ACCOUNT / "ca.crt")


class Controller:
    def __init__(self, endpoint: str, token: str, network: str, api: Callable[..., Object] = kubernetes) -> None:
        self.endpoint = endpoint
        self.token = token
        self.api = api
        found = self.look_up("network", network) if network else None
        if network and not found:
            raise SystemExit(f"Network {network} not found")
        self.network: int | None = found["id"] if found else None

    def look_up(self, kind: str, key: str) -> Object | None:
        path = f"{kind}s/{key}" if key.isdigit() else f"{kind}s?name={urllib.parse.quote(key)}"
        try:
            answer = request(f"{self.endpoint}/{path}", self.token)
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return None
            raise
        return answer.get(kind) or next(iter(answer[f"{kind}s"]), None)

    def server_of(self, node: Object) -> Object | None:
        """By providerID if the Node has one, and then never by name."""
        provider_id = node["spec"].get("providerID")
        if provider_id and not provider_id.startswith("hcloud://"):
            raise Refusal(f"providerID does not have one of the expected prefixes: {provider_id}")
        return self.look_up(
            "server", provider_id.removeprefix("hcloud://") if provider_id else node["metadata"]["name"]
        )

    def reconcile(self, node: Object, refresh: bool) -> None:
        name = node["metadata"]["name"]
        taints = node["spec"].get("taints", [])
        kept = [taint for taint in taints if taint["key"] != UNINITIALIZED]
        ready = any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])
        if ready and kept == taints and not refresh:
            return
        server = self.server_of(node)
        if server is None:
            if ready:
                raise Refusal("no matching server found for node")
            self.api(f"nodes/{name}", "DELETE")
            print(f"{name}: deleted, since it is not Ready and has no server")
        elif kept != taints or refresh:
            addresses = node_addresses(node, server, self.network)
            if addresses != node["status"].get("addresses"):
                node = self.api(f"nodes/{name}/status", "PATCH", {"status": {"addresses": addresses}})
                print(f"{name}: addresses set to {', '.join(each['address'] for each in addresses)}")
            if kept != taints:
                self.initialize(node, server)

    def initialize(self, node: Object, server: Object) -> None:
        name = node["metadata"]["name"]
        labels = {
            "node.kubernetes.io/instance-type": server["server_type"]["name"],
            "topology.kubernetes.io/region": server["location"]["name"],
        }
        patch = {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"], "labels": labels},
            "spec": {
                "providerID": f"hcloud://{server['id']}",
                "taints": [taint for taint in node["spec"]["taints"] if taint["key"] != UNINITIALIZED],
            },
        }
        self.api(f"nodes/{name}", "PATCH", patch)
        print(f"{name}: initialized as hcloud://{server['id']}")

    def reconcile_all(self, refresh: bool) -> None:
        for node in self.api("nodes")["items"]:
            try:
                self.reconcile(node, refresh)
            except (Refusal, OSError) as error:
                print(f"{node['metadata']['name']}: {error}")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # PID 1 ignores a signal that it does not handle.
    version = os.environ["STAND_IN_VERSION"]
    print(f"Stand-in for hcloud-cloud-controller-manager {version}")
    check_start(tuple(map(int, version.lstrip("v").split("."))), parse_flags(sys.argv[1:]), os.environ)
    network = os.environ.get("HCLOUD_NETWORK", "")
    controller = Controller(os.environ["HCLOUD_ENDPOINT"], os.environ["HCLOUD_TOKEN"], network)
    next_refresh = time.monotonic()
    while True:
        refresh = time.monotonic() >= next_refresh
        try:
            controller.reconcile_all(refresh)
            if refresh:
                next_refresh = time.monotonic() + float(os.environ.get("STAND_IN_REFRESH_SECONDS", REFRESH_SECONDS))
        except OSError as error:
            print(f"Cannot list Nodes: {error}")
        time.sleep(LIFECYCLE_SECONDS)


if __name__ == "__main__":
    main()
