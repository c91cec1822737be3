"""One node's turn: the order of its steps, its gate, and what happens when something fails."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.addresses import addresses_of
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import UNINITIALIZED_TAINT, NodeAddress
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import (
    HostLostError,
    IdentityError,
    ModuleRefusedError,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity, Unfinished
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import Outcome
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import (
    ConfigureInterface,
    RenameNode,
    Reregister,
    SetAddresses,
    SetKubelet,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair import followers
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.node import repair_node
from tests.unit.repair.stand_ins import NODES, PRIVATE, PUBLIC, Api, Host, raw_node, site, view

PIN = SetKubelet(Identity(node_name="w1"))
MOVE = SetKubelet(Identity(node_ip=PRIVATE))
PATCH = SetAddresses((NodeAddress("InternalIP", PRIVATE),))
CCM = SimpleNamespace(workload=SimpleNamespace(ready=0))


def raising(error):
    def effect():
        raise error

    return effect


def once(effect):
    effects = [effect]
    return lambda: effects and effects.pop()()


def pod(name, owner=None, **spec):
    owners = [{"kind": owner, "name": name, "controller": True}] if owner else []
    metadata = {"namespace": "default", "name": name, "uid": name, "ownerReferences": owners}
    return {"metadata": metadata, "spec": spec, "status": {"podIP": PUBLIC}}


def test_a_repair_locks_writes_restarts_and_closes():
    host = Host()
    assert repair_node(site(Api(raw_node()), host, PIN)).outcome is Outcome.DONE
    assert host.calls == ["open", "write", "restart", "closed"]


def test_check_mode_restarts_and_patches_nothing():
    api, host = Api(raw_node()), Host()
    place = site(api, host, MOVE, PATCH, external_mode=True, check_mode=True)
    assert repair_node(place).outcome is Outcome.PLANNED
    assert (host.calls, api.writes) == (["open", "write"], [])
    assert "".join(place.diff).count(f"+InternalIP={PRIVATE}") == 1


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda api: setattr(api, "kubelets_run", False), "has not renewed its lease"),
        (lambda api: setattr(api, "healthz", False), "cannot reach the kubelet"),
        (lambda api: api.put(f"{NODES}/w1", raw_node(ready=False)), "is not Ready"),
        (lambda api: api.put(f"{NODES}/w1", raw_node(address="192.0.2.1")), f"lacks {PUBLIC}"),
        (lambda api: api.objects.clear(), "there is no Node w1"),
    ],
)
def test_each_part_of_the_gate_brings_the_originals_back(harm, cause):
    api = Api(raw_node())
    host = Host(restart=once(lambda: harm(api)), restored=lambda: api.__init__(raw_node()))
    ending = repair_node(site(api, host, PIN))
    assert (ending.outcome, ending.halts, cause in ending.detail) == (Outcome.ROLLED_BACK, True, True)
    assert host.calls[2:] == ["restart", "restored", "restart", "closed"]


def test_the_gate_does_not_ask_for_a_healthz_that_never_answered():
    api = Api(raw_node())
    api.healthz = False
    assert repair_node(site(api, Host(), PIN)).outcome is Outcome.DONE


def test_a_rollback_is_verified_too():
    api = Api(raw_node())
    host = Host(restart=lambda: setattr(api, "kubelets_run", False))
    ending = repair_node(site(api, host, PIN))
    assert (ending.outcome, host.calls[-1]) == (Outcome.FAILED, "unlocked")


def test_a_rollback_returns_the_addresses_and_the_link():
    api = Api(raw_node())
    host = Host(restart=once(raising(IdentityError("it does not start"))))
    link = ConfigureInterface("86:00:00:00:00:0b", PRIVATE)
    assert repair_node(site(api, host, link, MOVE, PATCH, external_mode=True)).outcome is Outcome.ROLLED_BACK
    assert addresses_of(api.node())[0].address == PUBLIC
    assert host.calls.index("reverted") < host.calls.index("restored")


def test_a_configuration_that_cannot_start_is_not_restored():
    host = Host(restart=raising(IdentityError("it does not start")))
    ending = repair_node(site(Api(raw_node()), host, PIN, old_config_starts=False))
    assert (ending.outcome, "restored" in host.calls) == (Outcome.FAILED, False)


@pytest.mark.parametrize(
    ("call", "error", "halts"),
    [
        ("write", ModuleRefusedError("the address is not on the host"), False),
        ("write", IdentityError("No space left on device"), True),
        ("write", HostLostError("timed out"), True),
        ("open", ModuleRefusedError("Another run is changing this host"), True),
    ],
)
def test_only_a_refusal_lets_the_roll_go_on(call, error, halts):
    host = Host(**{call: raising(error)})
    ending = repair_node(site(Api(raw_node()), host, PIN))
    assert (ending.halts, str(error) in ending.detail, "restart" in host.calls) == (halts, True, False)


def test_a_node_that_the_ccm_would_delete_gets_only_its_status_patched():
    api, host = Api(raw_node()), Host()
    assert repair_node(site(api, host, PATCH, external_mode=True, restart_blocker="no")).outcome is Outcome.DONE
    assert (host.calls, addresses_of(api.node())[0].address) == ([], PRIVATE)


def test_a_k3s_server_is_not_restarted_while_another_is_down():
    host = Host()
    place = site(Api(raw_node("cp1"), raw_node("cp2", ready=False)), host, PIN, name="cp1", view=view(server=True))
    assert "quorum" in repair_node(place).detail
    assert "restart" not in host.calls


def test_a_service_that_is_down_is_gated_on_the_host():
    host = Host()
    place = site(Api(), host, PIN, view=view(active=False), old_config_starts=False)
    assert repair_node(place).outcome is Outcome.DONE
    assert host.calls[2:4] == ["restart", "host_info"]


def test_the_report_names_the_pods_that_did_not_follow_and_the_installer(monkeypatch):
    monkeypatch.setattr(followers, "_POD_SECONDS", 0)
    api = Api(raw_node())
    api.put("/api/v1/pods/a", pod("exporter", "DaemonSet", hostNetwork=True))
    api.put("/api/v1/pods/b", pod("calico-node", "DaemonSet"))
    place = site(api, Host(), MOVE, PATCH, external_mode=True, view=view(lasting_setting="Kubespray undoes this."))
    detail = repair_node(place).detail
    assert all(part in detail for part in ("restart them: default/exporter", "default/calico-node", "Kubespray"))


def decorated(**spec):
    metadata = {
        "labels": {"team": "blue", "kubernetes.io/os": "linux", "csi.hetzner.cloud/location": "fsn1"},
        "annotations": {
            "owner": "ops",
            "flannel.alpha.coreos.com/public-ip-overwrite": "192.0.2.1",
            "flannel.alpha.coreos.com/public-ip": PUBLIC,
            "csi.volume.kubernetes.io/nodeid": "{}",
        },
    }
    taints = [{"key": key, "effect": "NoSchedule"} for key in ("dedicated", "node.kubernetes.io/unreachable")]
    return raw_node(metadata=metadata, providerID="hcloud://9", podCIDR="10.244.1.0/24", taints=taints, **spec)


def test_reregister_brings_back_the_operators_part_and_lets_the_ccm_initialize():
    api, host = Api(decorated(unschedulable=True)), Host()
    saved_first = []
    api.before_write = lambda: saved_first.append("reregister" in host.notes)
    place = site(api, host, Reregister("hcloud://1011"), PATCH, external_mode=True, restart_blocker="no", ccm=CCM)
    assert repair_node(place).outcome is Outcome.DONE
    node = api.node()
    assert set(saved_first) == {True}
    assert node["metadata"]["labels"] == {"team": "blue", "kubernetes.io/os": "linux"}
    assert set(node["metadata"]["annotations"]) == {"owner", "flannel.alpha.coreos.com/public-ip-overwrite"}
    assert [taint["key"] for taint in node["spec"].pop("taints")] == ["dedicated", UNINITIALIZED_TAINT]
    assert node["spec"] == {"providerID": "hcloud://1011", "podCIDR": "10.244.1.0/24", "unschedulable": True}
    assert addresses_of(node)[0].address == PRIVATE


@pytest.mark.parametrize("meanwhile", [[], [raw_node(metadata={"uid": "new"}, providerID="hcloud://1011")]])
def test_an_interrupted_reregister_is_finished_from_the_saved_node(meanwhile):
    host = Host(write=raising(HostLostError("killed")))
    repair_node(site(Api(decorated()), host, Reregister("hcloud://1011"), PIN))
    api, interrupted = Api(*meanwhile), replace(view(), unfinished=Unfinished(notes=tuple(host.notes)))
    assert repair_node(site(api, Host(host.notes), SetKubelet(), view=interrupted)).outcome is Outcome.DONE
    assert api.node()["metadata"]["labels"]["team"] == "blue"
    assert [taint["key"] for taint in api.node()["spec"]["taints"]] == ["dedicated"]


@pytest.mark.parametrize(
    ("fix", "setting", "cause"),
    [
        (Reregister("hcloud://1011"), {"view": view(server=True)}, "removes it from etcd"),
        (Reregister("hcloud://1012"), {}, "it is server 1011"),
        (RenameNode("new"), {"control_plane": True}, "etcd member"),
        (RenameNode("w2"), {}, "exists already"),
        (RenameNode("new"), {}, "Nothing would start these pods again"),
    ],
)
def test_a_node_is_not_deleted_where_that_would_lose_something(fix, setting, cause):
    api = Api(raw_node(), raw_node("w2"))
    api.put("/api/v1/pods/bare", pod("bare"))
    ending = repair_node(site(api, Host(), fix, **setting))
    assert (ending.outcome, cause in ending.detail, api.writes) == (Outcome.HELD_BACK, True, [])


@pytest.mark.parametrize("fix", [Reregister("hcloud://1011"), RenameNode("new")])
def test_a_node_with_finalizers_is_not_deleted(fix):
    api = Api(raw_node(metadata={"finalizers": ["karpenter.sh/termination"]}))
    assert "finalizers" in repair_node(site(api, Host(), fix)).detail
    assert api.writes == []


def test_a_node_with_a_local_volume_is_not_renamed():
    api = Api(raw_node())
    rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["w1"]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    api.put("/api/v1/persistentvolumes/data", {"metadata": {"name": "data"}, "spec": {"nodeAffinity": affinity}})
    assert "tied to the name w1: data" in repair_node(site(api, Host(), RenameNode("new"))).detail
    assert api.writes == []
