"""What the Hetzner cloud controller manager makes of its workload's flags and environment."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from ....module_utils._model.cluster import Ccm, ClusterView
from ....module_utils._model.flags import effective_flags

NETWORK = "HCLOUD_NETWORK"
ROUTES = "HCLOUD_NETWORK_ROUTES_ENABLED"
FAMILY = "HCLOUD_INSTANCES_ADDRESS_FAMILY"
ROBOT = "ROBOT_ENABLED"
FORWARD = "ROBOT_FORWARD_INTERNAL_IPS"
ROUTES_FLAG = "configure-cloud-routes"
CIDR_FLAG = "cluster-cidr"

Version = tuple[int, ...]
OLDEST_WORKING = (1, 30, 1)  # Older ones read a server's `datacenter`, which the API has dropped.
# As Go's strconv.ParseBool reads them.
BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)
_IMAGE = "hcloud-cloud-controller-manager"
_REFERENCE = re.compile(r"\$\(?\{?(\w+)\}?\)?")


@dataclass(frozen=True, eq=False)
class HcloudCcm:
    """None always stands for "cannot be known"."""

    workload: Ccm

    @property
    def source(self) -> str:
        return f"{self.workload.kind} {self.workload.namespace}/{self.workload.name}"

    @cached_property
    def flags(self) -> dict[str, str]:
        return effective_flags(self.workload.command, self.workload.args)

    def flag(self, name: str) -> str | None:
        """Its value with variables filled in; empty if it is absent."""
        value = self.flags.get(name, "")
        if any(self.workload.env.get(variable) is None for variable in _REFERENCE.findall(value)):
            return None
        return _REFERENCE.sub(lambda match: self.workload.env[match[1]] or "", value)

    def switch(self, name: str, default: bool) -> bool | None:
        if name not in self.flags:
            return default
        value = self.flag(name)
        return None if value is None else BOOLEANS.get(value or "true")

    def variable(self, name: str) -> str | None:
        """Empty if it is unset."""
        return self.workload.env.get(name, "" if self.workload.env_complete else None)

    def enabled(self, name: str, default: bool) -> bool | None:
        value = self.variable(name)
        return default if value == "" else BOOLEANS.get(value or "")

    @property
    def is_upstream(self) -> bool:
        """Forks number their versions and enable Robot in their own ways."""
        return _repository(self.workload.image) == _IMAGE

    @cached_property
    def version(self) -> Version | None:
        tag = re.search(r":v?(\d+)\.(\d+)\.(\d+)[^/]*$", self.workload.image.partition("@")[0])
        return tuple(map(int, tag.groups())) if tag and self.is_upstream else None

    def older_than(self, *version: int) -> bool:
        return self.version is not None and self.version < version

    @property
    def network(self) -> str | None:
        """Its name or ID; empty if it has none."""
        return self.variable(NETWORK)

    @property
    def has_network(self) -> bool | None:
        if self.network is None:
            return NETWORK in self.workload.env or None
        return bool(self.network)

    @property
    def robot(self) -> bool | None:
        return self.enabled(ROBOT, False) if self.is_upstream else None

    @cached_property
    def routes(self) -> bool | None:
        """Whether the route controller runs."""
        conditions = [self.has_network, self.switch(ROUTES_FLAG, True), runs_controller(self.flags, "route")]
        if self.older_than(1, 13):
            conditions.append(self.switch("allocate-node-cidrs", False))
        else:
            conditions.append(self.enabled(ROUTES, True))
        return False if False in conditions else None if None in conditions else True

    @property
    def families(self) -> tuple[int, ...]:
        """Those in which it may offer a public address."""
        return {"": (4,), "ipv4": (4,), "ipv6": (6,), None: (4, 6)}.get(self.variable(FAMILY), (4, 6))


_CONTROLLER_NAMES = {
    "cloud-node": "cloud-node-controller",
    "cloud-node-lifecycle": "cloud-node-lifecycle-controller",
    "route": "node-route-controller",
}


def runs_controller(flags: dict[str, str], controller: str) -> bool:
    """By --controllers, where the first mention of either of its names decides."""
    chosen = [entry.strip() for entry in flags.get("controllers", "*").split(",")]
    for entry in chosen:
        if entry.lstrip("-") in (controller, _CONTROLLER_NAMES[controller]):
            return not entry.startswith("-")
    return "*" in chosen


def _repository(image: str) -> str:
    return image.partition("@")[0].rpartition("/")[2].partition(":")[0]


def own_workloads(cluster: ClusterView | None) -> list[Ccm]:
    """A management cluster also runs the CCMs of other clusters, each in a namespace and with a kubeconfig."""
    return [
        workload
        for workload in (cluster and cluster.ccms) or ()
        if workload.namespace == "kube-system" or "kubeconfig" not in effective_flags(workload.command, workload.args)
    ]


def find_hcloud_ccm(cluster: ClusterView | None) -> HcloudCcm | None:
    found = [
        ccm
        for ccm in map(HcloudCcm, own_workloads(cluster))
        if ccm.is_upstream or ccm.flags.get("cloud-provider") == "hcloud"
    ]
    return max(found, key=lambda ccm: (ccm.workload.desired > 0, ccm.workload.namespace == "kube-system"), default=None)
