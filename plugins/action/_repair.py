"""Carry out one part of the round's plan: the cluster's, or this host's."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ..module_utils._model.errors import IdentityError
from ..plugin_utils._audit.findings import Action, Outcome
from ..plugin_utils._audit.plan import HostPlan, cluster_actions
from ..plugin_utils._audit.report import terminal
from ..plugin_utils._repair.cluster import repair_cluster
from ..plugin_utils._repair.node import Ending, repair_node
from ..plugin_utils._repair.roll import Roll, Round, Turn, checkpoint
from ..plugin_utils._repair.site import Site
from ..plugin_utils._run.action import Result
from ..plugin_utils._run.audit_action import AuditAction
from ..plugin_utils._run.owner import has_died, owner_name


class ActionModule(AuditAction):
    def act(self) -> Result:
        # A failed repair does not fail the task: the host has to stay in the play for the last audit.
        self.roll = Roll(self.store)
        self.diff: list[str] = []
        part = self.args["part"]
        if part == "cluster":
            self._repair_cluster(self.roll.round)
        elif part == "errands":
            self._run_errands()
        else:
            self._take_turn(control_plane=part == "control_planes")
        if not self.diff:
            return {}
        shown = "\n".join(terminal.plain(line) for line in "".join(self.diff).splitlines())
        return {"changed": True, "diff": {"prepared": f"{shown}\n"}}

    @property
    def _patience(self) -> float:
        return float(str(self.variables.get("_nodeanchor_patience", Site.patience)))

    def _repair_cluster(self, current: Round) -> None:
        actions: list[Action] = []
        access = self.access(current.options)
        for fix in current.plan.cluster:
            if not self.roll.halt:
                ending, diff = repair_cluster(fix, current.fleet, access, self.check_mode, self._patience)
                self.diff += [diff] if diff else []
                actions += self._ended("cluster", ending, cluster_actions(fix, ending.outcome, ending.detail))
        superseded = bool(self.diff) and not self.check_mode
        for plan in () if superseded else current.plan.hostless:
            if not self.roll.halt:
                actions += self._repair_node(current, plan, plan.node.name if plan.node else "").actions
        self.roll.record(current, None, Turn(tuple(actions), supersedes=superseded))

    def _take_turn(self, control_plane: bool) -> None:
        seat = self.roll.seat(self.host)
        if seat is None or seat.plan.control_plane != control_plane:
            return
        current, turn = self.roll.round, Turn()
        try:
            if self.roll.wait_for_turn(current, seat):
                turn = self._repair_node(current, seat.plan, f"[{seat.position}/{seat.of}] {self.host}")
        except BaseException as error:
            self.roll.stop(f"{self.host}: the repair broke off ({type(error).__name__}). Run it again.")
            raise
        finally:
            self.roll.record(current, self.host, turn)

    def _repair_node(self, current: Round, plan: HostPlan, label: str) -> Turn:
        site = Site(
            plan,
            current.fleet,
            self.access(current.options),
            self.run_module,
            owner_name(current.pid),
            self.check_mode,
            self._patience,
            partial(checkpoint, current),
        )
        lock = plan.view.unfinished if plan.view else None
        ending = repair_node(site, lock.owner if lock and has_died(lock.owner) else None)
        self.diff += site.diff
        actions = self._ended(label, ending, plan.actions(ending.outcome, ending.detail))
        return Turn(tuple(actions), () if ending.halts else tuple(site.errands))

    def _run_errands(self) -> None:
        for errand in self.roll.errands(self.host):
            if self.roll.halt:
                return
            ending = Ending(Outcome.PLANNED if self.check_mode else Outcome.DONE)
            try:
                result = self.run_module(errand.module, **errand.args)
                self.diff += [result["diff"]["prepared"]] if result["changed"] else []
            except IdentityError as error:
                ending = Ending(Outcome.FAILED, str(error))
            action = Action(None, self.host, ending.outcome, errand.description, detail=ending.detail)
            self.roll.record(self.roll.round, self.host, Turn(tuple(self._ended(self.host, ending, [action]))))

    def _ended(self, label: str, ending: Ending, actions: Sequence[Action]) -> Sequence[Action]:
        """Print the progress line, and halt the roll after a failure."""
        steps = "; ".join(action.description for action in actions)
        self.show(
            terminal.plain(f"{label}: {ending.outcome.replace('_', ' ')}: {steps}. {ending.detail or ''}".strip())
        )
        if ending.halts:
            self.roll.stop(f"{label.rpartition('] ')[2]}: {ending.detail}")
        return actions
