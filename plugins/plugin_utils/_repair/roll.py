"""The roll across hosts. Each host's task runs in its own process, and they take turns through the store.

`serial` cannot do this: a role cannot set it, it sees no inventory variable, and it goes on after a rescued failure.
"""

from __future__ import annotations

import os
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._model.errors import IdentityError
from .._audit.findings import Action, Outcome
from .._audit.fleet import Fleet
from .._audit.plan import HostPlan, Plan, cluster_actions
from .._audit.settings import Options
from .._run.store import Store
from .site import Errand

# A repair can uncover another, as when the API server returns. Each round observes and plans afresh.
MAX_ROUNDS = 4
_POLL_SECONDS = 0.2
_CLUSTER = ("cluster",)


class AbandonedError(Exception):
    """`ansible-playbook` was killed, which its workers outlive. The next run finishes the job."""


@dataclass(frozen=True)
class Round:
    fleet: Fleet
    plan: Plan
    options: Options
    number: int = 1
    earlier: tuple[Action, ...] = ()  # What the rounds before it did.
    pid: int = field(default_factory=os.getppid)  # Of ansible-playbook.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Seat:
    """A host's place in the round."""

    plan: HostPlan
    after: tuple[str | None, ...]  # The hosts of the batch before.
    position: int
    of: int


@dataclass(frozen=True)
class Turn:
    actions: tuple[Action, ...] = ()
    errands: tuple[Errand, ...] = ()
    supersedes: bool = False  # The cluster changed under the hosts' plans.


@dataclass(frozen=True)
class Errands:
    due: tuple[Errand, ...]


@dataclass(frozen=True)
class Halt:
    reason: str


class Roll:
    def __init__(self, store: Store) -> None:
        self._store = store

    def begin(self, current: Round) -> None:
        self._store.put(current)
        before: Sequence[HostPlan] = ()
        position, total = 0, len(current.plan.hosts)
        for batch in current.plan.batches:
            for plan in batch:
                position += 1
                self._store.put(Seat(plan, tuple(other.host for other in before), position, total), plan.host)
            before = batch

    @property
    def round(self) -> Round:
        current = self._store.get(Round)
        if current is None:
            raise IdentityError("There is no plan. Run the whole role, with no task skipped.")
        return current

    @property
    def halt(self) -> str | None:
        halt = self._store.get(Halt)
        return halt.reason if halt else None

    def stop(self, reason: str) -> None:
        if not self.halt:
            self._store.put(Halt(reason))

    def seat(self, host: str) -> Seat | None:
        return self._store.get(Seat, host)

    def wait_for_turn(self, current: Round, seat: Seat) -> bool:
        """False if the host's turn will not come in this round."""
        waiting = list(seat.after)
        while waiting and not self.halt:
            checkpoint(current)
            if self._store.get(Turn, (current.id, waiting[-1])):
                waiting.pop()
            else:
                time.sleep(_POLL_SECONDS)
        cluster = self._store.get(Turn, (current.id, _CLUSTER))
        return not self.halt and not (cluster and cluster.supersedes)

    def record(self, current: Round, host: str | None, turn: Turn) -> None:
        """None is the cluster's turn."""
        for errand in turn.errands:
            due = self.errands(errand.host)
            self._store.put(Errands((*due, errand)), errand.host)
        key = (current.id, host or _CLUSTER)
        earlier = self._store.get(Turn, key)
        self._store.put(Turn((*earlier.actions, *turn.actions), earlier.errands) if earlier else turn, key)

    def errands(self, host: str) -> tuple[Errand, ...]:
        errands = self._store.get(Errands, host)
        return errands.due if errands else ()

    def end(self) -> tuple[Round | None, tuple[Action, ...]]:
        """The round that has just run, if any, and all that was done up to now."""
        current = self._store.get(Round)
        if current is None:
            return None, ()
        self._store.drop(Round)
        hosts = [host.name for host in current.fleet.observations.hosts]
        for host in hosts:
            self._store.drop(Seat, host)
            self._store.drop(Errands, host)
        turns = {key: self._store.get(Turn, (current.id, key)) or Turn() for key in (_CLUSTER, *hosts)}
        actions = [*current.earlier, *(action for turn in turns.values() for action in turn.actions)]
        if self.halt:
            detail = "Not begun, since the roll halted."
            reported = {(action.node, action.description) for action in turns[_CLUSTER].actions}
            unreached = [
                action for fix in current.plan.cluster for action in cluster_actions(fix, Outcome.PLANNED, detail)
            ]
            actions += [action for action in unreached if (action.node, action.description) not in reported]
            for plan in current.plan.hosts:
                if not turns[plan.host or _CLUSTER].actions:
                    actions += plan.actions(Outcome.PLANNED, detail)
        return current, tuple(actions)


def checkpoint(current: Round) -> None:
    if os.getppid() != current.pid:
        raise AbandonedError
