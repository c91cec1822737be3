"""The wording that all formats share."""

from __future__ import annotations

from collections.abc import Iterable

from ..findings import AUTO, MANUAL, Action, Finding, NodeRow


def plain(text: str) -> str:
    """One line with nothing that a terminal or an XML parser would act on, or that a reader could not see."""
    if text.isprintable():
        return text
    return "".join(_visible(character) for character in " ".join(text.split()))


def _visible(character: str) -> str:
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = 6) -> str:
    everyone = list(names)
    if len(everyone) <= most:
        return ", ".join(everyone)
    return f"{', '.join(everyone[: most - 1])} and {len(everyone) - most + 1} more"


def subject_of(item: Finding | Action | NodeRow) -> str:
    if item.node and item.host and item.node != item.host:
        return f"{item.node} (host {item.host})"
    return item.node or item.host or "cluster"


def repair_of(finding: Finding) -> str:
    known = {AUTO: "automatic", MANUAL: "manual"}
    return known.get(finding.repair, f"opt-in, with nodeanchor_allow={finding.repair}")


def details_of(finding: Finding) -> list[tuple[str, str]]:
    details = (
        ("found", finding.found),
        ("expected", finding.expected),
        ("source", finding.source),
        ("repair", repair_of(finding)),
        ("next", finding.advice),
    )
    return [(label, value) for label, value in details if value]


def outcome_of(action: Action) -> str:
    return action.outcome.replace("_", " ")


def need_of(action: Action) -> str | None:
    if action.needs is None:
        return None
    return "needs a manual step" if action.needs == MANUAL else f"needs nodeanchor_allow={action.needs}"
