"""Parse a host's variables, and say which name and addresses it claims. It needs no connection."""

from __future__ import annotations

from ..plugin_utils._prepare.wishes import Wishes
from ..plugin_utils._run.action import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        declared = Wishes.parse(self.host, self.variables).declared
        claims = {"name": declared.node_name, "ips": list(declared.node_ips), "external": list(declared.external_ips)}
        return {"claims": claims}
