"""Join and check, then either begin a round of repairs or, with nothing left to do, report."""

from __future__ import annotations

import os

from ..module_utils._model.errors import IdentityError
from ..plugin_utils._audit.fleet import Fleet
from ..plugin_utils._audit.plan import make_plan
from ..plugin_utils._audit.report import terminal, without_ignored
from ..plugin_utils._audit.scopes import in_scope
from ..plugin_utils._repair.roll import MAX_ROUNDS, Roll, Round
from ..plugin_utils._run.action import Result
from ..plugin_utils._run.audit_action import AuditAction, screen
from ..plugin_utils._run.owner import has_died, owner_name


class ActionModule(AuditAction):
    _requires_connection = False

    def act(self) -> Result:
        sightings, options = self.inputs()
        if options.needs_no_inventory:
            raise IdentityError(
                "nodeanchor_replay, nodeanchor_object_files and nodeanchor_inspect_hosts are for the audit. "
                "A repair has to see the hosts and the cluster as they are now."
            )
        roll = Roll(self.store)
        last, done = roll.end()
        judgement = self.judge(sightings, options)
        findings = judgement.verdict.findings
        wanted = without_ignored(in_scope(findings, self.scope), options.ignore)
        plan = make_plan(judgement.fleet, findings, wanted, options.batch, done)
        if last is None and not self.check_mode and (rival := _rival(judgement.fleet)):
            roll.stop(rival)
        if judgement.fatal or roll.halt or plan.empty or (last and (self.check_mode or last.number == MAX_ROUNDS)):
            # After a halt, what a fresh plan would hold back only repeats the cause.
            held_back = (last.plan if last and roll.halt else plan).held_back
            return self.conclude(judgement, (*done, *held_back), roll.halt)
        self.show(terminal.render_plan([*plan.planned(), *plan.held_back], *screen()))
        roll.begin(Round(judgement.fleet, plan, options, last.number + 1 if last else 1, done))
        return {"concluded": False, "failure": "", "batch": options.batch}


def _rival(fleet: Fleet) -> str | None:
    """Two runs could otherwise each take down a control plane."""
    for host in fleet.observations.hosts:
        lock = host.view.unfinished if host.view else None
        if lock and lock.locked and lock.owner != owner_name(os.getppid()) and not has_died(lock.owner):
            return (
                f"Another run ({lock.owner}) is changing {host.name}. If it has died, its lock ends within 15 minutes."
            )
    return None
