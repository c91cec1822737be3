"""What every repair promises, whatever the fault. A story calls `audit` and `repair`, then checks its own outcome."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tests.lab import workload
from tests.lab.lab import Lab
from tests.lab.playbook import Result
from tests.lab.snapshot import differences, snapshot

IDENTITY_FLAGS = ("--cloud-provider", "--hostname-override", "--node-ip", "--provider-id")


@contextmanager
def nothing_changes(lab: Lab, api: bool = True) -> Iterator[None]:
    before = snapshot(lab, api)
    yield
    assert differences(before, snapshot(lab, api)) == {}


def audit(lab: Lab, **options: Any) -> Result:
    """Audit. It changes nothing, and fails exactly when it finds an error."""
    with nothing_changes(lab):
        result = lab.playbook("audit", **options)
    assert result.changed == 0
    assert result.report, "the audit wrote no report"
    assert (result.status != 0) == bool(result.findings(severity="error"))
    return result


def repair(lab: Lab, *, diff_shows: Sequence[str], held_back: Collection[str] = (), **options: Any) -> Result:
    """Plan, repair, and repair again. Returns the first repair. `held_back` names the error codes that must remain.

    The workload must be deployed. The options are those of `Lab.playbook`.
    """
    flags = list(options.pop("flags", ()))
    with nothing_changes(lab):
        plan = lab.playbook("repair", flags=[*flags, "--check", "--diff"], **options)
    added = "\n".join(line for line in plan.output.splitlines() if line.startswith("+"))
    for edit in diff_shows:
        assert edit in added, "the diff does not show the edit"

    other_flags, containers = _other_kubelet_flags(lab), _workload_containers(lab)
    assert containers, "the story has no workload"
    with workload.Probe(lab.cluster) as probe:
        first = lab.playbook("repair", flags=flags, **options)
    _assert_only_held_back(first, held_back)
    assert first.changed > 0
    assert probe.successes > 0
    assert probe.failures == []
    assert _other_kubelet_flags(lab) == other_flags

    lab.cluster.wait_until_settled()
    with nothing_changes(lab):
        second = lab.playbook("repair", flags=flags, **options)
    _assert_only_held_back(second, held_back)
    assert second.changed == 0
    assert _workload_containers(lab) == containers
    return first


def _assert_only_held_back(result: Result, held_back: Collection[str]) -> None:
    assert result.report, "the repair wrote no report"
    assert result.report["status"] in ("clean", "findings")
    assert result.codes(severity="error") == set(held_back)
    assert (result.status != 0) == bool(held_back)


def _other_kubelet_flags(lab: Lab) -> dict[str, list[str]]:
    found = {}
    for host in lab.hosts:
        if host.machine.role and host.pid and host.kubelet_pid:
            words = host.kubelet_arguments
            found[host.name] = [
                word
                for previous, word in zip(["", *words], words, strict=False)
                if word.partition("=")[0] not in IDENTITY_FLAGS and previous not in IDENTITY_FLAGS
            ]
    return found


def _workload_containers(lab: Lab) -> dict[tuple[str, ...], str]:
    everything = snapshot(lab, api=False)
    return {key: id for key, id in everything.items() if key[0] == "container" and key[2].startswith(workload.NAME)}
