"""The etcd cluster, through its JSON gateway: a kubeadm node has no etcdctl outside etcd's own container."""

from __future__ import annotations

import base64
import hashlib
import http.client
import json
import posixpath
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Container, Sequence
from urllib.parse import urlsplit

from ..._model.errors import IdentityError
from ..system import System
from .addresses import addresses_in, https_url
from .bolt import read_bucket
from .https import Client, NoAnswerError
from .manifests import Manifest

_DIGEST_SIZE = 32


@dataclass(frozen=True)
class Member:
    id: int
    name: str
    peer_urls: tuple[str, ...]
    client_urls: tuple[str, ...]
    learner: bool = False

    @classmethod
    def parse(cls, raw: dict[str, Any]) -> Member:
        """The gateway writes `ID` as a string, and the database `id` as a number."""
        return cls(
            id=int(raw.get("ID") or raw["id"]),
            name=raw.get("name", ""),
            peer_urls=tuple(raw.get("peerURLs") or ()),
            client_urls=tuple(raw.get("clientURLs") or ()),
            learner=raw.get("isLearner", False),
        )

    @property
    def peer_addresses(self) -> tuple[str, ...]:
        return addresses_in(",".join(self.peer_urls))


@dataclass(frozen=True)
class Survey:
    """The members, as the healthy ones see them or else as this host's data last did."""

    own: Member
    others: tuple[Member, ...]
    healthy: dict[int, str]  # By member ID, the URL at which it answers.
    problems: tuple[str, ...]

    @property
    def voters(self) -> int:
        return sum(not member.learner for member in (self.own, *self.others))

    @property
    def quorum(self) -> int:
        return self.voters // 2 + 1

    @property
    def healthy_others(self) -> list[str]:
        return [self.healthy[each.id] for each in self.others if each.id in self.healthy and not each.learner]


class Etcd:
    def __init__(self, system: System, manifest: Manifest, hints: Sequence[str] = ()) -> None:
        """`hints` are addresses of other members, which may have moved while this one was cut off."""
        self._system = system
        self._hints = hints
        self._last_listed: list[Member] = []  # Its own member may be the only one that knew where the others are.
        self._name = manifest.flag("name")
        self._port = urlsplit(manifest.flag("advertise-client-urls").split(",")[0]).port or 2379
        self._local_url = manifest.flag("listen-client-urls").split(",")[0].replace("//0.0.0.0:", "//127.0.0.1:")
        self.data_directory = f"{manifest.flag('data-dir')}/member"
        self.database = f"{self.data_directory}/snap/db"
        authority = manifest.flag("trusted-ca-file")
        client = f"{posixpath.dirname(authority)}/healthcheck-client"
        self._client = Client(system, authority, f"{client}.crt", f"{client}.key")

    def survey(self) -> Survey:
        stored = self._stored_members()
        answers = self._ask([self._local_url, *map(self._url, self._hints)])
        if all(isinstance(answer, str) for answer in answers.values()):
            answers.update(self._ask(self._client_urls([*self._last_listed, *stored], answers)))
        members = next((answer[1] for answer in answers.values() if not isinstance(answer, str)), None)
        if members is None:
            # Then it is the only member, or there is no quorum and it does not matter which one it is.
            own = [replace(each, name=self._name) for each in stored[:1]]
            members = [*own, *stored[1:]]
        else:
            self._last_listed = members
            own = [each for each in members if each.name == self._name and each.id in {known.id for known in stored}]
            answers.update(self._ask(self._client_urls([each for each in members if each not in own], answers)))
        if len(own) != 1:
            raise IdentityError(
                f"{self._name} is no longer a member of the etcd cluster. Run `kubeadm reset` and join it again."
            )
        return Survey(
            own=own[0],
            others=tuple(member for member in members if member not in own),
            # By the ID that it gives itself, since a member's old address may lead to another member.
            healthy={answer[0]: url for url, answer in answers.items() if not isinstance(answer, str)},
            problems=tuple(answer for answer in answers.values() if isinstance(answer, str)),
        )

    def set_peer_urls(self, server: str, member: Member, urls: Sequence[str]) -> None:
        self._client.fetch(server, "/v3/cluster/member/update", {"ID": str(member.id), "peerURLs": list(urls)})

    def write_snapshot(self, server: str, file: BinaryIO) -> None:
        """The same file as from `etcdctl snapshot save`: the database, then its SHA-256."""
        digest, tail = hashlib.sha256(), b""
        try:
            with self._client.open(server, "/v3/maintenance/snapshot", {}) as response:
                for line in response:
                    blob = base64.b64decode(json.loads(line)["result"].get("blob", ""))
                    file.write(blob)
                    tail += blob
                    digest.update(tail[:-_DIGEST_SIZE])
                    tail = tail[-_DIGEST_SIZE:]
        except (KeyError, ValueError, http.client.HTTPException):
            tail = b""
        if tail != digest.digest():
            raise IdentityError(f"The etcd snapshot from {server} is incomplete. Run the repair again.")

    def _stored_members(self) -> list[Member]:
        """etcd 3.5 may keep each as it was added: as a learner, with no name or client URL and its first peer URL."""
        database = self._system.path(self.database)
        if not database.exists():
            raise IdentityError(f"{self.database} does not exist. Restore it, or run `kubeadm reset` and join again.")
        return [replace(Member.parse(json.loads(value)), learner=False) for value in read_bucket(database, b"members")]

    def _ask(self, servers: Sequence[str]) -> dict[str, tuple[int, list[Member]] | str]:
        """For each server its own ID and its member list, or why it is not healthy."""

        def ask(server: str) -> tuple[int, list[Member]] | str:
            try:
                self._client.fetch(server, "/health")  # It fails without a leader, so the list is current.
                answer = json.loads(self._client.fetch(server, "/v3/cluster/member/list", {}))
            except NoAnswerError as error:
                return str(error)
            return int(answer["header"]["member_id"]), [Member.parse(raw) for raw in answer["members"]]

        unique = list(dict.fromkeys(servers))
        with ThreadPoolExecutor() as pool:
            return dict(zip(unique, pool.map(ask, unique)))

    def _url(self, address: str) -> str:
        return https_url(address, self._port)

    def _client_urls(self, members: Sequence[Member], asked: Container[str]) -> list[str]:
        urls = (url for member in members for url in member.client_urls or map(self._url, member.peer_addresses))
        return [url for url in urls if url not in asked]
