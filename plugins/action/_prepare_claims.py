"""Parse a host's variables, and say which name and addresses it claims. It needs no connection."""

from __future__ import annotations

from ..module_utils._model.errors import IdentityError
from ..plugin_utils._prepare.wishes import Wishes
from ..plugin_utils._run.action import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        if not self.task_vars["groups"]["all"]:
            raise IdentityError("There is no host to prepare. Name an inventory with -i, and read its warnings.")
        declared = Wishes.parse(self.host, self.variables).declared
        claims = {"name": declared.node_name, "ips": list(declared.node_ips), "external": list(declared.external_ips)}
        return {"claims": claims}
