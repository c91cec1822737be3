"""All that the inventory reads from the API, which is also what it caches."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .api import HcloudApi
from .paging import Record

# Part of the cache key, so that an entry in another format is never read.
FORMAT = 1


@dataclass(frozen=True)
class Snapshot:
    """Raw records. Other options apply afterwards, so changing one takes effect even while the cache is warm."""

    servers: list[Record]
    networks: list[Record]
    floating_ips: list[Record]

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        """One string: Ansible copies and tags each value in a cached structure, which costs more than the API does."""
        return json.dumps(vars(self), separators=(",", ":"))


@dataclass(frozen=True)
class Query:
    api: HcloudApi
    label_selector: str
    status: Sequence[str]

    @property
    def cache_key(self) -> str:
        parts = [FORMAT, self.api.endpoint, self.api.token, self.label_selector, sorted(self.status)]
        return "nodeanchor_hcloud_" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def run(self) -> Snapshot:
        # Servers come first, so that whatever they refer to exists by the time it is listed.
        servers = self.api.servers(label_selector=self.label_selector, status=self.status)
        networks = self.api.networks()
        any_floating = any(server["public_net"]["floating_ips"] for server in servers)
        return Snapshot(servers, networks, self.api.floating_ips() if any_floating else [])
