"""The host's view: what `host_info` returns. Recordings store it, so a field is never renamed and has a default."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Machine:
    system_uuid: str | None = None
    boot_id: str | None = None
    machine_id: str | None = None
    hetzner_server_id: int | None = None  # The DMI serial, where the DMI vendor is Hetzner.


@dataclass(frozen=True)
class Address:
    """A global address on a link."""

    ip: str
    prefix: int
    dynamic: bool = False  # Leased by DHCP or SLAAC.
    secondary: bool = False  # Also deprecated, temporary and labelled ones: not the link's own.


@dataclass(frozen=True)
class Link:
    name: str
    mac: str | None = None  # Lower case.
    mtu: int = 1500
    up: bool = True
    kind: str = ""  # Empty for a NIC, else the kernel's: vlan, bond, bridge, wireguard, tun, dummy, vxlan...
    parent: str | None = None  # Of a VLAN.
    master: str | None = None  # The bond or bridge that it is part of.
    altnames: tuple[str, ...] = ()
    addresses: tuple[Address, ...] = ()
    managers: tuple[str, ...] = ()  # What configures it: networkd, NetworkManager, ifupdown, hc-utils...


@dataclass(frozen=True)
class DefaultRoute:
    link: str
    source: str | None = None  # The address that a kubelet would autodetect from this route.


@dataclass(frozen=True)
class UdevRule:
    """A udev rule or .link file that names a link by its MAC."""

    path: str
    mac: str
    name: str


@dataclass(frozen=True)
class HostNetwork:
    links: tuple[Link, ...] = ()  # Without loopback and the pods' own veths.
    default_routes: tuple[DefaultRoute, ...] = ()  # IPv4 first, best metric first.
    udev_rules: tuple[UdevRule, ...] = ()
    ssh_address: str | None = None  # Where Ansible came in.


@dataclass(frozen=True)
class HostnameWriter:
    """Something that would set another hostname than the running one."""

    writer: str  # cloud-init, DHCP, /etc/hostname
    source: str
    would_set: str | None = None  # None where it cannot be known.
    preventable: bool = True  # False where `stable_hostname` cannot hold it, as when user-data overrides us.


@dataclass(frozen=True)
class Hostname:
    running: str = ""
    static: str | None = None
    writers: tuple[HostnameWriter, ...] = ()


@dataclass(frozen=True)
class Identity:
    """The identity settings of one start, as written; None is unset. Lists are joined by commas."""

    node_name: str | None = None
    node_ip: str | None = None
    external_ip: str | None = None
    cloud_provider: str | None = None
    provider_id: str | None = None
    flannel_iface: str | None = None
    advertise_address: str | None = None


@dataclass(frozen=True)
class ShadowedSetting:
    setting: str  # A field name of Identity.
    value: str
    source: str
    reason: str  # Why it loses or is never read.


@dataclass(frozen=True)
class Kubelet:
    layout: str = "unknown"  # kubeadm, kubeone, kubeone-worker, kubespray, kops, k3s, rke2, k0s, microk8s, unknown
    unit: str | None = None
    installed: bool = True  # False where the layout is only declared.
    active: bool = False
    server: bool = False  # It runs a k3s or RKE2 server.
    running: Identity | None = None  # None while stopped, or where it cannot be read.
    next_start: Identity | None = None  # None where it cannot be predicted.
    sources: dict[str, str] = field(default_factory=dict)  # Identity field: the file that supplies it at next start.
    shadowed: tuple[ShadowedSetting, ...] = ()
    start_problem: str | None = None  # Why the next start fails whatever the identity, such as a missing file.
    write_refusal: str | None = None  # Why we cannot write to this layout.
    lasting_setting: str | None = None  # Where an installer would undo our edit: who, and what to set there.
    registered_name: str | None = None  # From the client certificate.
    name_resolves_to: tuple[str, ...] = ()  # Of the next start's name; it steers autodetection.
    serving_ips: tuple[str, ...] = ()  # The serving certificate's IP SANs.
    serving_certificate: str | None = None  # Its path.
    ca_fingerprints: tuple[str, ...] = ()  # SHA-256, in hex, of the DER of each CA that it trusts for the API server.
    api_server: str | None = None


@dataclass(frozen=True)
class AddressHolder:
    """A place on a control plane that holds its own address."""

    path: str
    what: str  # Such as "--advertise-address", "server" or "SAN".
    addresses: tuple[str, ...] = ()
    own: bool = True  # False where another machine's address is no fault: a SAN, a kubeconfig's server, a VIP.


@dataclass(frozen=True)
class ControlPlane:
    """Present where the host runs an API server or an etcd member."""

    advertise_address: str | None = None
    etcd_peer_address: str | None = None  # None without a local member.
    holders: tuple[AddressHolder, ...] = ()
    has_ca_key: bool = False
    external_etcd: bool = False
    unfinished_move: tuple[str, ...] = ()  # The old and the new address of an interrupted `readdress`.


@dataclass(frozen=True)
class Unfinished:
    """A repair that is under way or was interrupted."""

    owner: str = ""
    locked: bool = False
    notes: tuple[str, ...] = ()  # The names only.


@dataclass(frozen=True)
class HostView:
    machine: Machine = field(default_factory=Machine)
    network: HostNetwork = field(default_factory=HostNetwork)
    hostname: Hostname = field(default_factory=Hostname)
    kubelet: Kubelet | None = None
    control_plane: ControlPlane | None = None
    unfinished: Unfinished | None = None
    root: bool = True
    unchecked: tuple[str, ...] = ()  # What could not be read, and why.
