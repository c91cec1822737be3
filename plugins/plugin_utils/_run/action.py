"""What our action plugins share: a host's variables, its modules, the terminal, and errors as one sentence."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._model.errors import HostLostError, IdentityError, ModuleRefusedError

Result = dict[str, Any]


class Variables(Mapping[str, object]):
    """A host's variables as plain data. Only those that are read get templated."""

    def __init__(self, raw: Mapping[str, object], templar: Any) -> None:
        self._raw = raw
        self._templar = templar

    def __getitem__(self, name: str) -> object:
        raw = self._raw[name]
        try:
            return json.loads(json.dumps(self._templar.template(raw), default=str))
        except AnsibleError as error:
            raise IdentityError(f"{name}: {error.message}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._raw

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)


class Action(ActionBase, ABC):
    """Subclasses implement `act`. It runs on the controller; only `run_module` reaches the host."""

    _supports_check_mode = True

    @abstractmethod
    def act(self) -> Result: ...

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        self.task_vars = task_vars or {}
        self.variables = Variables(self.task_vars, self._templar)
        self.host = str(self.task_vars["inventory_hostname"])
        self.args: dict[str, Any] = self._task.args
        self.check_mode = bool(self._task.check_mode)
        self._discovered: dict[str, Any] = {}
        try:
            result = self.act()
        except HostLostError as error:
            result = {"unreachable": True, "msg": str(error)}
        except IdentityError as error:
            result = {"failed": True, "msg": str(error)}
        if self._discovered:
            # Without this, Ansible would look for the host's Python again in every task.
            result["ansible_facts"] = {**self._discovered, **result.get("ansible_facts", {})}
        return {"changed": False, **result}

    def run_module(self, name: str, /, **args: object) -> Result:
        """Run one of our modules on this host. Options that are None are left out."""
        options = {option: value for option, value in args.items() if value is not None}
        try:
            result: Result = self._execute_module(f"nodeanchor.identity.{name}", options, task_vars=self.task_vars)
        except AnsibleConnectionFailure as error:
            raise HostLostError(_last_line(error.message)) from None
        except AnsibleError as error:
            raise IdentityError(_last_line(error.message)) from None
        self._discovered.update(result.pop("ansible_facts", {}))
        if result.get("refused"):
            raise ModuleRefusedError(str(result["msg"]))
        if result.get("failed"):
            output = _last_line(result.get("module_stderr") or result.get("module_stdout") or "")
            raise IdentityError(output or str(result.get("msg", f"{name} failed")))
        return result

    def show(self, text: str) -> None:
        """Print for a person. `Display` ignores no_log, and would corrupt a callback's JSON."""
        if not self._task.no_log and "json" not in constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"):
            Display().display(text)


def _last_line(text: str) -> str:
    """With -vvv, ssh puts its debug log before the cause."""
    lines = [line for line in str(text).splitlines() if line.strip() and not line.startswith(("debug", "Shared conn"))]
    return lines[-1].strip() if lines else ""
