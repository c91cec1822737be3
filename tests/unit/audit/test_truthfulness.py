"""Random combinations of faults, repaired in a model of the roll, the kubelet and the CCM."""

import random

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import HostnameWriter, ShadowedSetting
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.interface import autodetected_address
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.start import node_name, start_faults
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit import fixes
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import OptIn
from tests.unit.audit.builder import NETWORK, audit, hcloud_ccm, link, machine

PUBLIC, PRIVATE = "203.0.113.11", "10.0.0.11"
KINDS = [
    lambda m: m,
    lambda m: m.control_plane(),
    lambda m: m.control_plane(PUBLIC),
    lambda m: m.control_plane("10.0.0.5"),
    lambda m: m.external(),
    lambda m: m.rancher(),
    lambda m: m.rancher().rancher_server(PRIVATE),
    lambda m: m.node_ip(PUBLIC).reports(PUBLIC).rancher().rancher_server(PUBLIC),
]
FAULTS = [
    lambda m: m.node_ip(PUBLIC).reports(PUBLIC),
    lambda m: m.node_ip(None).reports(PUBLIC),
    lambda m: m.node_ip("10.0.0.5").reports("10.0.0.5"),
    lambda m: m.reports("10.0.0.5"),
    lambda m: m.reports("10.0.0.12"),
    lambda m: m.reports(),
    lambda m: m.next_start(node_ip=None),
    lambda m: m.next_start(node_ip=PUBLIC),
    lambda m: m.next_start(node_ip="10.0.0.11/32"),
    lambda m: m.next_start(node_name="other"),
    lambda m: m.runs(node_name=None),
    lambda m: m.hostname("Re_named"),
    lambda m: m.hostname("renamed", HostnameWriter("cloud-init", "user-data", "w11")),
    lambda m: m.runs(flannel_iface="enp7s0") if m.host.view.kubelet.layout == "k3s" else m,
    lambda m: m.private_link("ens10", up=False),
    lambda m: m.plus_link("ens11", "10.0.1.11"),
    lambda m: m.with_node(provider_id="hcloud://900"),
    lambda m: m.with_kubelet(shadowed=(ShadowedSetting("node_ip", PRIVATE, "a drop-in", "it loses"),)),
    lambda m: m.with_host(server=None),
    lambda m: m.with_view(root=False),
    lambda m: m.declares(external_ips=("198.51.100.7",)),
    lambda m: m.declares(node_ips=(PRIVATE,)),
]


def scenario(seed):
    dice = random.Random(seed)
    subject, other, ccm = dice.choice(KINDS)(machine(11)), machine(12), None
    if dice.random() < 0.4:
        subject, other, ccm = subject.initialized(), other.initialized(), hcloud_ccm()
    for fault in dice.sample(FAULTS, dice.randint(1, 4)):
        subject = fault(subject)
    if dice.random() < 0.5:
        subject = subject.declares(network_cidrs=NETWORK)
    return subject.allows(*(name for name in OptIn if dice.random() < 0.5)), other, ccm


def apply(subject, fix):
    match fix:
        case fixes.ConfigureInterface():
            links = subject.host.view.network.links
            up = link("ens10", fix.address, mac=fix.mac, mtu=1450)
            return subject.links(*(up if each.mac == fix.mac else each for each in links))
        case fixes.GuardHostname():
            return subject.hostname(subject.host.view.hostname.running)
        case fixes.Readdress():
            return subject.control_plane(fix.new)
        case fixes.SetKubelet():
            return subject.next_start(**{name: value for name, value in vars(fix.settings).items() if value})
        case fixes.Reregister():
            return subject.with_node(provider_id=fix.provider_id)
        case fixes.SetAddresses():
            types = {entry.type for entry in fix.addresses}
            kept = (entry for entry in subject.node.addresses if entry.type not in types)
            return subject.with_node(addresses=(*fix.addresses, *kept))
    raise AssertionError(fix)


def restart(subject):
    view = subject.host.view
    start, rancher = view.kubelet.next_start, view.kubelet.layout == "k3s"
    assert start_faults(start, view.network, view.kubelet.layout, view.hostname.running) == []
    assert node_name(start, view.hostname.running) == "w11"
    address = start.node_ip or autodetected_address(view.network)
    if rancher and view.control_plane:
        assert address == view.control_plane.etcd_peer_address
    subject = subject.with_kubelet(running=start)
    subject = subject.node_ip(address if rancher else start.node_ip).runs(node_ip=start.node_ip)
    if rancher:
        subject = subject.with_kubelet(serving_ips=("127.0.0.1", address))
    if rancher and subject.node.provider_id.startswith("k3s"):
        return subject.reports(address, external=filter(None, [start.external_ip]))
    return subject if start.cloud_provider or rancher else subject.reports(address)


@pytest.mark.parametrize("batch", range(8))
def test_a_repair_ends_its_finding_and_breaks_no_rule(batch):
    repaired = 0
    for seed in range(batch * 250, (batch + 1) * 250):
        try:
            repaired += check_one(seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    assert repaired > 100


def check_one(seed):
    subject, other, ccm = scenario(seed)
    before = audit(subject, other, ccm=ccm)
    member = before.fleet.members[0]
    for finding in before.findings:
        assert all((finding.source, finding.advice))
        assert finding.repair != "manual" or not finding.fixes
    taken = [each for each in before.findings if each.repair in ("auto", *subject.host.declared.allow)]
    assert all(each.host == "w11" for each in taken if each.fixes)
    planned = [fix for each in taken for fix in each.fixes]

    written = {pair for fix in planned if hasattr(fix, "settings") for pair in vars(fix.settings).items() if pair[1]}
    assert len(dict(written)) == len(written)
    after = subject
    for fix in planned:
        after = apply(after, fix)
    if any(isinstance(fix, fixes.SetKubelet | fixes.Reregister | fixes.Readdress) for fix in planned):
        assert subject.host.view.root
        assert not member.restart_blocker or any(isinstance(fix, fixes.Reregister) for fix in planned)
        after = restart(after)
    declared = subject.host.declared
    working = [ip for ip in subject.node.internal_ips if ip in member.held]
    if working and not (declared.network_cidrs or declared.node_ips or member.lost_control_plane_ips):
        assert list(after.node.internal_ips) == working

    left = audit(after, other, ccm=ccm)
    assert {(each.code, each.host) for each in left.findings}.isdisjoint((each.code, each.host) for each in taken)
    # Only a control plane's move may have to wait for another repair.
    again = [each.code for each in left.findings if each.repair in {"auto", *declared.allow} - {"readdress"}]
    assert again == [], "a second repair would change something"
    return bool(taken)
