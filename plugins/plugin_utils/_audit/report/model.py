"""The report: a verdict less what is ignored, with what a repair did about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ..findings import Action, Finding, NodeRow, Outcome, Severity, Unchecked, Verdict
from .ignore import Condition, finding_as_dict, without_ignored
from .words import counted, listed, plain, subject_of

FORMAT = 1
_FAILING = {"error": {Severity.ERROR}, "warning": {Severity.ERROR, Severity.WARNING}, "never": set()}
_MISSING_VIEWS = ("host-unreachable", "cluster-unreachable")
_RANK = {severity: rank for rank, severity in enumerate(Severity)}


class Status(StrEnum):
    CLEAN = "clean"
    FINDINGS = "findings"
    INCOMPLETE = "incomplete"
    HALTED = "halted"


@dataclass(frozen=True)
class Report:
    nodes: tuple[NodeRow, ...] = ()
    findings: tuple[Finding, ...] = ()  # Worst first.
    unchecked: tuple[Unchecked, ...] = ()
    actions: tuple[Action, ...] = ()
    ignored: int = 0
    halted: bool = False

    @property
    def status(self) -> Status:
        if self.halted:
            return Status.HALTED
        if any(finding.severity != Severity.INFO for finding in self.findings):
            return Status.FINDINGS
        return Status.INCOMPLETE if self.unchecked or not self.nodes else Status.CLEAN

    @property
    def summary(self) -> str:
        parts = [tally(self.findings) or "no findings"]
        if self.ignored:
            parts.append(f"{self.ignored} ignored")
        if self.unchecked:
            parts.append(f"{len(self.unchecked)} not checked")
        return f"{counted(len(self.nodes), 'node')}: {', '.join(parts)}"

    def failure(self, fail_on: str) -> str | None:
        """Why the run must exit non-zero, if it must."""
        if self.halted:
            failed = [action for action in self.actions if action.outcome in (Outcome.FAILED, Outcome.ROLLED_BACK)]
            cause = next((action for action in failed if action.detail), None)
            return plain(f"The repair halted at {subject_of(cause)}: {cause.detail}") if cause else "The repair halted."
        failing = [finding for finding in self.findings if finding.severity in _FAILING[fail_on]]
        if failing:
            return f"The audit found {tally(failing)}: {listed(dict.fromkeys(finding.code for finding in failing))}."
        return None if self.nodes else "There was nothing to audit: no Node and no host."

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "status": self.status.value,
            "nodes": [_row_as_dict(row) for row in self.nodes],
            "findings": [finding_as_dict(finding) for finding in self.findings],
            "unchecked": [{"subject": gap.subject, "reason": gap.reason} for gap in self.unchecked],
            "actions": [vars(action) | {"outcome": str(action.outcome)} for action in self.actions],
            "ignored": self.ignored,
        }

    def states(self) -> list[tuple[NodeRow, list[Finding], bool]]:
        """Each row, its findings, and whether something about it went unchecked."""
        by_subject: dict[tuple[str | None, str | None], list[Finding]] = {}
        for finding in self.findings:
            by_subject.setdefault((finding.node, finding.host), []).append(finding)
        gaps = {gap.subject for gap in self.unchecked}
        states = []
        for row in self.nodes:
            keys = dict.fromkeys([(row.node, row.host), (row.node, None), (None, row.host)])
            findings = [finding for key in keys if any(key) for finding in by_subject.get(key, ())]
            lacks_view = (row.layout is None and "hosts" in gaps) or (row.node is None and "cluster" in gaps)
            states.append((row, findings, lacks_view or row.node in gaps or row.host in gaps))
        return states


def build_report(
    verdict: Verdict, actions: Iterable[Action] = (), halted: bool = False, ignore: Sequence[str | Condition] = ()
) -> Report:
    kept = without_ignored(verdict.findings, ignore)
    # Ignoring that a view is missing does not make what it would have shown healthy.
    shown, told = set(map(id, kept)), {gap.subject for gap in verdict.unchecked}
    silenced = tuple(
        Unchecked(finding.host or "cluster", finding.message)
        for finding in verdict.findings
        if finding.code in _MISSING_VIEWS and id(finding) not in shown and (finding.host or "cluster") not in told
    )
    return Report(
        nodes=verdict.nodes,
        findings=tuple(sorted(kept, key=lambda finding: _RANK[finding.severity])),
        unchecked=verdict.unchecked + silenced,
        actions=tuple(actions),
        ignored=len(verdict.findings) - len(kept),
        halted=halted,
    )


def tally(findings: Iterable[Finding]) -> str:
    """Such as "2 errors, 1 warning, 3 info"."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(
        f"{counts[severity]} info" if severity is Severity.INFO else counted(counts[severity], severity)
        for severity in Severity
        if counts[severity]
    )


def _row_as_dict(row: NodeRow) -> dict[str, Any]:
    return vars(row) | {"internal_ips": list(row.internal_ips), "external_ips": list(row.external_ips)}
