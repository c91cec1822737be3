"""Run every check on a fleet, and say for each problem what its repair really takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .checks import CHECKS
from .checks.registry import Check, Problem
from .findings import AUTO, MANUAL, Finding, NodeRow, OptIn, Severity, Verdict
from .fixes import PatchCcm
from .fleet import Fleet, Member
from .gaps import gaps
from .holds import Holds
from .remedy import Remedy

_RANK = {severity: rank for rank, severity in enumerate(Severity)}


def judge(fleet: Fleet) -> Verdict:
    problems = list(_problems(fleet))
    broken = {problem.member for check, problem in problems if (problem.severity or check.severity) is Severity.ERROR}
    holds = Holds(fleet)
    findings = [
        _finding(fleet, check, problem, _settled(holds, problem, (problem.mended_on or problem.member) in broken))
        for check, problem in problems
        if problem.member is None or fleet.is_chosen(problem.member)
    ]
    return Verdict(
        nodes=tuple(_row(member) for member in fleet.members if fleet.is_chosen(member)),
        findings=tuple(sorted(findings, key=lambda finding: _RANK[finding.severity])),
        unchecked=tuple(dict.fromkeys(gaps(fleet))),
    )


def _problems(fleet: Fleet) -> Iterator[tuple[Check, Problem]]:
    """One cause gives one finding: a symptom is left out where the check that names its cause has fired."""
    found = [(check, problem) for check in CHECKS for problem in check.rule(fleet)]
    fired = {(check.code, problem.member) for check, problem in found}
    for check, problem in found:
        if not any((cause, problem.member) in fired for cause in check.unless):
            yield check, problem


def _settled(holds: Holds, problem: Problem, is_broken: bool) -> Remedy:
    member = problem.mended_on or problem.member
    remedy = holds.settle(member, problem.remedy, is_broken)
    if problem.fallback and (remedy.refusal or remedy.needs):
        fallback = holds.settle(member, problem.fallback, is_broken)
        if not (fallback.refusal or fallback.needs):
            return replace(fallback, notes=("Only the Node's status is patched, as the kubelet cannot be restarted.",))
    # The advice keeps the check's own notes, whatever held the repair.
    return replace(remedy, notes=tuple(dict.fromkeys((*problem.remedy.notes, *remedy.notes))))


def _finding(fleet: Fleet, check: Check, problem: Problem, remedy: Remedy) -> Finding:
    member = problem.member
    mended = problem.mended_on or member
    fixes = () if remedy.refusal or problem.mended_on else remedy.fixes
    if member:
        fixes = tuple(fix for fix in fixes if not isinstance(fix, PatchCcm))  # The CCM's own findings carry it.
    return Finding(
        code=check.code,
        severity=problem.severity or check.severity,
        node=member.node.name if member and member.node else None,
        host=member.host.name if member and member.host else None,
        message=problem.message.rstrip("."),
        expected=problem.expected,
        found=problem.found,
        source=problem.source,
        repair=_repair(fleet, mended, remedy),
        advice=_advice(problem, mended, remedy),
        fixes=fixes,
    )


def _repair(fleet: Fleet, member: Member | None, remedy: Remedy) -> str:
    """Of several opt-ins it names one that is still lacking, so that the planner acts only once all are given."""
    if remedy.refusal:
        return MANUAL
    everywhere = fleet.observations.allow
    here = member.declared.allow if member and member.host else everywhere
    lacking = (need for need in remedy.needs if need not in (everywhere if need is OptIn.PATCH_CCM else here))
    return str(next(lacking, next(iter(remedy.needs), AUTO)))


def _advice(problem: Problem, member: Member | None, remedy: Remedy) -> str:
    opt_ins = f" with nodeanchor_allow={','.join(remedy.needs)}" if remedy.needs else ""
    where = f": it mends {problem.mended_on.name}" if problem.mended_on else ""
    sentences = [remedy.refusal or f"Run the repair playbook{opt_ins}{where}.", *remedy.notes]
    if member and member.kubelet and member.kubelet.lasting_setting and (remedy.settings or problem.remedy.settings):
        sentences.append(member.kubelet.lasting_setting)
    return " ".join(sentences)


def _row(member: Member) -> NodeRow:
    link = member.current_link
    return NodeRow(
        node=member.node.name if member.node else None,
        host=member.host.name if member.host else None,
        layout=member.kubelet.layout if member.kubelet else None,
        interface=link.name if link else None,
        internal_ips=member.internal_ips,
        external_ips=member.external_ips,
    )
