"""Observe one host: parse its variables, read its cloud record, and run `host_info` once."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from ..module_utils._model.errors import IdentityError
from ..module_utils._model.host import HostView
from ..plugin_utils._audit import values
from ..plugin_utils._audit.decode import decode
from ..plugin_utils._audit.observations import ObservedHost
from ..plugin_utils._audit.settings import likely_typos, parse_declared, parse_options, read
from ..plugin_utils._hcloud.hostvars import server_from_hostvars
from ..plugin_utils._run.action import Action, Result
from ..plugin_utils._run.sighting import Sighting
from ..plugin_utils._run.store import run_store

# Ansible imports this file once and then forks for each host, so a decoder that is worked out now serves them all.
decode(HostView, {})


class ActionModule(Action):
    def act(self) -> Result:
        # The task never fails: a failed host would leave the play, and with it the report.
        try:
            sighting = self._sight()
        except IdentityError as error:
            sighting = Sighting(ObservedHost(self.host), bad_input=str(error))
        run_store().put(sighting, self.host)
        return {}

    def _sight(self) -> Sighting:
        options = parse_options(self.variables)
        token = read(self.variables, "hcloud_token", values.text, None)
        host = ObservedHost(self.host, parse_declared(self.variables), server_from_hostvars(self.variables))
        in_inventory = self.host in self.task_vars["groups"]["all"]
        if in_inventory and options.inspect_hosts and not options.replay:
            host = self._inspected(host)
        digest = hashlib.sha256(token.encode()).hexdigest() if token else None
        return Sighting(host, in_inventory, options, digest, warnings=tuple(likely_typos(self.variables)))

    def _inspected(self, host: ObservedHost) -> ObservedHost:
        try:
            result = self.run_module("host_info", installer=host.declared.installer)
        except IdentityError as error:
            return replace(host, error=str(error))
        return replace(host, view=decode(HostView, result["host"]))
