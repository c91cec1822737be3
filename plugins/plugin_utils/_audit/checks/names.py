"""Names."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.host import Kubelet
from ....module_utils._model.start import name_problem
from .. import ips
from ..findings import OptIn, Severity
from ..fixes import GuardHostname, RemoveNodePassword
from ..fleet import Fleet, Member
from ..remedies.node import pin_name, rename
from ..remedy import NOTHING, automatic, manual, opt_in, set_kubelet
from ..wording import listed
from .registry import Problem, check


def _next_names(fleet: Fleet) -> Iterator[tuple[Member, Kubelet, str]]:
    for member, kubelet in fleet.with_kubelet():
        if member.next_name and not fleet.is_between_nodes(member):
            yield member, kubelet, member.next_name


def _name_source(member: Member) -> str | None:
    return member.source("node_name") if member.next_start.node_name else "the hostname"


@check("name-duplicate", Severity.ERROR)
def name_duplicate(fleet: Fleet) -> Iterator[Problem]:
    """Several machines hold credentials for one Node, as clones of a joined disk do.

    Repair: manual. Nothing else is repaired on them meanwhile.
    """
    for member in fleet.judged:
        if member.rivals:
            yield Problem(
                member,
                f"This host claims the same Node as {listed(member.rivals)}: both run its pods and write its status",
                manual("Reset the copy and join it under a name of its own. List each machine once in the inventory."),
                "the kubelet's client certificate",
                found=member.registered_name,
            )


@check("node-duplicate", Severity.ERROR)
def node_duplicate(fleet: Fleet) -> Iterator[Problem]:
    """One machine has several Nodes, as after a restart under another hostname.

    Repair: manual, since volumes or an etcd member may be tied to either name. Nothing else is repaired meanwhile.
    """
    for member, node in fleet.with_node():
        if member.twins:
            others = listed(twin.name for twin in member.twins)
            advice = "Pin the name that local volumes are tied to, restart the kubelet, and delete the other Node."
            if member.is_control_plane:
                advice += " On k3s and RKE2, deleting a server's Node removes its etcd member: look at the list first."
            message = f"This machine is also the Node {others}: pods and volumes are stranded on the one not in use"
            yield Problem(member, message, manual(advice), member.node_source, node.name, others)


@check("name-invalid", Severity.ERROR)
def name_invalid(fleet: Fleet) -> Iterator[Problem]:
    """The name at the next start is not a valid Node name.

    Repair: automatic. The registered name is pinned; before joining, the declared, server or inventory name.
    """
    for member, _, name in _next_names(fleet):
        if problem := name_problem(name):
            message = f"The kubelet cannot register at its next start: {problem}"
            yield Problem(member, message, pin_name(member), _name_source(member), member.name_to_pin, name)


@check("name-drift", Severity.ERROR, unless=("name-invalid", "node-duplicate"))
def name_drift(fleet: Fleet) -> Iterator[Problem]:
    """The next start would use another name than the registered one. Nothing shows until then.

    Repair: automatic. The registered name is pinned.
    """
    for member, _, name in _next_names(fleet):
        if member.registered_name not in (None, name):
            effect = "registers a second Node" if member.is_rancher else "is locked out, and its Node turns NotReady"
            message = f"At its next start the kubelet takes another name and {effect}"
            yield Problem(member, message, pin_name(member), _name_source(member), member.registered_name, name)


@check("name-unexpected", Severity.WARNING, unless=("node-duplicate", "name-invalid"))
def name_unexpected(fleet: Fleet) -> Iterator[Problem]:
    """The Node's name is not the one that `nodeanchor_node_name` declares.

    Repair: `rename_node` for a worker. It is manual when Rancher, Cluster API or machine-controller owns the machine,
    or when the CCM could not match the new name. Before joining it is automatic.
    """
    for member in fleet.judged:
        wanted, name = member.declared.node_name, member.registered_name if member.joined else member.next_name
        if wanted and name not in (None, wanted) and not fleet.is_between_nodes(member):
            if not member.joined:
                remedy = set_kubelet(node_name=wanted)
            elif member.node:
                remedy = rename(fleet, member, wanted)
            else:
                remedy = manual("A rename starts from the Node. Audit again once it can be read.")
            message = "The Node's name is not the declared one: what selects it by name misses it"
            yield Problem(member, message, remedy, member.node_source, wanted, name)


@check("name-mixed", Severity.WARNING, unless=("name-unexpected",))
def name_mixed(fleet: Fleet) -> Iterator[Problem]:
    """The cluster has both short names and FQDNs, the mark of a race with a rename. The smaller group is reported.

    Repair: manual. Declare `nodeanchor_node_name`: a new one for `rename_node`, or the present one to keep it.
    """
    styles: dict[bool, list[Member]] = {False: [], True: []}
    for member, node in fleet.with_node():
        name = member.declared.node_name or node.name
        if not (name[:1].isdigit() and ips.address(name)):
            styles["." in name].append(member)
    few, many = sorted(styles.values(), key=len)
    for member in few:
        if not member.declared.node_name:
            own, usual = ("an FQDN", "short names") if few is styles[True] else ("a short name", "FQDNs")
            yield Problem(
                member,
                f"The Node has {own} and {len(many)} others have {usual}: what derives names from hosts misses it",
                manual("Declare nodeanchor_node_name, and run the repair playbook with rename_node."),
                member.node_source,
                f"like {many[0].declared.node_name or many[0].name}",
                member.name,
            )


@check("name-unpinned", Severity.INFO, unless=("name-drift", "name-invalid", "node-duplicate", "name-duplicate"))
def name_unpinned(fleet: Fleet) -> Iterator[Problem]:
    """The Node's name follows the hostname, as it does by default.

    Repair: automatic. The registered name is pinned; before joining, the declared, server or inventory name.
    """
    for member, kubelet, _ in _next_names(fleet):
        if not member.next_start.node_name:
            message = "The Node's name follows the hostname: a rename of the host would cut the kubelet off"
            yield Problem(member, message, pin_name(member), kubelet.unit, member.name_to_pin)


@check("hostname-unstable", Severity.WARNING)
def hostname_unstable(fleet: Fleet) -> Iterator[Problem]:
    """cloud-init, DHCP or /etc/hostname would set another hostname. It is information if the Node's name is pinned, or
    is the name that would be set.

    Repair: automatic, unless what sets it cannot be overridden.
    """
    for member, _ in fleet.with_kubelet():
        writers = member.view.hostname.writers if member.view else ()
        if not writers or fleet.is_between_nodes(member):
            continue
        pinned = bool(member.next_start.node_name)
        stubborn = listed(writer.source for writer in writers if not writer.preventable)
        remedy = manual(f"Change {stubborn}, which nothing on the host overrides.") if stubborn else NOTHING
        remedy += automatic(GuardHostname())
        if not pinned and member.registered_name not in (None, member.next_name):
            remedy += pin_name(member)  # Alone, the guard would make the wrong name last.
        restores = member.joined and all(writer.would_set == member.registered_name for writer in writers)
        effect = "the Node's name is pinned and stays" if pinned else "the Node's name would change with it"
        yield Problem(
            member,
            f"{listed(dict.fromkeys(writer.writer for writer in writers))} can replace the hostname "
            f"{member.hostname}: {'it would return to the registered name' if restores else effect}",
            remedy,
            listed(dict.fromkeys(writer.source for writer in writers)),
            found=next(filter(None, (writer.would_set for writer in writers)), None),
            severity=Severity.INFO if pinned or restores else None,
        )


@check("node-password-orphaned", Severity.WARNING)
def node_password_orphaned(fleet: Fleet) -> Iterator[Problem]:
    """A k3s or RKE2 node-password Secret has outlived its Node, and locks out a rebuilt host of that name.

    Repair: `remove_stale_node`, when exactly one host wants the name and has no credentials for it.
    """
    secrets = fleet.cluster.node_passwords if fleet.cluster and fleet.cluster.nodes else ()
    claimants: dict[str, list[Member]] = {secret.node: [] for secret in secrets}
    for member in fleet.judged if secrets else ():
        name = member.registered_name or member.next_name or (member.name_to_pin if member.view is None else None)
        claimants.get(name or "", []).append(member)
    for secret in secrets:
        hosts = claimants[secret.node]
        if secret.node in fleet.node_names or any(member.registered_name for member in hosts):
            continue
        remedy = manual(f"Delete the Secret if the machine that was {secret.node} is gone. Do not use --with-node-id.")
        if len(hosts) == 1 and hosts[0].view and hosts[0].view.root:
            remedy = opt_in(OptIn.REMOVE_STALE_NODE, RemoveNodePassword(secret.node, secret.secret, secret.uid))
        message = (
            f"The password of the former Node {secret.node} is still stored: a rebuilt host of that name is rejected"
        )
        yield Problem(hosts[0] if hosts else None, message, remedy, f"Secret kube-system/{secret.secret}")
