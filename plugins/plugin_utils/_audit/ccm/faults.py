"""What is wrong with a Hetzner CCM's settings. The same rules judge the workload as it is and as a patch leaves it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ....module_utils._kube.redaction import REDACTED, is_secret
from ....module_utils._model.cloud import Attachment
from .. import ips
from ..fleet import Fleet, Member, Owner
from ..placement import names_of
from ..wording import listed
from .hcloud import (
    BOOLEANS,
    CIDR_FLAG,
    FAMILY,
    FORWARD,
    NETWORK,
    OLDEST_WORKING,
    ROBOT,
    ROUTES,
    HcloudCcm,
)
from .matching import Rejection, rejection

REQUIRED_FLAGS = {"cloud-provider": "hcloud", "allow-untagged-cloud": ""}
_ROUTES_OFF = f"or {ROUTES}=false in nodeanchor_ccm_env if the CNI has its own overlay"


@dataclass(frozen=True)
class Fault:
    code: str
    subject: str  # The setting at fault.
    message: str
    advice: str  # For where no patch mends it.
    expected: str | None = None
    found: str | None = None
    fatal: bool = False  # The CCM exits.


def faults(fleet: Fleet, ccm: HcloudCcm) -> tuple[Fault, ...]:
    rules = (_version, _required, _contradictions, _cluster_cidr, _network, _declared)
    first: dict[str, Fault] = {}
    for fault in (fault for rule in rules for fault in rule(fleet, ccm)):
        first.setdefault(fault.subject, fault)
    return tuple(first.values())


def pod_cidr(fleet: Fleet) -> str | None:
    """The IPv4 one: Hetzner networks route nothing else."""
    known = fleet.observations.wanted_ccm.cluster_cidrs or (fleet.cluster.cluster_cidrs if fleet.cluster else ())
    return next((cidr for cidr in known if ips.family(cidr) == 4), None)


def hetzner_network(fleet: Fleet, ccm: HcloudCcm) -> Attachment | None:
    """Any attachment to the CCM's network, for its range and subnets."""
    attachments = {
        each.network_id: each for member in fleet.members if member.server for each in member.server.attachments
    }
    fitting = [each for each in attachments.values() if ccm.network is None or ccm.network in names_of(each)]
    return fitting[0] if len(fitting) == 1 else None


def unknown_networks(fleet: Fleet, ccm: HcloudCcm) -> list[tuple[Member, Rejection]]:
    """The Nodes whose address, or declared address, is in a network that the CCM does not know."""
    found = []
    for member, _ in fleet.with_node():
        if member.address_owner is Owner.HCLOUD:
            placement = member.placement
            node_ips = placement.target if placement.declared or placement.lost else member.running_ips
            rejected = rejection(fleet, ccm, member, node_ips)
            if rejected and rejected.lacks_network:
                found.append((member, rejected))
    return found


