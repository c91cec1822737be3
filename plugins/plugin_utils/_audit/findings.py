"""What an audit concludes, and what a repair did about it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from .fixes import Fix

AUTO = "auto"
MANUAL = "manual"


class OptIn(StrEnum):
    PATCH_CCM = "patch_ccm"
    OWN_ADDRESSES = "own_addresses"
    CONFIGURE_INTERFACE = "configure_interface"
    REREGISTER = "reregister"
    RENAME_NODE = "rename_node"
    REMOVE_STALE_NODE = "remove_stale_node"
    READDRESS = "readdress"


class Severity(StrEnum):
    """Worst first."""

    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    node: str | None
    host: str | None
    message: str  # What is wrong, and what it will break.
    expected: str | None = None
    found: str | None = None
    source: str | None = None  # The file or object at fault.
    repair: str = MANUAL  # AUTO, an opt-in or MANUAL.
    advice: str = ""  # The next step.
    fixes: tuple[Fix, ...] = ()  # Safe to apply once `repair` is allowed; empty if MANUAL. Not reported.


@dataclass(frozen=True)
class Unchecked:
    subject: str
    reason: str


@dataclass(frozen=True)
class NodeRow:
    node: str | None
    host: str | None
    layout: str | None = None
    interface: str | None = None
    internal_ips: tuple[str, ...] = ()
    external_ips: tuple[str, ...] = ()


class Outcome(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    HELD_BACK = "held_back"
    ROLLED_BACK = "rolled_back"
    FAILED = "failed"


@dataclass(frozen=True)
class Action:
    node: str | None
    host: str | None
    outcome: Outcome
    description: str  # One change, such as "set node-ip to 10.0.0.11" or "restart kubelet".
    needs: str | None = None  # If held back: the opt-in, or MANUAL.
    detail: str | None = None  # Why it was held back or failed, or what is left to the operator.


@dataclass(frozen=True)
class Verdict:
    """The result of judging one set of observations."""

    nodes: tuple[NodeRow, ...] = ()
    findings: tuple[Finding, ...] = ()  # Worst first.
    unchecked: tuple[Unchecked, ...] = ()
