"""Reading the open transaction. It is apart from the writing, which every audit would otherwise have to compile."""

from __future__ import annotations

import json
import time
from typing import Any

from .._model.errors import IdentityError
from .._model.host import Unfinished
from .system import System

STATE_DIRECTORY = "/var/lib/nodeanchor"
JOURNAL = f"{STATE_DIRECTORY}/pending.json"
JOURNAL_FORMAT = 1


def read_journal(system: System) -> dict[str, Any] | None:
    text = system.read(JOURNAL)
    if text is None:
        return None
    try:
        journal: dict[str, Any] = json.loads(text)
    except ValueError as error:
        raise IdentityError(
            f"{JOURNAL} is damaged ({error}). Compare with the backups beside it, then remove it."
        ) from None
    if journal.get("format") != JOURNAL_FORMAT:
        raise IdentityError(f"{JOURNAL} was written by a newer release of this collection. Finish the repair with it.")
    return journal


def unfinished(system: System) -> Unfinished | None:
    journal = read_journal(system)
    if journal is None:
        return None
    return Unfinished(journal["owner"], journal["locked_until"] > time.time(), tuple(sorted(journal["notes"])))
