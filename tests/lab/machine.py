"""What a story says about a machine, and the addresses and first-boot files that follow from it."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

PUBLIC_GATEWAY = "203.0.113.1"
PRIVATE_GATEWAY = "10.0.0.1"
PRIVATE_NETWORK = "10.0.0.0/16"
POD_NETWORK = "10.244.0.0/16"
HETZNER_API_ADDRESS = f"{PUBLIC_GATEWAY}:8080"
HETZNER_API = f"http://{HETZNER_API_ADDRESS}/v1"
SUDO_USER = "deploy"
PRIVATE_MTU = 1450

# For `Machine.files`: a host on which Kubernetes was never installed.
NO_KUBELET: Mapping[str, str | None] = dict.fromkeys(
    (
        "/usr/bin/kubeadm",
        "/usr/bin/kubelet",
        "/usr/lib/systemd/system/kubelet.service",
        "/usr/lib/systemd/system/kubelet.service.d",
        "/etc/systemd/system/multi-user.target.wants/kubelet.service",
        "/etc/default/kubelet",
        "/etc/kubernetes",
    )
)


@dataclass(frozen=True)
class Link:
    """A NIC. Its other end is on the gateway's bridge "public" or "private", or on none."""

    name: str
    mac: str
    addresses: Sequence[str] = ()
    bridge: str | None = None
    mtu: int = 1500


@dataclass(frozen=True)
class Machine:
    """Machine N has 203.0.113.N on eth0, 10.0.0.N on its private NIC, and pods in 10.244.N.0/24."""

    name: str
    """Its name in the lab and in inventories."""
    number: int
    """2 to 254."""
    role: Literal["control-plane", "worker"] | None = "worker"
    """None only boots."""
    nic: str | None = "ens10"
    nic_setup: Literal["static", "dhcp", "unconfigured"] = "static"
    private_ip: str = ""
    links: Sequence[Link] = ()
    """More NICs."""
    hostname: str = ""
    """In cloud-init's metadata and the server's record. By default its name."""
    user_data: str = ""
    vendor_data: str = "#cloud-config\nmanage_etc_hosts: true\n"
    kubelet_args: str = ""
    """For KUBELET_EXTRA_ARGS in /etc/default/kubelet."""
    kubeadm_kubelet_args: Mapping[str, str] = field(default_factory=dict)
    """For kubeadm's kubeletExtraArgs, and so kubeadm-flags.env."""
    node_name: str | None = None
    """kubeadm's --node-name."""
    advertise: Literal["private", "public"] = "private"
    """Where a control plane's API server and etcd member are."""
    hetzner: bool = True
    """Whether it has Hetzner's DMI values and a record in the stand-in API."""
    server_id: int = 0
    """By default 1000 + number. The system UUID and the machine ID follow from it."""
    files: Mapping[str, str | None] = field(default_factory=dict)
    """In place before the first boot. None removes a path."""

    def __post_init__(self) -> None:
        defaults = {"private_ip": f"10.0.0.{self.number}", "hostname": self.name, "server_id": 1000 + self.number}
        for name, default in defaults.items():
            object.__setattr__(self, name, getattr(self, name) or default)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    @classmethod
    def from_json(cls, text: str) -> "Machine":
        fields = json.loads(text)
        return cls(**{**fields, "links": tuple(Link(**link) for link in fields["links"])})

    @property
    def public_ip(self) -> str:
        return f"203.0.113.{self.number}"

    @property
    def advertised_ip(self) -> str:
        return self.private_ip if self.advertise == "private" else self.public_ip

    @property
    def public_mac(self) -> str:
        return f"96:00:00:00:00:{self.number:02x}"

    @property
    def private_mac(self) -> str:
        return f"86:00:00:00:00:{self.number:02x}"

    @property
    def pod_range(self) -> str:
        return f"10.244.{self.number}.0/24"

    @property
    def provider_id(self) -> str:
        return f"hcloud://{self.server_id}"

    @property
    def system_uuid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_URL, self.provider_id))

    @property
    def all_links(self) -> list[Link]:
        private = [Link(self.nic, self.private_mac, bridge="private", mtu=PRIVATE_MTU)] if self.nic else []
        return [Link("eth0", self.public_mac, bridge="public"), *private, *self.links]

    @property
    def dmi(self) -> dict[str, str]:
        """The stand-in for /sys/class/dmi/id."""
        return {
            "sys_vendor": "Hetzner" if self.hetzner else "Lab",
            "product_name": "vServer",
            "product_serial": str(self.server_id) if self.hetzner else "Not Specified",
            "product_uuid": self.system_uuid,
        }

    def first_boot_files(self) -> dict[str, str | None]:
        seed = "/var/lib/cloud/seed/nocloud"
        quote = '"' if " " in self.kubelet_args else ""
        bridge = {
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": True,
            "mtu": PRIVATE_MTU,
            "ipam": {"type": "host-local", "subnet": self.pod_range, "dataDir": "/run/cni-addresses"},
        }
        return {
            "/etc/hostname": "localhost\n",
            "/etc/hosts": "127.0.0.1 localhost\n::1 localhost\n",
            "/etc/machine-id": uuid.uuid5(uuid.NAMESPACE_OID, self.provider_id).hex + "\n",
            "/etc/default/kubelet": f"KUBELET_EXTRA_ARGS={quote}{self.kubelet_args}{quote}\n",
            "/etc/cni/net.d/10-lab.conflist": json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]}),
            f"{seed}/meta-data": f"instance-id: i-{self.server_id}\nlocal-hostname: {self.hostname}\n",
            f"{seed}/user-data": self.user_data,
            f"{seed}/vendor-data": self.vendor_data,
            **self.network_files(),
            **self.files,
        }

    def network_files(self) -> dict[str, str]:
        """For systemd-networkd. As at Hetzner, the private address is a /32 and its network lies behind a gateway."""
        settings = {"10-public": (self.public_mac, f"Address={self.public_ip}/24\nGateway={PUBLIC_GATEWAY}\n")}
        if self.nic and self.nic_setup == "dhcp":
            settings["20-private"] = (self.private_mac, "DHCP=ipv4\n")
        if self.nic and self.nic_setup == "static":
            settings["20-private"] = (
                self.private_mac,
                f"Address={self.private_ip}/32\n\n[Route]\nDestination={PRIVATE_GATEWAY}/32\nScope=link\n\n"
                f"[Route]\nDestination={PRIVATE_NETWORK}\nGateway={PRIVATE_GATEWAY}\nGatewayOnLink=yes\n",
            )
        for link in self.links:
            if link.addresses:
                settings[f"30-{link.name}"] = (link.mac, "".join(f"Address={each}\n" for each in link.addresses))
        return {
            f"/etc/systemd/network/{name}.network": (
                f"[Match]\nMACAddress={mac}\n\n[Network]\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n{rest}"
            )
            for name, (mac, rest) in settings.items()
        }
