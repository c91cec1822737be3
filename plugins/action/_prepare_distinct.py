"""Refuse hosts that claim the same name or address, before any of them is changed."""

from __future__ import annotations

from ..plugin_utils._audit.observations import Declared, ObservedHost
from ..plugin_utils._audit.settings import check_distinct
from ..plugin_utils._run.action import Action, Result


class ActionModule(Action):
    _requires_connection = False

    def act(self) -> Result:
        hosts = []
        for name in self.task_vars["ansible_play_hosts_all"]:
            # A host that has failed, or that waits for a later batch, has no claims.
            claims = self.task_vars["hostvars"][name].get("_nodeanchor_claimed", {}).get("claims")
            if claims:
                ips, external = tuple(claims["ips"]), tuple(claims["external"])
                hosts.append(
                    ObservedHost(name, Declared(node_name=claims["name"], node_ips=ips, external_ips=external))
                )
        check_distinct(hosts)
        return {}
