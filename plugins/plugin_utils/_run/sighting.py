"""What a host's own task leaves for the task that judges the fleet."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._audit.observations import ObservedHost
from .._audit.settings import Options


@dataclass(frozen=True)
class Sighting:
    host: ObservedHost
    in_inventory: bool = True  # False for the implicit localhost, which only carries the variables.
    options: Options = field(default_factory=Options)
    token_digest: str | None = None
    bad_input: str | None = None
    warnings: tuple[str, ...] = ()
