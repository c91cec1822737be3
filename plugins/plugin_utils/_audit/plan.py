"""From findings to a plan. The checks decide what is safe; this merges their fixes per node and orders the nodes."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...module_utils._kube.redaction import redact
from ...module_utils._model.cluster import Node, NodeAddress
from ...module_utils._model.host import HostView, Identity, Kubelet
from .findings import AUTO, MANUAL, Action, Finding, Outcome, Severity
from .fixes import (
    ConfigureInterface,
    CorrectUdevRule,
    Fix,
    GuardHostname,
    PatchCcm,
    Readdress,
    RemoveNode,
    RemoveNodePassword,
    RemoveUninitializedTaint,
    RenameNode,
    Reregister,
    SetAddresses,
    SetKubelet,
)
from .fleet import Fleet, Member

F = TypeVar("F")
ClusterFix = PatchCcm | RemoveNode | RemoveNodePassword

# With one of these, the configuration on disk would not survive a restart, so a rollback must not return to it.
_CANNOT_START = frozenset(
    ("node-ip-invalid", "name-drift", "name-invalid", "interface-reference-stale", "etcd-peer-mismatch")
)
# Notes on a host that name a step to finish.
RESUMABLE = ("readdress", "reregister", "rename")


@dataclass(frozen=True)
class HostPlan:
    """All that happens to one machine."""

    host: str | None
    node: Node | None
    view: HostView | None = None
    fixes: tuple[Fix, ...] = ()
    control_plane: bool = False
    external_mode: bool = False
    restart_blocker: str | None = None
    old_config_starts: bool = True

    def all(self, kind: type[F]) -> list[F]:
        return [fix for fix in self.fixes if isinstance(fix, kind)]

    def one(self, kind: type[F]) -> F | None:
        return next(iter(self.all(kind)), None)

    @property
    def kubelet(self) -> Kubelet | None:
        return self.view.kubelet if self.view else None

    @property
    def readdress(self) -> Readdress | None:
        return self.one(Readdress)

    @property
    def settings(self) -> Identity:
        return Identity(**dict(_wishes(self.fixes)))

    @property
    def addresses(self) -> tuple[NodeAddress, ...]:
        return tuple(dict.fromkeys(entry for fix in self.all(SetAddresses) for entry in fix.addresses))

    @property
    def unfinished(self) -> bool:
        return bool(self.view and self.view.unfinished)

    @property
    def resumes(self) -> tuple[str, ...]:
        notes = self.view.unfinished.notes if self.view and self.view.unfinished else ()
        return tuple(name for name in RESUMABLE if name in notes)

    @property
    def moves(self) -> bool:
        """The Node's InternalIP changes, which its hostNetwork pods learn only from a kubelet restart."""
        patched = tuple(entry.address for entry in self.addresses if entry.type == "InternalIP")
        wanted = patched or tuple(filter(None, (self.settings.node_ip or "").split(",")))
        return bool(wanted and self.node and not set(wanted) <= {entry.address for entry in self.node.addresses})

    @property
    def restarts(self) -> bool:
        kubelet = self.kubelet
        if kubelet is None:
            return False
        if self.resumes or any(isinstance(fix, Reregister | RenameNode | Readdress) for fix in self.fixes):
            return True
        if self.restart_blocker:
            return False
        if not kubelet.active:
            # Someone may have stopped it on purpose. Start it only if its configuration was what kept it down.
            return self.unfinished or not self.old_config_starts
        if self.one(SetKubelet):
            wanted = dataclasses.replace(kubelet.next_start or Identity(), **dict(_wishes(self.fixes)))
            return self.unfinished or self.moves or wanted != kubelet.running
        known_good = self.old_config_starts and kubelet.next_start is not None and kubelet.running == kubelet.next_start
        return self.moves and known_good and not kubelet.write_refusal and bool(self.view and self.view.root)

    @property
    def needs_host(self) -> bool:
        api_only = all(isinstance(fix, SetAddresses | RemoveUninitializedTaint) for fix in self.fixes)
        return self.restarts or not api_only

    def steps(self) -> list[str]:
        steps = [f"finish the {name} that is under way" for name in self.resumes]
        steps += [step for fix in self.fixes for step in describe(fix)]
        if self.restarts and self.kubelet:
            unit = (self.kubelet.unit or "kubelet").removesuffix(".service")
            steps.append(f"{'restart' if self.kubelet.active else 'start'} {unit}")
        return list(dict.fromkeys(steps)) or ["verify the node"]

    def actions(self, outcome: Outcome, detail: str | None = None) -> list[Action]:
        needs = MANUAL if outcome is Outcome.HELD_BACK else None
        node = self.node.name if self.node else None
        return [Action(node, self.host, outcome, step, needs, detail) for step in self.steps()]


