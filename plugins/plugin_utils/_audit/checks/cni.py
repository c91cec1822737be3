"""The CNI."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._model.cluster import CniSetting, Node
from ....module_utils._model.host import Link
from .. import ips
from ..findings import Severity
from ..fleet import Fleet, Member
from ..remedy import manual
from .registry import Problem, check

_FLANNEL = "flannel.alpha.coreos.com/public-ip"
_CALICO = "projectcalico.org/IPv4Address"
_ADVICE = {
    "flannel": "Give flannel the node's link (iface or flannel-iface) through its installer, then restart it.",
    "Calico": "Set Calico's address autodetection to kubernetes-internal-ip, then restart calico-node there.",
    "Cilium": "Restart the Cilium agent on this node.",
}
_OVERHEAD = {"vxlan": 50, "geneve": 50, "ipip": 20, "wireguard": 60}
# The links that a CNI makes, and what each adds to a packet. Cilium's has the underlay's own MTU.
_OVERLAY_LINKS = {"flannel.1": 50, "flannel-wg": 60, "vxlan.calico": 50, "wireguard.cali": 60, "cilium_host": 0}
_WRONG_ADDRESS = ("address-stale", "address-unexpected", "interface-reference-stale")


@check("cni-address-mismatch", Severity.WARNING, unless=_WRONG_ADDRESS)
def cni_address_mismatch(fleet: Fleet) -> Iterator[Problem]:
    """flannel, Calico or Cilium has recorded another address than the InternalIP. The first two follow the default
    route or the first link, whatever node-ip says.

    Repair: manual, through the CNI's installer: it overwrites an edit of the Node.
    """
    for member, node in fleet.with_node():
        for cni, ip, source in _recorded(fleet, node):
            own = [each for each in member.internal_ips if ips.family(each) == ips.family(ip)]
            if own and ips.normal(ip) not in own:
                message = f"{cni} uses another address than the InternalIP: pod traffic takes another path, or none"
                yield Problem(member, message, manual(_ADVICE[cni]), source, own[0], ip)


def _recorded(fleet: Fleet, node: Node) -> Iterator[tuple[str, str, str]]:
    annotations = node.annotations
    if _FLANNEL in annotations and f"{_FLANNEL}-overwrite" not in annotations:
        yield "flannel", annotations[_FLANNEL], f"annotation {_FLANNEL}"
    # Under Canal, flannel carries the traffic.
    elif _CALICO in annotations and _FLANNEL not in annotations:
        yield "Calico", annotations[_CALICO].partition("/")[0], f"annotation {_CALICO}"
    for ip in ips.first_per_family(fleet.cluster.cilium_addresses.get(node.name, ()) if fleet.cluster else ()):
        yield "Cilium", ip, f"CiliumNode {node.name}"


@check("cni-mtu-too-large", Severity.WARNING, unless=(*_WRONG_ADDRESS, "cni-address-mismatch"))
def cni_mtu_too_large(fleet: Fleet) -> Iterator[Problem]:
    """The CNI's MTU, with its encapsulation, does not fit the link that holds the node address.

    Repair: manual, since the CNI and every pod have to restart.
    """
    settings = fleet.cluster.cni_settings if fleet.cluster else ()
    configured = [(each.source, int(each.value), _overhead(each, settings)) for each in settings if _is_mtu(each)]
    for member, _ in fleet.with_kubelet():
        link = member.current_link
        for source, mtu, overhead in (*configured, *_overlay_links(member)) if link else ():
            if link and mtu + overhead > link.mtu:
                yield _too_large(member, link, source, mtu, link.mtu - overhead)
                break


def _is_mtu(setting: CniSetting) -> bool:
    return setting.setting == "mtu" and setting.value.isdecimal()


def _overhead(mtu: CniSetting, settings: tuple[CniSetting, ...]) -> int:
    """Calico is told the pods' MTU; flannel and Cilium are told the underlay's."""
    used = [each.value for each in settings if each.setting == "encapsulation"] if mtu.cni == "calico" else []
    return max((_OVERHEAD.get(name, 0) for name in used), default=0)


def _overlay_links(member: Member) -> Iterator[tuple[str, int, int]]:
    for link in member.host_network.links if member.host_network else ():
        if link.up and link.name in _OVERLAY_LINKS:
            yield f"link {link.name}", link.mtu, _OVERLAY_LINKS[link.name]


def _too_large(member: Member, link: Link, source: str, mtu: int, most: int) -> Problem:
    message = f"The CNI's MTU does not fit the {link.mtu} of {link.name}: large packets hang while small ones pass"
    advice = f"Set the CNI's MTU to {most} or less through its installer, then restart it and the pods."
    return Problem(member, message, manual(advice), source, f"at most {most}", str(mtu))