def _version(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    if ccm.older_than(*OLDEST_WORKING):
        oldest = "v" + ".".join(map(str, OLDEST_WORKING))
        yield Fault(
            "ccm-version-broken",
            "image",
            "This CCM version reads a field that the Hetzner API has dropped, and panics on the first server",
            f"Set nodeanchor_ccm_image to {oldest} or later, and run the repair playbook with patch_ccm.",
            f"{oldest} or later",
            ccm.workload.image,
            fatal=True,
        )


def _required(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    def missing(subject: str, message: str, advice: str) -> Fault:
        return Fault("ccm-setting-missing", subject, message, advice, expected=subject, fatal=True)

    workload = ccm.workload
    # A wrapper may add flags and variables, so one that shows none, or runs, is given the benefit of the doubt.
    if ccm.flags or not workload.command:
        if ccm.flag("cloud-provider") == "":
            yield missing("--cloud-provider", "The CCM has no --cloud-provider, and exits", "Set it to hcloud.")
        if ccm.switch("allow-untagged-cloud", False) is False:
            message = "The CCM lacks --allow-untagged-cloud, and exits with 'no ClusterID found'"
            yield missing("--allow-untagged-cloud", message, "Add the flag.")
    for reference in workload.broken_references:
        yield missing(reference, f"The CCM needs {reference}, which does not exist: no new pod starts", "Create it.")
    if not workload.ready and ccm.variable("HCLOUD_TOKEN") == ccm.variable("HCLOUD_TOKEN_FILE") == "":
        yield missing("HCLOUD_TOKEN", "The CCM has no HCLOUD_TOKEN, and exits", "Give it the token from a Secret.")


def _contradictions(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    def conflict(subject: str, message: str, advice: str, expected: str, found: str | None) -> Fault:
        return Fault("ccm-setting-conflict", subject, message, advice, expected, found, fatal=True)

    if (provider := ccm.flag("cloud-provider")) and provider != "hcloud":
        message = "The Hetzner CCM is told to be another provider, and exits"
        yield conflict("--cloud-provider", message, "Set it to hcloud.", "hcloud", provider)
    if ccm.robot and ccm.has_network and ccm.enabled(ROUTES, True):
        yield conflict(
            ROUTES,
            "The CCM has both Robot support and routes, and exits. Only the variable turns routes off, not the flag",
            f"Set {ROUTES}=false in nodeanchor_ccm_env if the CNI does not need the routes, else {ROBOT}=false.",
            f"{ROUTES}=false",
            f"{ROBOT}=true",
        )
    allowed = {name: tuple(BOOLEANS) for name in (ROBOT, FORWARD, *([ROUTES] if ccm.has_network else []))}
    for name, values in {**allowed, FAMILY: ("ipv4", "ipv6", "dualstack")}.items():
        if (value := ccm.variable(name)) and value not in values and not ccm.older_than(1, 19):
            expected = "ipv4, ipv6 or dualstack" if name == FAMILY else "true or false"
            advice = "Correct it in nodeanchor_ccm_env."
            yield conflict(name, f"The CCM cannot read its {name}, and exits", advice, expected, value)


def _cluster_cidr(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    cidr = ccm.flag(CIDR_FLAG)
    # Where a hidden variable may turn routes off, only a CCM that is down shows that it does not.
    active = ccm.routes or (ccm.routes is None and ccm.has_network and not ccm.workload.ready)
    if not active or cidr is None:
        return
    subject, expected = f"--{CIDR_FLAG}", pod_cidr(fleet)
    advice = f"Set nodeanchor_cluster_cidr to the pod CIDR, {_ROUTES_OFF}, and run the repair playbook with patch_ccm."
    if "/" not in cidr or ips.network(cidr) is None:
        exits = ccm.older_than(1, 21) or not ccm.workload.ready
        if "," in cidr and ccm.older_than(1, 21):
            return
        what = f"{subject} is not one CIDR" if cidr else f"it has no {subject}"
        effect = "it exits, and no new Node is initialized" if exits else "it creates no routes for pod traffic"
        message = f"The CCM's routes are active and {what}: {effect}"
        yield Fault("ccm-cluster-cidr-missing", subject, message, advice, expected, cidr or None, exits)
        return
    outside = [
        node.name
        for _, node in fleet.with_node()
        if any(ips.family(own) == 4 and not ips.contains(cidr, own) for own in node.pod_cidrs)
    ]
    if outside:
        message = f"The CCM's {subject} misses the podCIDR of {listed(outside)}: it does not manage their routes"
        yield Fault("ccm-cluster-cidr-mismatch", subject, message, advice, expected, cidr)
    elif fleet.observations.wanted_ccm.cluster_cidrs and expected and ips.network(expected) != ips.network(cidr):
        message = f"The CCM's {subject} is not the declared one, so it manages the routes of another range"
        yield Fault("ccm-cluster-cidr-mismatch", subject, message, advice, expected, cidr)
    if problem := _misfit(cidr, hetzner_network(fleet, ccm)):
        advice = f"Choose a pod CIDR inside the network and outside its subnets, {_ROUTES_OFF}."
        yield Fault("ccm-cluster-cidr-overlap", subject, f"The CCM's {subject} {problem}", advice, found=cidr)


def _misfit(cidr: str, network: Attachment | None) -> str | None:
    if network is None:
        return None
    if subnet := next((subnet for subnet in network.subnets if ips.overlap(cidr, subnet)), None):
        return f"overlaps the subnet {subnet}: pod routes collide with the servers' addresses"
    if network.ip_range and not ips.contains(network.ip_range, cidr):
        return f"is not inside the network's {network.ip_range}: its routes carry no pod traffic"
    return None


def _network(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    if found := unknown_networks(fleet, ccm):
        rejected = found[0][1]
        yield Fault(
            "ccm-network-missing",
            NETWORK,
            f"The CCM cannot offer the private address of {listed(member.name for member, _ in found)}, as "
            f"{rejected.reason}: it neither initializes nor updates a Node with such a node-ip",
            f"{rejected.advice} Decide on {ROUTES} in the same change: a network turns routes on.",
            str(rejected.attachment.network_id) if rejected.attachment else None,
            ccm.network or None,
        )


def _declared(fleet: Fleet, ccm: HcloudCcm) -> Iterator[Fault]:
    def differs(subject: str, variable: str, expected: str | None = None, found: str | None = None) -> Fault:
        message = f"The CCM's {subject} is not as {variable} declares"
        return Fault(
            "ccm-setting-missing", subject, message, "Change the workload, or the declaration.", expected, found
        )

    wanted = fleet.observations.wanted_ccm
    for name in differing(ccm.flags, wanted.args):
        expected, found = _spelled(name, wanted.args[name]), _spelled(name, ccm.flags.get(name))
        yield differs(f"--{name}", "nodeanchor_ccm_args", expected, found)
    for name in differing(ccm.workload.env, wanted.env):
        yield differs(name, "nodeanchor_ccm_env")  # Without its value, which may be a secret.
    if wanted.image and wanted.image != ccm.workload.image:
        yield differs("image", "nodeanchor_ccm_image", wanted.image, ccm.workload.image)


def _spelled(name: str, value: str | None) -> str:
    if not value:
        return "absent" if value is None else f"--{name}"
    return f"--{name}={REDACTED if is_secret(name, value) else value}"


def differing(present: Mapping[str, str | None], wanted: Mapping[str, str | None]) -> list[str]:
    """Of a value that is secret or could not be read, only the presence counts."""

    def differs(name: str, value: str | None) -> bool:
        if value is None or name not in present:
            return (value is None) == (name in present)
        return present[name] not in (None, value) and not is_secret(name, value)

    return [name for name, value in wanted.items() if differs(name, value)]
