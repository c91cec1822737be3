"""Join, check and report, once for the whole play."""

from __future__ import annotations

from ..plugin_utils._run.action import Result
from ..plugin_utils._run.audit_action import AuditAction


class ActionModule(AuditAction):
    _requires_connection = False

    def act(self) -> Result:
        return self.conclude(self.judge(*self.inputs()))
