"""The links that a CNI or a container runtime makes."""

from __future__ import annotations

import re

# Links that a CNI, kube-proxy or a container runtime makes. Their addresses are never the node's.
_CONTAINER_LINK = re.compile(
    r"cni\d|cni-|cbr\d|flannel|cali[0-9a-f]|tunl\d|(vxlan|wireguard|wg)(-v6)?\.cali|bpf(in|out)\.cali|cilium_|lxc[0-9a-f_]"
    r"|kube-(ipvs|bridge|dummy)|nodelocaldns|weave|datapath|antrea-|ovn|ovs-system|genev_sys|vxlan_sys|kilo\d"
    r"|docker|br-[0-9a-f]{12}$|podman\d|nerdctl\d|virbr\d|lx[cd]br\d"
)


def is_container_link(name: str) -> bool:
    return _CONTAINER_LINK.match(name) is not None
