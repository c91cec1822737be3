"""A check is one small function under a stable code. Its docstring is the code's entry in docs/findings.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..findings import Severity
from ..fleet import Fleet, Member
from ..remedy import Remedy


@dataclass(frozen=True)
class Problem:
    member: Member | None  # None for the whole cluster.
    message: str  # What is wrong, and what it will break.
    remedy: Remedy  # Before the safety rules have had their say.
    source: str | None
    expected: str | None = None
    found: str | None = None
    severity: Severity | None = None  # Where it is not the check's.
    fallback: Remedy | None = None  # Also ends the finding, with no restart, where the remedy is held.
    mended_on: Member | None = None  # The remedy is that other member's, whose own finding carries the fixes.


Rule = Callable[[Fleet], Iterator[Problem]]


@dataclass(frozen=True)
class Check:
    code: str
    severity: Severity
    rule: Rule
    unless: tuple[str, ...]  # Codes that name the cause. With one of them on the same member, this one is left out.


def check(code: str, severity: Severity, unless: tuple[str, ...] = ()) -> Callable[[Rule], Check]:
    return lambda rule: Check(code, severity, rule, unless)
