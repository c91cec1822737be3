"""The controller's side of a move, on stand-ins for the host and the API."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube import waiting
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import (
    HostLostError,
    IdentityError,
    ModuleRefusedError,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    AddressHolder,
    ControlPlane,
    Identity,
    Unfinished,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import Readdress
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fleet import Member, Placement
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import ObservedHost
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.node import repair_node
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.readdress import move
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.site import Refusal
from tests.unit.repair import stand_ins
from tests.unit.repair.stand_ins import PRIVATE, PUBLIC, Api, raw_node, view

LOST, NEW = "10.0.0.5", PRIVATE
MAPS = "/api/v1/namespaces/kube-system/configmaps"
KUBE_PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
# As the first release stores it on a host.
STORED_NOTE = {"old": LOST, "new": NEW, "started": "2026-01-02T03:04:05Z", "asked": ["w1"], "asked_by": "a killed run"}


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0.001)


class Story:
    def __init__(self, old=LOST, server=None, others=(), check_mode=False, **plan):
        self.calls, self.failures, self.arguments = [], {}, {}
        api = self.api = Api(raw_node("cp1", old))
        api.server = f"https://{server or old}:6443"
        api.put("/version", {})
        for name, data in {
            "kube-proxy": {"kubeconfig.conf": f"server: {api.server}"},
            "kubeadm-config": {"ClusterConfiguration": f"certSANs:\n- {old}\ncontrolPlaneEndpoint: {old}:6443\n"},
            "cilium-config": {"k8s-service-host": old},
        }.items():
            api.put(f"{MAPS}/{name}", {"metadata": {"name": name}, "data": data})
        status = {"observedGeneration": 1, "desiredNumberScheduled": 0}
        api.put(KUBE_PROXY, {"metadata": {"generation": 1}, "spec": {"template": {"metadata": {}}}, "status": status})
        self.site = stand_ins.site(api, self.run, Readdress(old, NEW), name="cp1", check_mode=check_mode, **plan)
        self.site.fleet.members = list(others)
        self.site.access = SimpleNamespace(kube=api, use_server=lambda url: setattr(api, "server", url))

    def run(self, module, /, **args):
        call = args.get("step") or args.get("state") or args["restart"]
        self.calls.append(call)
        self.arguments[call] = args
        if call in self.failures:
            raise self.failures.pop(call)
        return {"server": f"https://{NEW}:6443", "bystanders": [], "backup": "/backup", "notes": args.get("notes")}

    def data(self, name):
        return "".join(self.api.objects[f"{MAPS}/{name}"]["data"].values())

    @property
    def told(self):
        return " ".join(self.site.told)

    @property
    def proxy_restarts(self):
        return sum(path == KUBE_PROXY for _, path, _ in self.api.writes)


def other(name, server, control_plane=None, **fields):
    seen = replace(view(api_server=f"https://{server}:6443"), control_plane=control_plane)
    return Member(ObservedHost(name, view=seen), None, **fields)


def test_the_note_stands_from_before_the_stop_to_the_end():
    story = Story()
    move(story.site)
    assert story.calls == ["save", "never", "open", "mend", "start", "closed", "open"]
    assert story.site.notes == {}
    assert story.api.node("cp1")["status"]["addresses"][0] == {"type": "InternalIP", "address": NEW}
    assert LOST not in story.data("kube-proxy") + story.data("kubeadm-config")
    assert story.proxy_restarts == 1
    assert story.api.server == f"https://{NEW}:6443"
    assert "Your kubeconfig points at the old address" in story.told
    assert (story.data("cilium-config"), "cilium-config" in story.told) == (LOST, True)


def test_another_member_is_also_looked_for_where_this_run_may_have_moved_it():
    moving = other("cp2", "10.0.0.50", ControlPlane(etcd_peer_address="203.0.113.6"), is_control_plane=True)
    moving.placement = Placement(target=("10.0.0.6",))
    without_etcd = other("cp3", "10.0.0.50", ControlPlane(), is_control_plane=True)
    without_etcd.placement = Placement(target=("10.0.0.7",))
    story = Story(others=[moving, without_etcd])
    move(story.site)
    assert story.arguments["mend"]["peers"] == ["203.0.113.6", "10.0.0.6"]


def test_behind_a_load_balancer_kube_proxy_and_the_kubeconfig_stay():
    story = Story(server="10.0.0.50", others=[other("w1", "10.0.0.50")])
    move(story.site)
    assert (story.proxy_restarts, story.site.errands, story.api.server) == (0, [], "https://10.0.0.50:6443")


def test_a_load_balancer_that_leads_nowhere_is_named_and_bypassed():
    story = Story(server="10.0.0.1")
    request = story.api.request

    def through_the_balancer(*arguments, **options):
        if NEW not in story.api.server:
            raise ApiError("no answer")
        return request(*arguments, **options)

    story.api.request = through_the_balancer
    move(story.site)
    assert "https://10.0.0.1:6443 does not lead to the API server" in story.told
    assert story.site.notes == {}


def test_an_address_that_the_host_keeps_stays_a_san_and_the_operators_way_in():
    story = Story(PUBLIC)
    move(story.site)
    assert story.data("kubeadm-config") == f"certSANs:\n- {PUBLIC}\ncontrolPlaneEndpoint: {NEW}:6443\n"
    assert story.api.server == f"https://{PUBLIC}:6443"


def test_the_other_family_and_the_order_stay():
    story = Story(view=view(next_start=Identity(node_ip=f"fd00::5,{LOST}")))
    story.api.node("cp1")["status"]["addresses"].insert(0, {"type": "InternalIP", "address": "fd00::5"})
    move(story.site)
    assert story.arguments["never"]["node_ip"] == f"fd00::5,{NEW}"
    assert [entry["address"] for entry in story.api.node("cp1")["status"]["addresses"]] == ["fd00::5", NEW, "cp1"]


def test_followers_go_before_kube_proxy_and_the_heir_of_the_address_is_not_one():
    admin = (AddressHolder("/etc/kubernetes/admin.conf", "server", (LOST,), own=False),)
    heir = other("cp2", LOST, ControlPlane(LOST, holders=admin))
    story = Story(others=[other("w1", LOST), heir, other("cp3", "10.0.0.7", ControlPlane("10.0.0.7", holders=admin))])
    move(story.site)
    assert [errand.host for errand in story.site.errands] == ["w1", "cp3"]
    assert (story.proxy_restarts, "readdress" in story.site.notes) == (0, True)
    story.site.errands.clear()
    move(story.site)
    assert (story.proxy_restarts, story.site.notes, story.site.errands) == (1, {}, [])


def test_a_working_follower_that_the_ccm_would_delete_is_not_restarted():
    story = Story(PUBLIC, others=[other("w1", PUBLIC, restart_blocker="The CCM would delete it."), other("w2", PUBLIC)])
    move(story.site)
    assert [errand.args["restart"] for errand in story.site.errands] == [False, True]


def test_a_stored_note_is_resumed_and_its_followers_are_asked_again():
    story = Story(others=[other("w1", NEW)])
    story.site.notes["readdress"] = STORED_NOTE
    move(story.site)
    assert story.calls == ["mend", "start", "open"]
    assert [errand.host for errand in story.site.errands] == ["w1"]


def test_kube_proxy_restarts_once_however_often_the_move_is_resumed():
    story = Story()
    for _ in range(2):
        story.site.notes["readdress"] = STORED_NOTE
        move(story.site)
    assert story.proxy_restarts == 1


def test_check_mode_writes_nothing_and_shows_the_objects():
    story = Story(check_mode=True, others=[other("w1", LOST)])
    move(story.site)
    assert story.api.writes == []
    for change in (f"+server: https://{NEW}:6443", f"+InternalIP={NEW}", "restart the DaemonSet"):
        assert change in "".join(story.site.diff)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"restart_blocker": "The CCM would delete it."}, "would delete"),
        ({"view": view(start_problem="config.yaml is missing")}, "config.yaml is missing"),
        ({"view": view(registered_name="cp1", next_start=Identity(node_name="cp9"))}, "would start as cp9"),
    ],
)
def test_a_kubelet_that_must_not_restart_holds_the_move_back(plan, message):
    story = Story(**plan)
    with pytest.raises(Refusal, match=message):
        move(story.site)
    assert story.calls == []


def test_a_failure_after_the_move_restores_no_file():
    story = Story(PUBLIC)
    story.failures["always"] = IdentityError("The kubelet did not start")
    ending = repair_node(story.site)
    assert (ending.outcome, "stays at its new address" in ending.detail) == ("failed", True)
    assert story.calls[-4:] == ["closed", "open", "always", "unlocked"]


def test_the_hosts_refusal_leaves_no_note():
    story = Story()
    story.failures["save"] = ModuleRefusedError("no quorum")
    with pytest.raises(Refusal, match="no quorum"):
        move(story.site)
    assert (story.calls, story.site.disturbed) == (["save"], False)


def test_a_failed_gate_goes_back_to_an_address_that_still_works():
    story = Story(PUBLIC)
    story.failures["start"] = IdentityError("not well")
    with pytest.raises(IdentityError, match=f"not well. The control plane is back at {PUBLIC}"):
        move(story.site)
    assert story.calls[-3:] == ["undo", "start", "open"]
    assert (story.arguments["start"]["new"], story.site.notes, story.api.writes) == (PUBLIC, {}, [])


@pytest.mark.parametrize(
    ("old", "plan"), [(LOST, {}), (PUBLIC, {"view": replace(view(), unfinished=Unfinished(notes=("readdress",)))})]
)
def test_with_no_way_back_a_failed_gate_leaves_the_move_to_the_next_run(old, plan):
    story = Story(old, **plan)
    story.failures["start"] = IdentityError("not well")
    with pytest.raises(IdentityError, match="it finishes the move"):
        move(story.site)
    assert ("undo" in story.calls, "readdress" in story.site.notes) == (False, True)


def test_a_move_does_not_begin_without_a_kubeconfig():
    class NoKubeconfig:
        @property
        def kube(self):
            raise IdentityError("There is no kubeconfig.")

    story = Story()
    story.site.access = NoKubeconfig()
    with pytest.raises(Refusal, match="no kubeconfig"):
        move(story.site)
    assert story.calls == []


def test_a_lost_host_is_not_asked_to_go_back():
    story = Story(PUBLIC)
    story.failures["mend"] = HostLostError("timed out")
    with pytest.raises(HostLostError):
        move(story.site)
    assert (story.calls[-1], "readdress" in story.site.notes) == ("mend", True)


def test_a_way_back_that_fails_too_keeps_the_note():
    story = Story(PUBLIC)
    story.failures.update(start=IdentityError("etcd is not well"), undo=IdentityError("disk full"))
    with pytest.raises(IdentityError, match=f"etcd is not well. Going back to {PUBLIC} failed too: disk full"):
        move(story.site)
    assert story.site.notes["readdress"]["new"] == NEW
