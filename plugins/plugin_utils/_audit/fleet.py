"""The four views, joined: one member per machine."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._model.cluster import Node
from .observations import Observations, ObservedHost


@dataclass(frozen=True)
class Member:
    """A host, a Node, or both."""

    host: ObservedHost | None
    node: Node | None


@dataclass(frozen=True)
class Fleet:
    observations: Observations
    members: tuple[Member, ...]
