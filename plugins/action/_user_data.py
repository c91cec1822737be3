"""Render the cloud-config. It needs no host."""

from __future__ import annotations

from ..plugin_utils._audit.settings import parse_declared
from ..plugin_utils._prepare.user_data import render_user_data
from ..plugin_utils._prepare.wishes import parse_wait
from ..plugin_utils._run.action import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        text = render_user_data(parse_declared(self.variables), parse_wait(self.variables))
        return {"ansible_facts": {"nodeanchor_user_data": text}}
