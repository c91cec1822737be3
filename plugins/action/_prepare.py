"""Prepare one host. All its modules run within this one task."""

from __future__ import annotations

from ansible.utils.display import Display

from ..module_utils._model.errors import IdentityError
from ..module_utils._model.host import HostView
from ..module_utils._model.interface import Status
from ..plugin_utils._audit.decode import decode
from ..plugin_utils._prepare.preparation import Prepared, current_link, prepare
from ..plugin_utils._prepare.wishes import Wishes
from ..plugin_utils._run.action import Action, Result


class ActionModule(Action):
    def act(self) -> Result:
        self._wishes = Wishes.parse(self.host, self.variables)
        self._diffs: list[Result] = []
        try:
            prepared = (
                self._look_up() if self.args.get("look_only") else prepare(self, self._wishes, self.args["scope"])
            )
        except IdentityError as error:
            if not self._diffs:
                raise
            return {"failed": True, "msg": str(error), "changed": True, "diff": self._diffs}
        facts = {"nodeanchor_interface": prepared.interface} if prepared.interface else {}
        outcome = {"msg": prepared.message, "joined": prepared.joined, "ansible_facts": facts}
        return {**outcome, "changed": bool(self._diffs), "diff": self._diffs}

    def _look_up(self) -> Prepared:
        choice = current_link(self._wishes, self.observe())
        # In check mode, the repair that would have brought the link up has not run.
        if choice.status is not Status.FOUND and not self.check_mode:
            raise IdentityError(f"The private link is {choice.status.value}: {choice.reason}.")
        return Prepared("It has joined.", joined=True, choice=choice)

    def observe(self) -> HostView:
        return decode(HostView, self.read("host_info", installer=self._wishes.declared.installer)["host"])

    def read(self, module: str, /, **options: object) -> Result:
        return self.run_module(module, **options)

    def change(self, module: str, /, **options: object) -> None:
        result = self.run_module(module, **options)
        if result["changed"]:
            self._diffs.append(result.get("diff", {}))

    def warn(self, text: str) -> None:
        Display().warning(f"{self.host}: {text}")
