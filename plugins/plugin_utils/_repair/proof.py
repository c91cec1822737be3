"""Fresh look-ups before a step that cannot be undone. The inventory may be stale, and absence proves nothing."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from itertools import islice

from ...module_utils._kube.addresses import get_node
from ...module_utils._kube.gate import is_ready, lease_of
from .._audit.fixes import RemoveNode, RemoveNodePassword
from .._audit.fleet import Fleet
from .._hcloud.api import HcloudApi
from .._hcloud.errors import HcloudError
from .access import Access
from .site import Refusal, Site

_ETCD_ROLES = ("control-plane", "master", "etcd")
# The look-ups share the CCM's rate limit.
_WITNESSES = 5


def server_id(provider_id: str | None) -> int | None:
    match = re.fullmatch(r"hcloud://(\d+)", provider_id or "")
    return int(match[1]) if match else None


def _hcloud(access: Access) -> HcloudApi:
    if access.hcloud is None:
        raise Refusal("This needs a fresh look-up in the Hetzner API. Set HCLOUD_TOKEN or nodeanchor_hcloud_token.")
    return access.hcloud


def confirm_own_server(site: Site, provider_id: str) -> None:
    """The ID names this very machine. Addresses alone cannot show that, since Hetzner reuses them."""
    wanted, view = server_id(provider_id), site.plan.view
    if wanted is None or view is None:
        raise Refusal(f"{provider_id} cannot be confirmed as this machine's.")
    own = view.machine.hetzner_server_id
    if own not in (None, wanted):
        raise Refusal(f"The host says that it is server {own}, not {wanted}. Refresh the inventory.")
    if own and site.access.hcloud is None:
        return
    try:
        record = _hcloud(site.access).server(wanted)
    except HcloudError as error:
        raise Refusal(str(error)) from None
    if record is None:
        raise Refusal(f"The Hetzner API has no server {wanted}. Refresh the inventory, and check the token's project.")
    macs = {attachment["mac_address"].lower() for attachment in record["private_net"]}
    public = (record["public_net"]["ipv4"] or {}).get("ip")
    links = view.network.links
    # A fresh record's public address is its own; a private one can recur in another network.
    if not own and not any(link.mac in macs or public in {each.ip for each in link.addresses} for link in links):
        raise Refusal(f"Server {wanted} has neither a MAC nor the public address of this host. Refresh the inventory.")


def _confirm_project(hcloud: HcloudApi, fleet: Fleet, other_than: str) -> None:
    """A token for another project finds no server either."""
    nodes = (member.node for member in fleet.members if member.node and member.node.name != other_than)
    ids = filter(None, (server_id(node.provider_id) for node in sorted(nodes, key=lambda node: not node.ready)))
    if not any(hcloud.server(witness) for witness in islice(ids, _WITNESSES)):
        raise Refusal("The token finds no other Node's server either, so it may belong to another project.")


def confirm_gone(access: Access, fleet: Fleet, fix: RemoveNode) -> None:
    node = get_node(access.kube, fix.name, fix.uid)
    labels = node["metadata"].get("labels", {})
    etcd_annotation = any(key.startswith("etcd.") for key in node["metadata"].get("annotations", ()))
    if etcd_annotation or any(f"node-role.kubernetes.io/{role}" in labels for role in _ETCD_ROLES):
        raise Refusal(f"{fix.name} may still be an etcd member. Remove the member first, then the Node.")
    if server_id(node["spec"].get("providerID")) != fix.server_id:
        raise Refusal(f"Node {fix.name} does not name server {fix.server_id}.")
    lease = lease_of(access.kube, fix.name)
    renewed = datetime.fromisoformat(lease.get("renewTime") or "1970-01-01T00:00:00Z")
    if is_ready(node) or renewed + timedelta(seconds=lease.get("leaseDurationSeconds", 0)) > datetime.now(UTC):
        raise Refusal(f"A kubelet still renews the lease of {fix.name}, so its machine is not gone.")
    hcloud = _hcloud(access)
    if hcloud.server(fix.server_id) is not None:
        raise Refusal(f"Server {fix.server_id} exists. Add it to the inventory.")
    _confirm_project(hcloud, fleet, fix.name)


def confirm_password_orphaned(access: Access, fleet: Fleet, fix: RemoveNodePassword) -> None:
    """The machine that chose the password is gone if the name has no Node, and no server older than the Secret."""
    if access.kube.find(f"/api/v1/nodes/{fix.node}") is not None:
        raise Refusal(f"Node {fix.node} exists, and its password with it.")
    secrets = fleet.observations.cluster.node_passwords if fleet.observations.cluster else ()
    created = next((secret.created for secret in secrets if secret.uid == fix.uid), "")
    servers = _hcloud(access).servers(name=fix.node)
    if not (servers and created and datetime.fromisoformat(servers[0]["created"]) > datetime.fromisoformat(created)):
        raise Refusal(
            f"No server named {fix.node} is younger than the Secret, so nothing proves that its machine is gone. "
            f"If it is: kubectl -n kube-system delete secret {fix.secret}"
        )


def confirm_ccm_deletes_nothing(access: Access, fleet: Fleet) -> None:
    """A CCM that starts to work deletes each Node that is not Ready and has no server, inventory or not."""
    for member in fleet.members:
        node = member.node
        if node is None or node.ready:
            continue
        wanted = server_id(node.provider_id)
        if node.provider_id and wanted is None:
            continue
        if access.hcloud is None:
            server = member.host.server if member.host else None
            found = server is not None and (server.id == wanted if wanted else server.name == node.name)
        else:
            found = bool(access.hcloud.server(wanted) if wanted else access.hcloud.servers(name=node.name))
        if not found:
            raise Refusal(
                f"Node {node.name} is not Ready and its server was not found, so a working CCM would delete it."
            )
