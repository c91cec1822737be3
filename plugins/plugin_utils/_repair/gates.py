"""What a node looked like before its repair, and the gates that compare with it afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._kube.gate import Expected, healthz_problem, pass_gate
from ...module_utils._kube.waiting import wait_for
from ...module_utils._model.cluster import NodeAddress
from ...module_utils._model.start import parse_node_ip
from . import rename, reregister
from .site import Site

NOTE = "before"
# Longer than systemd's pause before it restarts a failed k3s.
_HOST_STEADY_POLLS = 6


@dataclass(frozen=True)
class Baseline:
    """It is noted on the host, since a run that finishes an interrupted one sees the node half changed."""

    name: str | None
    addresses: tuple[NodeAddress, ...]
    ready: bool
    healthz: bool
    active: bool
    config_starts: bool

    @classmethod
    def from_note(cls, note: dict[str, Any]) -> Baseline:
        return cls(**{**note, "addresses": tuple(NodeAddress(**entry) for entry in note["addresses"])})

    @property
    def internal_ips(self) -> tuple[str, ...]:
        return tuple(entry.address for entry in self.addresses if entry.type == "InternalIP")


def take_baseline(site: Site) -> Baseline:
    plan, node = site.plan, site.plan.node
    probe = plan.restarts and not site.check_mode
    return Baseline(
        name=node.name if node else None,
        addresses=node.addresses if node else (),
        ready=bool(node and node.ready),
        healthz=bool(node and probe and healthz_problem(site.kube, node.name) is None),
        active=bool(plan.kubelet and plan.kubelet.active),
        config_starts=plan.old_config_starts,
    )


def node_name(site: Site, baseline: Baseline) -> str | None:
    """The Node to gate on. None where there is none, or no API to ask."""
    if rename.NOTE in site.notes:
        return str(site.notes[rename.NOTE]["wanted"]["metadata"]["name"])
    kubelet = site.plan.kubelet
    if kubelet and (site.plan.readdress or "readdress" in site.plan.resumes):
        return baseline.name or kubelet.registered_name
    if site.fleet.observations.cluster is None:
        return None
    return site.plan.node.name if site.plan.node else baseline.name


def _wanted_addresses(site: Site, baseline: Baseline) -> tuple[str, ...]:
    plan = site.plan
    external = tuple(filter(None, (plan.settings.external_ip or "").split(",")))
    if plan.readdress:
        return (plan.readdress.new,)
    if plan.addresses:
        return (*(entry.address for entry in plan.addresses), *external)
    next_start = plan.kubelet.next_start if plan.kubelet else None
    node_ip = plan.settings.node_ip or (None if plan.external_mode or not next_start else next_start.node_ip)
    if node_ip and not plan.external_mode:
        return (*parse_node_ip(node_ip).addresses, *external)
    # An interrupted run may have corrected the addresses already.
    return (*(plan.node.internal_ips if plan.node else ()), *external)


def _host_obstacle(site: Site) -> str | None:
    kubelet = site.read("host_info")["host"]["kubelet"]
    return None if kubelet and kubelet["active"] else "the service does not stay up"


def pass_repair_gate(site: Site, baseline: Baseline) -> None:
    name = node_name(site, baseline)
    if name is None:
        wait_for(lambda: _host_obstacle(site), site.patience, _HOST_STEADY_POLLS)
        site.tell("The service stays up, but no Node could be checked.")
        return
    provider_id = site.notes.get(reregister.NOTE, {}).get("wanted", {}).get("spec", {}).get("providerID")
    pass_gate(
        site.kube, Expected(name, _wanted_addresses(site, baseline), provider_id, baseline.healthz), site.patience
    )


def pass_rollback_gate(site: Site, baseline: Baseline, addresses: tuple[str, ...]) -> None:
    if baseline.name is None or site.fleet.observations.cluster is None:
        wait_for(lambda: _host_obstacle(site), site.patience, _HOST_STEADY_POLLS)
    else:
        pass_gate(site.kube, Expected(baseline.name, addresses, None, baseline.healthz, baseline.ready), site.patience)
