"""One node under repair: its plan, its host inside a transaction, and the API."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...module_utils._kube.client import Kube
from ...module_utils._model.errors import IdentityError
from .._audit.fleet import Fleet
from .._audit.plan import HostPlan
from .access import Access


class Refusal(IdentityError):
    """This node cannot be repaired safely, and nothing on it has changed. The roll goes on."""


class ModuleRunner(Protocol):
    def __call__(self, module: str, /, **args: object) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Errand:
    """A module call that another host makes, as a transaction of its own."""

    host: str
    description: str
    module: str
    args: dict[str, object]


@dataclass
class Site:
    plan: HostPlan
    fleet: Fleet
    access: Access
    runner: ModuleRunner
    owner: str  # This run, as the host's lock names it.
    check_mode: bool = False
    patience: float = 120  # How many seconds a gate waits.
    checkpoint: Callable[[], None] = lambda: None  # Called between steps; it ends a run whose operator has gone.
    notes: dict[str, Any] = field(default_factory=dict)
    diff: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)
    errands: list[Errand] = field(default_factory=list)
    changed: bool = False
    opened: bool = False
    restarted: bool = False
    disturbed: bool = False  # More than files has changed, so putting them back is not enough.
    moved: bool = False  # Its control plane has a new address, which the rest of the cluster now relies on.

    @property
    def kube(self) -> Kube:
        return self.access.kube

    def use_server(self, url: str) -> None:
        """Reach the API at this URL for the rest of the run."""
        self.access.use_server(url)

    def open(self, take_over: str | None, notes: dict[str, Any]) -> None:
        """Lock the host, add these notes, and read those that an interrupted run left."""
        self.notes = dict(self.run("_transaction", state="open", take_over=take_over, notes=notes)["notes"])
        self.opened = True

    def run(self, module: str, /, **args: object) -> dict[str, Any]:
        """Run a module that changes this host, inside its transaction."""
        return self.read(module, transaction=self.owner, **args)

    def read(self, module: str, /, **args: object) -> dict[str, Any]:
        """Run a module that only looks at this host."""
        self.checkpoint()
        result = self.runner(module, **args)
        if result.get("changed"):
            self.did(result.get("diff", {}).get("prepared") or f"{module} changed {self.plan.host}")
        return result

    def ask(self, host: str, description: str, module: str, /, **args: object) -> None:
        """Have another host run a module after this turn. Our transaction stays open for the next round."""
        self.errands.append(Errand(host, description, module, args))

    def note(self, name: str, value: object) -> None:
        """Store on the host what the next run needs if this one is interrupted. None removes the note."""
        if not self.check_mode:
            self.run("_transaction", state="open", notes={name: value})
        if value is None:
            self.notes.pop(name, None)
        else:
            self.notes[name] = value

    def did(self, diff: str) -> None:
        """Record a change made through the API. An empty diff is none."""
        # In check mode a second call predicts the same edit again.
        if diff and not (self.check_mode and diff in self.diff):
            self.changed = True
            self.diff.append(diff if diff.endswith("\n") else f"{diff}\n")

    def restart(self, **args: object) -> None:
        self.disturbed = self.restarted = True
        if self.check_mode:
            # The module would judge the files as they are, not as the plan leaves them.
            self.did(f"restart the kubelet on {self.plan.host}")
        else:
            self.run("kubelet_identity", restart="always", **args)

    def tell(self, text: str) -> None:
        if text not in self.told:
            self.told.append(text)
