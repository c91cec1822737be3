"""The base of the actions that judge the fleet or act on it."""

from __future__ import annotations

import os
import shutil
from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ansible.utils import color
from ansible.utils.display import Display

from ...module_utils._model.errors import IdentityError
from .._audit import values
from .._audit.findings import Action as RepairAction
from .._audit.findings import Verdict
from .._audit.fleet import Fleet
from .._audit.join import join
from .._audit.judge import judge
from .._audit.observations import ObservedHost
from .._audit.recording import check_recording_path, write_recording
from .._audit.report import build_report, check_report_path, compile_ignore, terminal, write_report
from .._audit.scopes import in_scope
from .._audit.settings import Options, read
from .._hcloud.hostvars import server_from_hostvars
from .._repair.access import Access
from .action import Action, Result
from .gather import NO_HOSTS, checked_options, gather
from .sighting import Sighting
from .store import Store, run_store


@dataclass(frozen=True)
class ApiServer:
    """Where the API server is, after a repair has moved it away from the kubeconfig's address."""

    url: str


@dataclass(frozen=True)
class Judgement:
    options: Options
    fleet: Fleet
    verdict: Verdict
    fatal: str | None


class AuditAction(Action, ABC):
    @cached_property
    def store(self) -> Store:
        return run_store()

    @cached_property
    def scope(self) -> str:
        return str(self.args.get("scope", "all"))

    def access(self, options: Options) -> Access:
        moved = self.store.get(ApiServer)
        token = read(self.variables, "hcloud_token", values.text, None)
        return Access(options, moved.url if moved else None, lambda url: self.store.put(ApiServer(url)), token)

    def inputs(self) -> tuple[list[Sighting], Options]:
        """Refuse bad input before anything is changed or written."""
        play = self._task.get_play()
        if str(play.strategy).rpartition(".")[2].endswith(("free", "host_pinned")):
            raise IdentityError(f"The hosts are judged together, which the strategy {play.strategy} does not allow.")
        found = (self.store.get(Sighting, str(host)) for host in self.task_vars["ansible_play_batch"])
        sightings = [sighting for sighting in found if sighting]
        if not sightings:
            raise IdentityError("No host was observed. Run the whole role, with no task skipped.")
        for sighting in sightings:
            # A later role in this run must not judge by it.
            self.store.drop(Sighting, sighting.host.name)
        for warning in {warning for sighting in sightings for warning in sighting.warnings}:
            Display().warning(warning)
        options = checked_options(sightings)
        if not (options.needs_no_inventory or self.scope == "ccm" or any(each.in_inventory for each in sightings)):
            raise IdentityError(NO_HOSTS)
        compile_ignore(options.ignore)
        for path in options.report:
            check_report_path(path)
        if options.record:
            check_recording_path(options.record)
        return sightings, options

    def judge(self, sightings: Sequence[Sighting], options: Options) -> Judgement:
        seen = {sighting.host.name for sighting in sightings}
        others = [
            ObservedHost(str(name), server=server_from_hostvars(self.task_vars["hostvars"][name]), chosen=False)
            for name in self.task_vars["groups"]["all"]
            if name not in seen and not options.replay
        ]
        gathered = gather(sightings, others, options, self.access(options))
        if options.record:
            write_recording(options.record, gathered.observations)
        fleet = join(gathered.observations)
        return Judgement(options, fleet, judge(fleet), gathered.fatal)

    def conclude(self, judgement: Judgement, actions: Sequence[RepairAction] = (), halt: str | None = None) -> Result:
        """Show and write the report. The role fails in a task of its own, or Ansible would print all this again."""
        options = judgement.options
        verdict = replace(judgement.verdict, findings=in_scope(judgement.verdict.findings, self.scope))
        report = build_report(verdict, actions, bool(halt), options.ignore)
        self.show(terminal.render(report, *screen()))
        for path in options.report:
            write_report(path, report)
        failure = judgement.fatal or (halt and f"The repair halted. {halt}") or report.failure(options.fail_on)
        return {"concluded": True, "report": report.as_dict(), "failure": terminal.plain(failure or "")}


def screen() -> tuple[int, bool]:
    """The width, and whether to use colour. A worker's own stdout is not the terminal."""
    width = shutil.get_terminal_size().columns if "COLUMNS" in os.environ else (Display().columns or 79) + 1
    return width, bool(color.ANSIBLE_COLOR) and not os.environ.get("NO_COLOR")
