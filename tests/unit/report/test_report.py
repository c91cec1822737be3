import sys

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import (
    Action,
    Finding,
    Outcome,
    Severity,
    Unchecked,
    Verdict,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.report import build_report, compile_ignore
from tests.unit.report.examples import ERROR, GAP, INFO, W1, WARNING


def report_of(*findings, unchecked=(), **options):
    return build_report(Verdict((W1,), findings, unchecked), **options)


@pytest.mark.parametrize(
    ("report", "status"),
    [
        (report_of(), "clean"),
        (report_of(INFO), "clean"),
        (report_of(INFO, unchecked=(GAP,)), "incomplete"),
        (build_report(Verdict()), "incomplete"),
        (report_of(WARNING, unchecked=(GAP,)), "findings"),
        (report_of(ERROR, halted=True), "halted"),
    ],
)
def test_status(report, status):
    assert report.status == status


@pytest.mark.parametrize(
    ("findings", "fail_on", "failure"),
    [
        ((WARNING, INFO), "error", None),
        ((INFO,), "warning", None),
        ((ERROR,), "never", None),
        ((ERROR, ERROR, WARNING), "error", "The audit found 2 errors: address-unexpected."),
        ((WARNING, ERROR), "warning", "The audit found 1 error, 1 warning: address-unexpected, name-mixed."),
    ],
)
def test_the_run_fails_at_or_above_the_threshold(findings, fail_on, failure):
    assert report_of(*findings).failure(fail_on) == failure


def test_a_halt_and_an_empty_audit_fail_whatever_the_threshold():
    undone = Action("w1", "w1", Outcome.ROLLED_BACK, "restart kubelet", detail="It did not come back.")

    assert report_of(actions=[undone], halted=True).failure("never") == "The repair halted at w1: It did not come back."
    assert "nothing to audit" in build_report(Verdict()).failure("never")


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("code == 'name-mixed'", (ERROR, INFO)),
        ("severity == 'error' && node == 'w1'", (WARNING, INFO)),
        ("starts_with(node, 'w')", (WARNING,)),
        ("contains(['name-mixed', 'name-unpinned'], code)", (ERROR,)),
        ("node == `null`", (ERROR, INFO)),
    ],
)
def test_ignored_findings_are_counted_and_not_shown(condition, left):
    report = report_of(ERROR, WARNING, INFO, ignore=[condition])

    assert (report.findings, report.as_dict()["ignored"]) == (left, 3 - len(left))


def test_an_ignored_unreachable_host_is_still_not_healthy():
    unreachable = Finding("host-unreachable", Severity.ERROR, "w1", "w1", "SSH timed out")

    report = report_of(unreachable, ignore=compile_ignore(["code == 'host-unreachable'"]))

    assert (report.status, report.failure("error")) == ("incomplete", None)
    assert report.unchecked == (Unchecked("w1", "SSH timed out"),)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("code = 'a'", "is not valid JMESPath"),
        ("name-mixed", "is not valid JMESPath"),
        ("", "is not valid JMESPath"),
        ("begins(code, 'a')", "Unknown function"),
        ('node == "w1"', "text takes single quotes"),
        ("cod != 'a'", "reads 'cod'"),
        ("code", "is neither true nor false"),
        ({"code": "a"}, "is not text"),
    ],
)
def test_a_condition_that_would_not_do_what_was_meant_is_refused(condition, cause):
    with pytest.raises(IdentityError, match=cause):
        compile_ignore([condition])


def test_jmespath_is_needed_only_for_a_condition(monkeypatch):
    monkeypatch.setitem(sys.modules, "jmespath", None)

    assert report_of(ERROR).findings == (ERROR,)
    with pytest.raises(IdentityError, match="pip install jmespath"):
        compile_ignore(["code == 'a'"])
