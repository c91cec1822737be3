import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import (
    Ccm,
    ClusterView,
    Node,
    NodeAddress,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import Finding, Outcome, Severity
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import (
    PatchCcm,
    RenameNode,
    SetAddresses,
    SetKubelet,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import (
    Declared,
    Observations,
    ObservedHost,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.plan import make_plan
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.settings import Options
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.roll import AbandonedError, Roll, Round, Turn
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._run.store import Store
from tests.unit.repair.stand_ins import PRIVATE, view

PIN = SetKubelet(Identity(node_ip=PRIVATE))


def member(name, seen=None, allow=(), ready=True, blocker=None, chosen=True):
    host = ObservedHost(name, Declared(allow=allow), view=seen or view(), chosen=chosen)
    node = Node(name, ready=ready, addresses=(NodeAddress("InternalIP", PRIVATE),))
    return SimpleNamespace(
        host=host, node=node, is_control_plane=name.startswith("cp"), external_mode=False, restart_blocker=blocker
    )


def finding(name, *fixes, code="node-ip-unpinned", repair="auto", severity=Severity.WARNING):
    return Finding(code, severity, name, name, "message", repair=repair, fixes=fixes)


def fleet(*members, api=True, allow=()):
    hosts = tuple(each.host for each in members)
    return SimpleNamespace(
        members=members, observations=Observations(hosts, ClusterView() if api else None, allow=allow)
    )


def plan(machines, *findings, batch=1, attempted=()):
    return make_plan(machines, findings, findings, batch, attempted)


def test_workers_go_first_in_batches_and_control_planes_singly():
    names = ["cp1", "w1", "w2", "healthy", "cp2", "w3"]
    made = plan(
        fleet(*map(member, names)), *(finding(name, PIN) for name in reversed(names) if name != "healthy"), batch=2
    )
    assert [[each.host for each in batch] for batch in made.batches] == [["w1", "w2"], ["w3"], ["cp1"], ["cp2"]]
    assert made.hosts[0].steps() == [f"set node-ip to {PRIVATE}", "restart kubelet"]


def test_an_opt_in_counts_only_on_the_host_that_has_it():
    renames = [finding(name, RenameNode(f"new-{name}"), repair="rename_node") for name in ("w1", "w2")]
    made = plan(fleet(member("w1", allow=("rename_node",)), member("w2")), *renames)
    assert [each.host for each in made.hosts] == ["w1"]
    assert [(action.host, action.needs) for action in made.held_back] == [("w2", "rename_node")]


@pytest.mark.parametrize(
    ("machines", "more", "cause"),
    [
        (
            fleet(member("w1")),
            [finding("w1", SetKubelet(Identity(node_ip="10.0.0.99")))],
            "different values of node_ip",
        ),
        (fleet(member("w1", replace(view(), root=False))), [], "needs root"),
        (fleet(member("w1", blocker="The CCM would delete it.")), [], "would delete"),
        (fleet(member("w1"), api=False), [], "only while the API server"),
        (fleet(member("w1", ready=False)), [], "not Ready for a reason other"),
        (fleet(member("w1")), [finding(None, code="cluster-mismatch", repair="manual")], "message"),
    ],
)
def test_what_is_unsafe_is_held_back(machines, more, cause):
    made = plan(machines, finding("w1", PIN), *more)
    assert made.empty
    assert cause in made.held_back[-1].detail


def test_a_host_outside_the_limit_is_not_touched():
    assert plan(fleet(member("w1", chosen=False)), finding("w1", PIN)).empty


@pytest.mark.parametrize(
    ("kubelet", "code", "restarts"),
    [
        ({"running": PIN.settings, "next_start": PIN.settings}, "setting-shadowed", False),
        ({"next_start": PIN.settings}, "restart-pending", True),
        ({"active": False}, "node-ip-unpinned", False),
        ({"active": False}, "node-ip-invalid", True),
    ],
)
def test_a_restart_follows_from_the_running_state(kubelet, code, restarts):
    [host] = plan(fleet(member("w1", view(**kubelet))), finding("w1", PIN, code=code)).hosts
    assert host.restarts is restarts


def test_a_status_patch_lets_no_pending_change_ride_along():
    patch = finding("w1", SetAddresses((NodeAddress("InternalIP", "10.0.0.12"),)))
    assert plan(fleet(member("w1")), patch).hosts[0].restarts
    assert not plan(fleet(member("w1", view(next_start=Identity(node_name="other")))), patch).hosts[0].restarts


def test_what_was_tried_is_not_tried_again():
    machines, found = fleet(member("w1")), finding("w1", PIN)
    assert plan(machines, found, attempted=plan(machines, found).planned()).empty


def test_a_ccm_gets_one_patch_whose_description_holds_no_secret():
    ccm = Ccm("Deployment", "kube-system", "ccm", "ccm", "ccm:1")
    fixes = PatchCcm(ccm, args={"a": "1", "robot-password": "hunter2"}), PatchCcm(ccm, env={"TOKEN": "hunter2"})
    made = plan(fleet(allow=("patch_ccm",)), *(finding(None, fix, repair="patch_ccm") for fix in fixes))
    assert made.cluster == (PatchCcm(ccm, fixes[0].args, fixes[1].env),)
    assert "hunter2" not in str(made.planned())


@pytest.fixture
def roll(tmp_path):
    machines = fleet(member("w1"), member("w2"))
    roll = Roll(Store(tmp_path))
    roll.begin(Round(machines, plan(machines, finding("w1", PIN), finding("w2", PIN)), Options()))
    return roll


def test_a_host_waits_for_the_batch_before_it(roll, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", lambda _: waits.append(roll.record(roll.round, "w1", Turn())))
    assert (roll.wait_for_turn(roll.round, roll.seat("w1")), len(waits)) == (True, 0)
    assert (roll.wait_for_turn(roll.round, roll.seat("w2")), len(waits)) == (True, 1)


def test_after_a_halt_no_turn_comes(roll):
    roll.record(roll.round, "w1", Turn(tuple(roll.seat("w1").plan.actions(Outcome.ROLLED_BACK))))
    roll.stop("w1 failed its gate")
    assert not roll.wait_for_turn(roll.round, roll.seat("w2"))
    assert {(action.host, action.outcome) for action in roll.end()[1]} == {("w1", "rolled_back"), ("w2", "planned")}


def test_plans_made_before_the_cluster_changed_are_dropped(roll):
    roll.record(roll.round, None, Turn(supersedes=True))
    assert not roll.wait_for_turn(roll.round, roll.seat("w1"))


def test_a_worker_that_outlives_ansible_does_not_go_on(roll):
    with pytest.raises(AbandonedError):
        roll.wait_for_turn(replace(roll.round, pid=os.getpid()), roll.seat("w2"))
