"""What one API token can see, and the state file that holds it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from .records import Record


@dataclass
class Project:
    token: str
    servers: list[Record] = field(default_factory=list)
    networks: list[Record] = field(default_factory=list)
    floating_ips: list[Record] = field(default_factory=list)
    ssh_keys: list[Record] = field(default_factory=list)
    actions: list[Record] = field(default_factory=list)
    # By server name. The real API never gives it back, so no response holds it.
    user_data: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        """Replace the file in one step, since a running API may read it at any time."""
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps(vars(self)))
        draft.replace(path)
