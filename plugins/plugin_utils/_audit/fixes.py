"""What would mend a problem. Checks name fixes; the planner merges them per host, and the roll carries them out."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._model.cluster import Ccm, NodeAddress
from ...module_utils._model.host import Identity, UdevRule


@dataclass(frozen=True)
class SetKubelet:
    """Write the settings that are not None, and restart if the process then differs. With none, only restart."""

    settings: Identity = field(default_factory=Identity)


@dataclass(frozen=True)
class GuardHostname:
    """Keep the running hostname through a reboot."""


@dataclass(frozen=True)
class SetAddresses:
    """Replace the Node's addresses of these types, and keep the others. For a kubelet in external mode."""

    addresses: tuple[NodeAddress, ...]


@dataclass(frozen=True)
class RemoveUninitializedTaint:
    """Only where we own the addresses."""


@dataclass(frozen=True)
class ConfigureInterface:
    mac: str
    address: str


@dataclass(frozen=True)
class CorrectUdevRule:
    rule: UdevRule
    mac: str


@dataclass(frozen=True)
class PatchCcm:
    """Flags without their dashes, and variables, by name. None removes one."""

    workload: Ccm
    args: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str | None] = field(default_factory=dict)
    image: str | None = None


@dataclass(frozen=True)
class Reregister:
    provider_id: str


@dataclass(frozen=True)
class RenameNode:
    name: str


@dataclass(frozen=True)
class RemoveNode:
    """A candidate only: the roll asks the Hetzner API for the proof that its server is gone."""

    name: str
    uid: str
    server_id: int


@dataclass(frozen=True)
class RemoveNodePassword:
    node: str
    secret: str
    uid: str


@dataclass(frozen=True)
class Readdress:
    old: str
    new: str


Fix = (
    SetKubelet
    | GuardHostname
    | SetAddresses
    | RemoveUninitializedTaint
    | ConfigureInterface
    | CorrectUdevRule
    | PatchCcm
    | Reregister
    | RenameNode
    | RemoveNode
    | RemoveNodePassword
    | Readdress
)
