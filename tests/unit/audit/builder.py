"""Compact fleets. By default a machine is a healthy, pinned kubeadm worker on Hetzner, with no CCM.

Machine N has 203.0.113.N on eth0, 10.0.0.N on ens10, and is server 1000+N.
"""

from dataclasses import dataclass, replace

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment, Server
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import (
    PROVIDED_IP_ANNOTATION,
    UNINITIALIZED_TAINT,
    Ccm,
    ClusterView,
    Node,
    NodeAddress,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    Address,
    AddressHolder,
    ControlPlane,
    DefaultRoute,
    Hostname,
    HostNetwork,
    HostView,
    Identity,
    Kubelet,
    Link,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Machine as MachineIds
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.join import join
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.judge import judge
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import (
    Declared,
    Observations,
    ObservedHost,
    WantedCcm,
)

NETWORK = ("10.0.0.0/16",)
IMAGE = "docker.io/hetznercloud/hcloud-cloud-controller-manager"
CA = ("ca" * 32,)


def mac(number, prefix="86"):
    return f"{prefix}:00:00:00:{number // 256:02x}:{number % 256:02x}"


def link(name, *addresses, **fields):
    """An address is a leased /32 unless it has a prefix, which makes it static."""
    parsed = [text.partition("/") for text in addresses]
    own = tuple(Address(ip, int(prefix or (128 if ":" in ip else 32)), dynamic=not prefix) for ip, _, prefix in parsed)
    return Link(name, addresses=own, **fields)


@dataclass(frozen=True)
class Machine:
    """Each method returns a changed copy."""

    host: ObservedHost | None
    node: Node | None

    def with_host(self, **fields):
        return replace(self, host=replace(self.host, **fields))

    def with_view(self, **fields):
        return self.with_host(view=replace(self.host.view, **fields))

    def with_kubelet(self, **fields):
        return self.with_view(kubelet=replace(self.host.view.kubelet, **fields))

    def with_network(self, **fields):
        return self.with_view(network=replace(self.host.view.network, **fields))

    def with_server(self, **fields):
        return self.with_host(server=replace(self.host.server, **fields))

    def with_node(self, **fields):
        return replace(self, node=replace(self.node, **fields))

    def declares(self, **fields):
        return self.with_host(declared=replace(self.host.declared, **fields))

    def allows(self, *opt_ins):
        return self.declares(allow=opt_ins)

    def next_start(self, **settings):
        return self.with_kubelet(next_start=replace(self.host.view.kubelet.next_start, **settings))

    def runs(self, **settings):
        """Now and at the next start."""
        changed = self.next_start(**settings)
        return changed.with_kubelet(running=replace(self.host.view.kubelet.running, **settings))

    def stopped(self):
        return self.with_kubelet(active=False, running=None)

    def hostname(self, running, *writers):
        return self.with_view(hostname=Hostname(running, running, writers))

    def links(self, *links):
        """All of them. The first has the default route."""
        source = links[0].addresses[0].ip if links[0].addresses else None
        return self.with_network(links=links, default_routes=(DefaultRoute(links[0].name, source),))

    def private_link(self, name, *addresses, **fields):
        public, private = self.host.view.network.links[:2]
        return self.links(public, link(name, *addresses, **{"mac": private.mac, "mtu": 1450, **fields}))

    def plus_link(self, *args, **fields):
        return self.with_network(links=(*self.host.view.network.links, link(*args, **fields)))

    def reports(self, *internal, external=()):
        addresses = [NodeAddress("InternalIP", ip) for ip in internal]
        return self.with_node(addresses=(*addresses, *(NodeAddress("ExternalIP", ip) for ip in external)))

    def annotated(self, annotations):
        return self.with_node(annotations=self.node.annotations | annotations)

    def node_ip(self, value):
        """As the kubelet's flag, and so in external mode as its annotation."""
        changed = self.runs(node_ip=value)
        if self.node and PROVIDED_IP_ANNOTATION in self.node.annotations:
            kept = {key: old for key, old in self.node.annotations.items() if key != PROVIDED_IP_ANNOTATION}
            return changed.with_node(annotations=kept | ({PROVIDED_IP_ANNOTATION: value} if value else {}))
        return changed

    def external(self):
        node_ip = self.host.view.kubelet.running.node_ip
        return self.runs(cloud_provider="external").annotated({PROVIDED_IP_ANNOTATION: node_ip} if node_ip else {})

    def initialized(self):
        """By the Hetzner CCM."""
        server = self.host.server
        changed = self.external().reports(*self.node.internal_ips, external=[server.ipv4] if server.ipv4 else [])
        labels = self.node.labels | {"node.kubernetes.io/instance-type": "cx23"}
        return changed.with_node(provider_id=server.provider_id, labels=labels)

    def waiting(self):
        """For a CCM."""
        return self.external().with_node(taints=(UNINITIALIZED_TAINT,))

    def control_plane(self, address=None, **fields):
        address = address or self.node.internal_ips[0]
        holders = (
            AddressHolder("/etc/kubernetes/manifests/etcd.yaml", "--listen-peer-urls", (address,)),
            AddressHolder("/etc/kubernetes/manifests/kube-apiserver.yaml", "--advertise-address", (address,)),
            AddressHolder("/etc/kubernetes/pki/apiserver.crt", "SAN", ("10.96.0.1", address), own=False),
            AddressHolder("/etc/kubernetes/kubelet.conf", "server", (address,), own=False),
        )
        plane = replace(ControlPlane(address, address, holders, has_ca_key=True), **fields)
        return self.with_view(control_plane=plane).with_node(labels={"node-role.kubernetes.io/control-plane": ""})

    def rancher(self, layout="k3s", embedded=True):
        """A k3s or RKE2 agent."""
        node_ip = self.host.view.kubelet.running.node_ip or self.node.internal_ips[0]
        changed = self.with_kubelet(layout=layout, unit=f"{layout}-agent.service", serving_ips=("127.0.0.1", node_ip))
        changed = changed.with_node(kubelet_version=f"v1.34.3+{layout}1").annotated({PROVIDED_IP_ANNOTATION: node_ip})
        return changed.with_node(provider_id=f"{layout}://{self.node.name}") if embedded else changed

    def rancher_server(self, etcd=None):
        plane = ControlPlane(self.node.internal_ips[0], etcd)
        return self.with_kubelet(server=True).with_view(control_plane=plane)

    def off_cloud(self):
        """No Hetzner Cloud server."""
        return self.with_host(server=None).with_view(machine=replace(self.host.view.machine, hetzner_server_id=None))

    def uninspected(self):
        return self.with_host(view=None)

    def without_host(self):
        return replace(self, host=None)

    def without_node(self):
        return replace(self, node=None)


def machine(number, name=None):
    name = name or f"w{number}"
    tail = f"{number // 250}.{number % 250}"
    private, public = f"10.0.{tail}", f"203.0.113.{number}" if number < 250 else f"198.18.{tail}"
    identity = Identity(node_name=name, node_ip=private)
    ids = MachineIds(f"uuid-{number}", f"boot-{number}", "cloned", 1000 + number)
    kubelet = Kubelet(
        "kubeadm",
        "kubelet.service",
        active=True,
        running=identity,
        next_start=identity,
        sources=dict.fromkeys(("node_name", "node_ip"), "/etc/default/kubelet"),
        registered_name=name,
        ca_fingerprints=CA,
    )
    links = (link("eth0", public, mac=mac(number, "96")), link("ens10", private, mac=mac(number), mtu=1450))
    view = HostView(ids, HostNetwork(links, (DefaultRoute("eth0", public),)), Hostname(name, name), kubelet)
    attachment = Attachment(4001, "cluster", private, mac(number), ip_range="10.0.0.0/8", subnets=NETWORK)
    node = Node(
        name,
        f"uid-{number}",
        addresses=(NodeAddress("InternalIP", private),),
        system_uuid=ids.system_uuid,
        boot_id=ids.boot_id,
        machine_id=ids.machine_id,
        kubelet_version="v1.34.3",
    )
    server = Server(1000 + number, name, public, attachments=(attachment,))
    return Machine(ObservedHost(name, Declared(), server, view), node)


def hcloud_ccm(*flags, version="v1.35.0", env=None, **fields):
    """It knows the network, and its routes are off. A variable set to ... is left out."""
    base = {"HCLOUD_TOKEN": None, "HCLOUD_NETWORK": "4001", "HCLOUD_NETWORK_ROUTES_ENABLED": "false"}
    variables = {name: value for name, value in (base | (env or {})).items() if value is not ...}
    name = "hcloud-cloud-controller-manager"
    args = ("--cloud-provider=hcloud", "--allow-untagged-cloud", *flags)
    return replace(Ccm("Deployment", "kube-system", name, name, f"{IMAGE}:{version}", (), args, variables), **fields)


def observe(*machines, ccm=None, wanted=None, api=True, limited=False, **cluster):
    hosts = tuple(each.host for each in machines if each.host)
    nodes = tuple(each.node for each in machines if each.node)
    view = replace(ClusterView("https://api", nodes, (ccm,) if ccm else (), CA, ("10.244.0.0/16",)), **cluster)
    allowed = [set(host.declared.allow) for host in hosts if host.chosen]
    return Observations(
        hosts,
        view if api else None,
        None if api else "connection refused",
        WantedCcm(**(wanted or {})),
        limited,
        tuple(sorted(set.intersection(*allowed))) if allowed else (),
    )


class Audit:
    def __init__(self, observations):
        self.observations = observations
        self.fleet = join(observations)
        self.verdict = judge(self.fleet)
        self.findings = self.verdict.findings

    @property
    def summary(self):
        """Such as {"address-stale w1 error auto"}; "-" stands for the cluster."""
        return {f"{each.code} {each.node or each.host or '-'} {each.severity} {each.repair}" for each in self.findings}

    @property
    def unchecked(self):
        return "\n".join(f"{gap.subject}: {gap.reason}" for gap in self.verdict.unchecked)

    def one(self, code, name=None):
        [finding] = [each for each in self.findings if each.code == code and name in (None, each.node, each.host)]
        return finding

    def settings(self, code, name=None):
        """What a finding's fixes write to the kubelet."""
        written = (vars(fix.settings) for fix in self.one(code, name).fixes if hasattr(fix, "settings"))
        return {setting: value for settings in written for setting, value in settings.items() if value is not None}


def audit(*machines, **options):
    return Audit(observe(*machines, **options))
