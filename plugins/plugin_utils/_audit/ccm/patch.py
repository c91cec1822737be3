"""The one patch that mends a Hetzner CCM. Every finding about the CCM shares it, so that its parts cannot disagree."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._model.errors import IdentityError
from ....module_utils._model.flags import merge_flags
from .. import ips
from ..fixes import PatchCcm
from ..fleet import Fleet
from .faults import REQUIRED_FLAGS, Fault, differing, faults, hetzner_network, pod_cidr, unknown_networks
from .hcloud import CIDR_FLAG, NETWORK, ROUTES, ROUTES_FLAG, HcloudCcm


@dataclass(frozen=True)
class CcmPatch:
    faults: tuple[Fault, ...]
    fix: PatchCcm
    result: HcloudCcm
    remaining: tuple[Fault, ...]  # The result's faults.
    refusal: str | None = None

    @property
    def is_down(self) -> bool:
        """The CCM cannot work as it is."""
        return any(fault.fatal for fault in self.faults)


def plan_patch(fleet: Fleet, ccm: HcloudCcm) -> CcmPatch:
    found = faults(fleet, ccm)
    wanted = fleet.observations.wanted_ccm
    fix = PatchCcm(
        ccm.workload,
        args={name: wanted.args[name] for name in differing(ccm.flags, wanted.args)},
        env={name: wanted.env[name] for name in differing(ccm.workload.env, wanted.env)},
        image=wanted.image if wanted.image != ccm.workload.image else None,
    )
    if not found:
        return CcmPatch((), fix, ccm, ())
    try:
        for step in (_add_required_flags, _add_network, _keep_routes_off, _settle_cluster_cidr):
            args, env = step(fleet, ccm, _patched(fix))
            # What the operator declared is never overruled.
            args = {name: value for name, value in args.items() if name not in wanted.args}
            env = {name: value for name, value in env.items() if name not in wanted.env}
            fix = replace(fix, args=fix.args | args, env=fix.env | env)
        result = _patched(fix)
    except IdentityError as error:
        return CcmPatch(found, fix, ccm, found, str(error))
    remaining = faults(fleet, result)
    return CcmPatch(found, fix, result, remaining, _refusal(found, remaining, result))


def _refusal(before: tuple[Fault, ...], after: tuple[Fault, ...], result: HcloudCcm) -> str | None:
    known = {(fault.code, fault.subject) for fault in before}
    for fault in after:
        if fault.fatal or (fault.code, fault.subject) not in known:
            return f"No patch is offered while this would remain: {fault.message}. {fault.advice}"
    return None if result.workload.desired else "The CCM is scaled to zero, so a patch could not be verified."


def _patched(fix: PatchCcm) -> HcloudCcm:
    workload = fix.workload
    command, args = merge_flags(workload.command, workload.args, fix.args)
    removed = {name for name, value in fix.env.items() if value is None}
    env = {name: value for name, value in (workload.env | fix.env).items() if name not in removed}
    image = fix.image or workload.image
    return HcloudCcm(replace(workload, command=tuple(command), args=tuple(args), env=env, image=image))


Changes = tuple[dict[str, str | None], dict[str, str | None]]  # Flags and variables.


def _add_required_flags(fleet: Fleet, before: HcloudCcm, ccm: HcloudCcm) -> Changes:
    at_fault = {fault.subject for fault in faults(fleet, ccm)}
    return {name: value for name, value in REQUIRED_FLAGS.items() if f"--{name}" in at_fault}, {}


def _add_network(fleet: Fleet, before: HcloudCcm, ccm: HcloudCcm) -> Changes:
    """Only where it has none: exchanging one would strand the Nodes and routes of the other."""
    needed = {
        str(rejected.attachment.network_id) if rejected.attachment else member.declared.network_name
        for member, rejected in unknown_networks(fleet, ccm)
    } - {None}
    return {}, {NETWORK: needed.pop()} if len(needed) == 1 and ccm.has_network is False else {}


def _keep_routes_off(fleet: Fleet, before: HcloudCcm, ccm: HcloudCcm) -> Changes:
    """A new network or version would turn them on, and Robot support needs them off by the variable."""
    wanted = fleet.observations.wanted_ccm
    asked_for = ccm.routes is not False and (ROUTES in wanted.env or ROUTES_FLAG in wanted.args)
    told_off = ROUTES_FLAG in wanted.args and ccm.routes is False
    matters = ccm.routes is not False or (ccm.robot and ccm.has_network and ccm.enabled(ROUTES, True))
    return {}, {ROUTES: "false"} if (before.routes is False or told_off) and matters and not asked_for else {}


def _settle_cluster_cidr(fleet: Fleet, before: HcloudCcm, ccm: HcloudCcm) -> Changes:
    code = next((fault.code for fault in faults(fleet, ccm) if fault.subject == f"--{CIDR_FLAG}"), None)
    cidr = pod_cidr(fleet) or (ccm.flag(CIDR_FLAG) if code == "ccm-cluster-cidr-overlap" else None)
    if not (code and cidr):
        return {}, {}
    network = hetzner_network(fleet, ccm)
    if network and network.ip_range and not ips.overlap(cidr, network.ip_range):
        return {}, {ROUTES: "false"}  # Such routes carry nothing, so nothing depends on them.
    return {CIDR_FLAG: cidr} if cidr != ccm.flag(CIDR_FLAG) else {}, {}