@dataclass(frozen=True)
class Plan:
    cluster: tuple[ClusterFix, ...] = ()
    hostless: tuple[HostPlan, ...] = ()  # Nodes that only the API reaches.
    batches: tuple[tuple[HostPlan, ...], ...] = ()  # Workers first; a control plane is a batch of its own.
    held_back: tuple[Action, ...] = ()

    @property
    def hosts(self) -> list[HostPlan]:
        return [plan for batch in self.batches for plan in batch]

    @property
    def empty(self) -> bool:
        return not (self.cluster or self.hostless or self.batches)

    def planned(self) -> list[Action]:
        actions = [action for fix in self.cluster for action in cluster_actions(fix, Outcome.PLANNED)]
        return actions + [action for plan in (*self.hostless, *self.hosts) for action in plan.actions(Outcome.PLANNED)]


def _wishes(fixes: Iterable[Fix]) -> list[tuple[str, str]]:
    settings = (dataclasses.asdict(fix.settings) for fix in fixes if isinstance(fix, SetKubelet))
    return list(dict.fromkeys((name, value) for wish in settings for name, value in wish.items() if value is not None))


def describe(fix: Fix) -> list[str]:  # noqa: C901  One case per fix.
    match fix:
        case SetKubelet():
            wishes = ((name.replace("_", "-"), value) for name, value in _wishes([fix]))
            return [f"set {name} to {value}" if value else f"remove {name}" for name, value in wishes]
        case GuardHostname():
            return ["keep the hostname through reboots"]
        case SetAddresses():
            return [f"set the Node's {entry.type} to {entry.address}" for entry in fix.addresses]
        case RemoveUninitializedTaint():
            return ["remove the uninitialized taint"]
        case ConfigureInterface():
            return [f"bring up the link {fix.mac} with DHCP"]
        case CorrectUdevRule():
            return [f"point {fix.rule.path} at {fix.mac}"]
        case Reregister():
            return [f"re-create the Node with providerID {fix.provider_id}"]
        case RenameNode():
            return [f"drain the Node and rename it to {fix.name}"]
        case Readdress():
            return [f"move the control plane from {fix.old} to {fix.new}"]
        case RemoveNode():
            return [f"delete the Node, once server {fix.server_id} is proven gone"]
        case RemoveNodePassword():
            return [f"delete the Secret {fix.secret}"]
        case PatchCcm():
            # A variable's value may be a secret.
            steps = [f"{'remove' if value is None else 'set'} the CCM's {name}" for name, value in fix.env.items()]
            for name, value in fix.args.items():
                flag = redact(f"--{name}={value}") if value else f"--{name}"
                steps.append(f"{'remove' if value is None else 'set'} the CCM's {flag}")
            return steps + ([f"set the CCM's image to {fix.image}"] if fix.image else [])


def cluster_actions(fix: ClusterFix, outcome: Outcome, detail: str | None = None) -> list[Action]:
    node = fix.name if isinstance(fix, RemoveNode) else fix.node if isinstance(fix, RemoveNodePassword) else None
    needs = MANUAL if outcome is Outcome.HELD_BACK else None
    return [Action(node, None, outcome, step, needs, detail) for step in describe(fix)]


def _held_back(finding: Finding) -> Iterator[Action]:
    if finding.severity is not Severity.INFO:
        steps = [step for fix in finding.fixes for step in describe(fix)] or [f"mend {finding.code}"]
        detail = finding.advice if finding.repair == MANUAL else None
        for step in steps:
            yield Action(finding.node, finding.host, Outcome.HELD_BACK, step, finding.repair, detail)


def _merged(fixes: Iterable[ClusterFix]) -> tuple[ClusterFix, ...]:
    """One patch per workload, so that it rolls out once."""
    merged: dict[object, ClusterFix] = {}
    for fix in fixes:
        if isinstance(fix, PatchCcm):
            key = (fix.workload.kind, fix.workload.namespace, fix.workload.name)
            earlier = merged.get(key)
            if isinstance(earlier, PatchCcm):
                fix = PatchCcm(fix.workload, earlier.args | fix.args, earlier.env | fix.env, fix.image or earlier.image)
            merged[key] = fix
        else:
            merged[fix] = fix
    # Stale Nodes go first: a CCM is not patched while it would delete one.
    return tuple(sorted(merged.values(), key=lambda fix: isinstance(fix, PatchCcm)))


