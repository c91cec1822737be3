"""The report for a ticket, a wiki or a CI job's summary. Nothing is folded."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from .model import Report, tally
from .words import details_of, need_of, outcome_of, plain, subject_of

# Also what would become a link or a mention. An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render(report: Report) -> str:
    lines = ["# Node identity report", "", f"**Status: {report.status}.** {report.summary}."]
    for title, section in (
        ("Nodes", _nodes(report)),
        ("Findings", _findings(report)),
        ("Not checked", _table(("Subject", "Reason"), [(gap.subject, gap.reason) for gap in report.unchecked])),
        ("Actions", _actions(report)),
    ):
        if body := list(section):
            lines += ["", f"## {title}", "", *body]
    return "\n".join(lines) + "\n"


def _text(value: str | None) -> str:
    """Safe anywhere but at the start of a line."""
    return _MARKUP.sub(r"\\\g<0>", plain(value or ""))


def _table(header: Sequence[str], rows: Sequence[Iterable[str | None]]) -> Iterator[str]:
    if rows:
        yield f"| {' | '.join(header)} |"
        yield "|---" * len(header) + "|"
        yield from (f"| {' | '.join(map(_text, row))} |" for row in rows)


def _nodes(report: Report) -> Iterator[str]:
    rows = [
        (
            *(row.node, row.host, row.layout, row.interface, ", ".join(row.internal_ips), ", ".join(row.external_ips)),
            tally(findings) or ("partly checked" if has_gap else "none"),
        )
        for row, findings, has_gap in report.states()
    ]
    return _table(("Node", "Host", "Layout", "Interface", "InternalIP", "ExternalIP", "Findings"), rows)


def _findings(report: Report) -> Iterator[str]:
    for index, finding in enumerate(report.findings):
        if index:
            yield ""
        yield f"### {finding.severity.capitalize()}: {finding.code} on {_text(subject_of(finding))}"
        yield ""
        for label, value in (("problem", finding.message), *details_of(finding)):
            yield f"- **{label.capitalize()}:** {_text(value)}"


def _actions(report: Report) -> Iterator[str]:
    rows = [
        (subject_of(action), outcome_of(action), action.description, need_of(action), action.detail)
        for action in report.actions
    ]
    return _table(("Node", "Outcome", "Change", "Needs", "Detail"), rows)
