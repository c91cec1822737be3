import re
from dataclasses import replace

import pytest

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import (
    Action,
    NodeRow,
    Outcome,
    Unchecked,
    Verdict,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.report import build_report
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.report.terminal import (
    plain,
    render,
    render_plan,
)
from tests.unit.report.examples import ERROR, INFO, VERDICT, verdict_saying

COLOUR = re.compile(r"\x1b\[[\d;]+m")


def fleet(size, domain=""):
    """Every 10th node has an error of its own; all have the same info and the same gap."""
    rows = [
        NodeRow(f"w{i}{domain}", f"h{i}", "kubeadm", "ens10", (f"2001:db8::{i}",), ("203.0.113.1",))
        for i in range(size)
    ]
    errors = [replace(ERROR, node=row.node, host=row.host, found=row.internal_ips[0]) for row in rows[::10]]
    notes = [replace(INFO, node=row.node, host=row.host) for row in rows]
    return build_report(Verdict(tuple(rows), (*errors, *notes), tuple(Unchecked(row.host, "no root") for row in rows)))


def test_a_small_report():
    assert (
        render(build_report(VERDICT), 80, colour=False)
        == """\
NODE  LAYOUT   INTERFACE  INTERNAL-IP   FINDINGS
w1    kubeadm  ens10      203.0.113.11  1 error
w2    kubeadm  enp7s0     10.0.0.12     partly checked
w3    kubeadm  enp7s0     10.0.0.13     none
                          2001:db8::13

ERROR  address-unexpected on w1
  InternalIP is outside 10.0.0.0/16
  found     203.0.113.11
  expected  10.0.0.11
  source    autodetected from the default route
  repair    automatic
  next      Run the repair playbook.

NOT CHECKED
  - w2: PyYAML is missing on the host

FINDINGS  3 nodes: 1 error, 1 not checked."""
    )


@pytest.mark.parametrize("width", [40, 80, 160])
@pytest.mark.parametrize("report", [fleet(3), fleet(3, ".long" * 48), fleet(1000, ".prod.example.com")], ids=range(3))
def test_it_fits_the_width_and_colour_changes_nothing_else(report, width):
    text, coloured = render(report, width, colour=False), render(report, width, colour=True)

    assert max(map(len, text.splitlines())) <= width
    assert coloured != text == COLOUR.sub("", coloured)


def test_a_thousand_nodes_fold_into_two_screens_and_all_are_accounted_for():
    text = render(fleet(1000), 80, colour=False)

    assert len(text.splitlines()) < 60
    assert "985 more nodes: 85 with errors, 900 with info only" in text
    assert "address-unexpected on w20, w30, w40, w50, w60 and 93 more\n  98 more like those above" in text
    assert "name-unpinned on w0, w1, w2, w3, w4 and 995 more" in text
    assert "h0, h1, h2, h3, h4 and 995 more: no root" in text


def test_a_healthy_fleet_is_two_lines():
    report = build_report(Verdict(fleet(1000).nodes))

    assert render(report, 80, colour=False) == "1000 nodes with no finding\n\nCLEAN  1000 nodes: no findings."


@pytest.mark.parametrize(("row", "missing"), [(NodeRow("w1", None), "hosts"), (NodeRow(None, "w1", "k3s"), "cluster")])
def test_a_row_that_lacks_a_whole_view_does_not_look_healthy(row, missing):
    report = build_report(Verdict((row,), unchecked=(Unchecked(missing, "no access"),)))

    assert render(report, 80, colour=False).splitlines()[1].endswith("partly checked")


def test_foreign_text_cannot_drive_the_terminal_or_forge_a_line():
    text = "a\x1b[2J\x9b\x07\u202e\r\nCLEAN"
    action = Action(text, text, Outcome.FAILED, text, detail=text)

    shown = render(build_report(verdict_saying(text), [action]), 200, False) + "\n" + render_plan([action], 200, False)

    assert plain(text) == r"a\x1b[2J\x9b\x07\u202e CLEAN"
    assert all(line.isprintable() and not line.startswith("CLEAN") for line in shown.split("\n"))


def test_the_plan_says_what_changes_and_what_the_rest_needs():
    steps = ("pin the name", "restart kubelet")
    actions = [
        *(Action(name, name, Outcome.PLANNED, step) for name in ("w1", "w2") for step in steps),
        Action("cp1", "a", Outcome.HELD_BACK, "re-create the Node", "reregister", "Its providerID is dead."),
        Action(None, None, Outcome.HELD_BACK, "lower the CNI's MTU", "manual"),
    ]

    assert render_plan([], 80, colour=False) == "PLAN  nothing to change."
    assert (
        render_plan(actions, 80, colour=False)
        == """\
PLAN  4 steps on 2 nodes, 2 held back.

w1, w2
  planned    pin the name
  planned    restart kubelet

cp1 (host a)
  held back  re-create the Node (needs nodeanchor_allow=reregister)
             Its providerID is dead.

cluster
  held back  lower the CNI's MTU (needs a manual step)"""
    )


def test_a_failure_is_never_folded_away_among_successes():
    actions = [Action(f"w{i}", None, Outcome.DONE, f"set node-ip to 10.0.0.{i}") for i in range(100)]
    actions.append(Action("last", None, Outcome.ROLLED_BACK, "restart kubelet", detail="It did not come back."))

    assert "It did not come back." in render(build_report(VERDICT, actions, halted=True), 80, colour=False)