def _obstacle(plan: HostPlan, fleet: Fleet, findings: Sequence[Finding]) -> str | None:
    """The rules that hold whatever the checks asked for."""
    names = [name for name, _ in _wishes(plan.fixes)]
    if len(names) > len(set(names)):
        return f"The findings ask for different values of {max(names, key=names.count)}."
    if plan.needs_host and not (plan.view and plan.view.root):
        return "This needs root on the host. Run with --become."
    if plan.restart_blocker and plan.one(SetKubelet) and not (plan.one(Reregister) or plan.resumes):
        return plan.restart_blocker
    running = bool(plan.kubelet and plan.kubelet.active)
    moving = plan.readdress or "readdress" in plan.resumes
    if fleet.observations.cluster is None and plan.restarts and running and not moving:
        return "A running kubelet is restarted only while the API server can confirm that it came back."
    explained = plan.unfinished or any(finding.severity is Severity.ERROR for finding in findings)
    if plan.restarts and running and plan.node and not plan.node.ready and not explained:
        return "The Node is not Ready for a reason other than its identity, so a restart could not be verified."
    return None


def _host_plan(member: Member, fixes: Iterable[Fix], findings: Sequence[Finding]) -> HostPlan:
    return HostPlan(
        host=member.host.name if member.host else None,
        node=member.node,
        view=member.host.view if member.host else None,
        fixes=tuple(dict.fromkeys(fixes)),
        control_plane=member.is_control_plane,
        external_mode=member.external_mode,
        restart_blocker=member.restart_blocker,
        old_config_starts=not any(finding.code in _CANNOT_START for finding in findings),
    )


def _key(host: str | None, node: str | None) -> tuple[str, str | None]:
    return ("host", host) if host else ("node", node)


def make_plan(
    fleet: Fleet, findings: Sequence[Finding], wanted: Sequence[Finding], batch: int, attempted: Sequence[Action] = ()
) -> Plan:
    """Plan for `wanted`, which are some of the `findings`. What this run has `attempted` is not tried again."""
    known: dict[object, list[Finding]] = defaultdict(list)
    for finding in findings:
        known[_key(finding.host, finding.node)].append(finding)
    mismatch = next((finding for finding in findings if finding.code == "cluster-mismatch"), None)
    if mismatch:
        return Plan(held_back=(Action(None, None, Outcome.HELD_BACK, "repair anything", MANUAL, mismatch.message),))

    allowed = {host.name: host.declared.allow for host in fleet.observations.hosts}
    held: list[Action] = []
    cluster: list[ClusterFix] = []
    by_machine: dict[object, list[Fix]] = defaultdict(list)
    for finding in wanted:
        if finding.repair not in (AUTO, *allowed.get(finding.host or "", fleet.observations.allow)):
            held.extend(_held_back(finding))
            continue
        for fix in finding.fixes:
            if isinstance(fix, ClusterFix):
                cluster.append(fix)
            else:
                by_machine[_key(finding.host, finding.node)].append(fix)

    tried = {(_key(action.host, action.node), action.description) for action in attempted}

    # A move comes back once the other hosts have followed it.
    refused = {_key(action.host, action.node) for action in attempted if action.outcome is Outcome.HELD_BACK}

    def is_new(actions: Iterable[Action]) -> bool:
        return any((_key(action.host, action.node), action.description) not in tried for action in actions)

    plans = []
    for member in fleet.members:
        key = _key(member.host.name if member.host else None, member.node.name if member.node else None)
        if key not in by_machine or (member.host and not member.host.chosen):
            continue
        plan = _host_plan(member, by_machine.pop(key), known[key])
        if obstacle := _obstacle(plan, fleet, known[key]):
            held.extend(plan.actions(Outcome.HELD_BACK, obstacle))
        elif is_new(plan.actions(Outcome.PLANNED)) or ("readdress" in plan.resumes and key not in refused):
            plans.append(plan)
    return Plan(
        cluster=tuple(fix for fix in _merged(cluster) if is_new(cluster_actions(fix, Outcome.PLANNED))),
        hostless=tuple(plan for plan in plans if plan.host is None),
        batches=_batches([plan for plan in plans if plan.host], fleet, batch),
        held_back=tuple(dict.fromkeys(held)),
    )


def _batches(plans: Sequence[HostPlan], fleet: Fleet, size: int) -> tuple[tuple[HostPlan, ...], ...]:
    # Ansible starts hosts in the play's order, so a batch must never wait for a later host.
    position: dict[str | None, int] = {host.name: index for index, host in enumerate(fleet.observations.hosts)}
    ordered = sorted(plans, key=lambda plan: position[plan.host])
    workers = [plan for plan in ordered if not plan.control_plane]
    batches = [tuple(workers[start : start + size]) for start in range(0, len(workers), size)]
    return (*batches, *((plan,) for plan in ordered if plan.control_plane))
