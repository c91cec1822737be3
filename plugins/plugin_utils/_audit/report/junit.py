"""The report for a CI server: errors and warnings fail, and what was not checked is skipped rather than passed."""

from __future__ import annotations

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..findings import Action, Finding, Outcome, Severity
from .model import Report
from .words import details_of, need_of, outcome_of, plain, subject_of

_SUITE = "nodeanchor.identity"


class _Suite:
    def __init__(self) -> None:
        self.element = Element("testsuite", name=_SUITE)
        self._seen: Counter[tuple[str, str]] = Counter()

    def case(self, subject: str, name: str) -> Element:
        # CI servers keep one result per name.
        self._seen[subject, name] += 1
        repeat = self._seen[subject, name]
        name = name if repeat == 1 else f"{name} ({repeat})"
        return SubElement(self.element, "testcase", classname=plain(subject), name=plain(name))


def render(report: Report) -> str:
    suite = _Suite()
    if failure := report.failure("never"):
        SubElement(suite.case("cluster", "run"), "error", message=failure, type=report.status.value)
    for finding in report.findings:
        _add_finding(suite.case(subject_of(finding), finding.code), finding)
    for row, findings, has_gap in report.states():
        if not findings and not has_gap:
            suite.case(subject_of(row), "identity")
    for gap in report.unchecked:
        SubElement(suite.case(gap.subject, "not checked"), "skipped", message=plain(gap.reason))
    for action in report.actions:
        _add_action(suite.case(subject_of(action), action.description), action)

    counts = {"tests": str(len(suite.element))} | {
        total: str(len(suite.element.findall(f"testcase/{tag}")))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped"))
    }
    suite.element.attrib.update(counts)
    root = Element("testsuites", {"name": _SUITE, **counts})
    root.append(suite.element)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_finding(case: Element, finding: Finding) -> None:
    if finding.severity == Severity.INFO:
        body = SubElement(case, "system-out")
    else:
        body = SubElement(case, "failure", message=plain(finding.message), type=str(finding.severity))
    details = (f"{label}: {plain(value)}" for label, value in details_of(finding))
    body.text = "\n".join([plain(finding.message), *details])


def _add_action(case: Element, action: Action) -> None:
    message = plain("; ".join(filter(None, [outcome_of(action), need_of(action), action.detail])))
    if action.outcome in (Outcome.FAILED, Outcome.ROLLED_BACK):
        SubElement(case, "error", message=message, type=str(action.outcome))
    elif action.outcome != Outcome.DONE:
        SubElement(case, "skipped", message=message)
