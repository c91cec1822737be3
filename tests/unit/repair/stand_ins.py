"""An in-memory stand-in for the API server, and a host that only records its module calls. The lab has real ones."""

import copy
import itertools
import re
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError, Kube
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.observe import parse_node
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    Address,
    HostNetwork,
    HostView,
    Identity,
    Kubelet,
    Link,
    Machine,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.plan import HostPlan
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.site import Site

NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
PUBLIC, PRIVATE = "203.0.113.11", "10.0.0.11"


def raw_node(name="w1", address=PUBLIC, ready=True, metadata=None, **spec):
    return {
        "metadata": {"name": name, "uid": f"uid-{name}", "labels": {}, "annotations": {}, **(metadata or {})},
        "spec": spec,
        "status": {
            "addresses": [{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}],
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def _merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            _merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


class Api(Kube):
    def __init__(self, *nodes):
        self.objects = {}
        self.writes = []
        self.before_write = lambda: None
        self.kubelets_run = self.healthz = True
        self._counter = itertools.count(1)
        for node in nodes:
            self.put(f"{NODES}/{node['metadata']['name']}", node)

    def put(self, path, thing):
        self.objects[path] = copy.deepcopy(thing)
        self.objects[path].setdefault("metadata", {})["resourceVersion"] = str(next(self._counter))
        return self.objects[path]

    def node(self, name="w1"):
        return self.objects[f"{NODES}/{name}"]

    def raw(self, method, path, body=None, headers=None, seconds=0):
        if not self.healthz:
            raise ApiError("no route to host", 503)
        return b"ok"

    def request(self, method, path, body=None, headers=None):
        url = urlsplit(path)
        if method == "GET":
            return copy.deepcopy(self._get(url.path, "limit" in parse_qs(url.query)))
        self.before_write()
        self.writes.append((method, path, (headers or {}).get("Content-Type")))
        if path.endswith("/eviction"):
            return {}
        if method == "POST":
            created = self.put(f"{path}/{body['metadata']['name']}", body)
            created["metadata"]["uid"] = f"uid-{next(self._counter)}"
            return created
        path = path.removesuffix("/status")
        stored = self._get(path, False)
        expected = body.get("preconditions") or body.get("metadata", {})
        if any(expected[key] != stored["metadata"][key] for key in ("uid", "resourceVersion") if key in expected):
            raise ApiError("conflict", 409)
        if method == "DELETE":
            return self.objects.pop(path)
        _merge(stored, body)
        return self.put(path, stored)

    def _get(self, path, is_list):
        if is_list:
            scopes = {key: (key, re.sub("/namespaces/[^/]+", "", key)) for key in self.objects}
            listed = [key for key, paths in scopes.items() if any(each.startswith(f"{path}/") for each in paths)]
            return {"items": [self.objects[key] for key in listed]}
        if path.startswith(LEASES) and path not in self.objects:
            return {"spec": {"renewTime": str(next(self._counter) if self.kubelets_run else 0)}}
        if path not in self.objects:
            raise ApiError("not found", 404)
        return self.objects[path]


class Host:
    """`effects` maps a call, as `calls` lists it, to a function that runs in its place."""

    def __init__(self, notes=None, **effects):
        self.calls = []
        self.notes = notes or {}
        self.effects = effects

    def __call__(self, module, /, **args):
        call = args.get("state") or {"always": "restart", "never": "write"}.get(args.get("restart"), module)
        self.calls.append(call)
        self.notes.update(args.get("notes") or {})
        self.effects.get(call, lambda: None)()
        return {"changed": module != "_transaction", "notes": self.notes, "host": {"kubelet": {"active": True}}}


def view(server_id=1011, **kubelet):
    links = (
        Link("eth0", "96:00:00:00:00:0b", addresses=(Address(PUBLIC, 32),)),
        Link("ens10", "86:00:00:00:00:0b", addresses=(Address(PRIVATE, 32),)),
    )
    fields = {"layout": "kubeadm", "active": True, "running": Identity(), "next_start": Identity(), **kubelet}
    return HostView(Machine(hetzner_server_id=server_id), HostNetwork(links), kubelet=Kubelet(**fields))


def fleet(api, ccm=None, cluster=True):
    nodes = [parse_node(node) for node in api.items(NODES)]
    members = [SimpleNamespace(node=node, host=None, is_control_plane=node.name.startswith("cp")) for node in nodes]
    return SimpleNamespace(members=members, hcloud_ccm=ccm, observations=SimpleNamespace(cluster=cluster or None))


def site(api, host, *fixes, name="w1", hcloud=None, ccm=None, check_mode=False, **plan):
    node = api.find(f"{NODES}/{name}")
    host_plan = HostPlan(name, node and parse_node(node), **{"view": view(), **plan}, fixes=fixes)
    return Site(host_plan, fleet(api, ccm), SimpleNamespace(kube=api, hcloud=hcloud), host, "run", check_mode, 0.05)
