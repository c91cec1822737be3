"""A stand-in for the API server's reads, beneath the real client's paging. The lab tests the real one."""

import json
from urllib.parse import parse_qs, urlsplit

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError, Kube


class KubeStandIn(Kube):
    def __init__(self, objects, failing=None):
        """`failing` maps the end of a path to the HTTP status that it gets, None being no answer."""
        self.server = "https://api.example:6443"
        self.objects = objects
        self.failing = failing or {}
        self.requests = []

    def raw(self, method, path, body=None, headers=None):
        assert method == "GET"
        url = urlsplit(path)
        self.requests.append((url.path, headers))
        for ending, status in self.failing.items():
            if url.path.endswith(ending):
                raise ApiError(f"GET {url.path}: failed ({status})", status)
        steps = url.path.split("/")[3 if url.path.startswith("/api/") else 4 :]
        namespace = steps[1] if steps[0] == "namespaces" else None
        resource, *name = steps[2:] if namespace else steps
        found = [
            raw
            for raw in self.objects
            if f"{raw['kind'].lower()}s" == resource
            and namespace in (None, raw["metadata"].get("namespace"))
            and name in ([], [raw["metadata"]["name"]])
        ]
        if name and not found:
            raise ApiError("not found", 404)
        return json.dumps(found[0] if name else _page(found, parse_qs(url.query))).encode()


def _page(found, query):
    start = int(query.get("continue", [0])[0])
    end = start + int(query["limit"][0])
    items = [{key: value for key, value in raw.items() if key != "kind"} for raw in found[start:end]]
    return {"items": items, "metadata": {"continue": str(end)} if end < len(found) else {}}
