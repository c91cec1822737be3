"""The etcd cluster, through its JSON gateway: a kubeadm node has no etcdctl outside etcd's own container."""

from __future__ import annotations

import base64
import hashlib
import http.client
import json
import posixpath
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, BinaryIO, Sequence

from ..._model.errors import IdentityError
from ..system import System
from .addresses import addresses_in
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
        """`hints` are client URLs of other members, which may have moved while this one was cut off."""
        self._system = system
        self._hints = hints
        self._name = manifest.flag("name")
        self._local_url = manifest.flag("listen-client-urls").split(",")[0].replace("//0.0.0.0:", "//127.0.0.1:")
        self.data_directory = f"{manifest.flag('data-dir')}/member"
        self.database = f"{self.data_directory}/snap/db"
        authority = manifest.flag("trusted-ca-file")
        client = f"{posixpath.dirname(authority)}/healthcheck-client"
        self._client = Client(system, authority, f"{client}.crt", f"{client}.key")

    def survey(self) -> Survey:
        stored = self._stored_members()
        own = [member for member in stored if member.name == self._name]
        if len(own) != 1:
            raise IdentityError(f"{self.database} lists {len(own)} members named {self._name}, and should list one.")
        own_id = own[0].id
        answers = self._ask([self._local_url, *self._hints, *_client_urls(stored, own_id)])
        lists = [answer for answer in answers.values() if not isinstance(answer, str)]
        members = next((listed for _, listed in sorted(lists, key=lambda each: each[0] == own_id)), stored)
        answers.update(self._ask([url for url in _client_urls(members, own_id) if url not in answers]))
        current = next((member for member in members if member.id == own_id), None)
        if current is None:
            raise IdentityError(
                f"{self._name} is no longer a member of the etcd cluster. Run `kubeadm reset` and join it again."
            )
        return Survey(
            own=current,
            others=tuple(member for member in members if member.id != own_id),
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
        database = self._system.path(self.database)
        if not database.exists():
            raise IdentityError(f"{self.database} does not exist. Restore it, or run `kubeadm reset` and join again.")
        return [Member.parse(json.loads(value)) for value in read_bucket(database, b"members")]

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


def _client_urls(members: Sequence[Member], but: int) -> list[str]:
    return [url for member in members if member.id != but for url in member.client_urls]
