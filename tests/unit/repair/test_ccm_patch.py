import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.ccm_patch import (
    Change,
    RolledBackError,
    Workload,
    patch_ccm,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.ccm_rules import patch_only_ccm
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.unit.repair.stand_ins import NODES, Api, raw_node

WORKLOAD = Workload("Deployment", "kube-system", "ccm", "ccm")
CONTAINER = {"name": "ccm", "image": "ccm:1", "args": ["--a=1"], "env": [{"name": "HCLOUD_TOKEN", "value": "hunter2"}]}
SIDECAR = {"name": "sidecar", "image": "sidecar:1"}
ROLLED_OUT = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}


def cluster(status=ROLLED_OUT, **spec):
    api = Api()
    template = {"metadata": {"labels": {"app": "ccm"}}, "spec": {"containers": [SIDECAR, CONTAINER]}}
    api.put(WORKLOAD.path, {"metadata": {"generation": 1}, "spec": {"template": template, **spec}, "status": status})
    return api


def containers(api):
    return api.objects[WORKLOAD.path]["spec"]["template"]["spec"]["containers"]


def test_settings_merge_by_name_and_stay_text():
    api, change = cluster(), Change({"a": "$(HCLOUD_TOKEN)"}, {"B": "2"})
    assert "+env: B=2" in patch_ccm(api, WORKLOAD, change)
    env = [*CONTAINER["env"], {"name": "B", "value": "2"}]
    assert containers(api) == [SIDECAR, {**CONTAINER, "args": ["--a=$$(HCLOUD_TOKEN)"], "env": env}]
    assert patch_ccm(api, WORKLOAD, change) == ""


def test_a_diff_holds_no_secret():
    api = cluster()
    diff = patch_ccm(api, WORKLOAD, Change({"robot-password": "hunter3"}, {"HCLOUD_TOKEN": "hunter4"}), check_mode=True)
    assert "HCLOUD_TOKEN" in diff
    assert ("hunter" in diff, api.writes) == (False, [])


def test_a_rollout_that_does_not_finish_is_taken_back():
    api = cluster({**ROLLED_OUT, "replicas": 2})
    with pytest.raises(RolledBackError, match="old spec is back"):
        patch_ccm(api, WORKLOAD, Change({"a": "2"}, image="ccm:2"), seconds=0)
    assert containers(api) == [SIDECAR, CONTAINER]


@pytest.mark.parametrize(("image", "fails"), [("ccm:2", True), ("ccm:1", False)])
def test_only_a_new_pod_that_crashes_fails_the_rollout(image, fails):
    api = cluster()
    crashing = {"containerStatuses": [{"restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}
    pod = {"metadata": {"name": "pod"}, "spec": {"containers": [{**CONTAINER, "image": image}]}, "status": crashing}
    api.put("/api/v1/namespaces/kube-system/pods/pod", pod)
    if fails:
        with pytest.raises(RolledBackError, match="CrashLoopBackOff"):
            patch_ccm(api, WORKLOAD, Change(image="ccm:2"))
    else:
        assert patch_ccm(api, WORKLOAD, Change(image="ccm:2"))


def test_routes_are_never_turned_on_as_a_side_effect():
    api = cluster()
    with pytest.raises(IdentityError, match="also turns the CCM's routes on"):
        patch_ccm(api, WORKLOAD, Change(env={"HCLOUD_NETWORK": "42"}))
    assert api.writes == []
    assert patch_ccm(api, WORKLOAD, Change(env={"HCLOUD_NETWORK": "42", "HCLOUD_NETWORK_ROUTES_ENABLED": "false"}))


def test_a_workload_that_would_not_roll_out_is_refused():
    with pytest.raises(IdentityError, match="does not roll out by itself"):
        patch_ccm(cluster(paused=True), WORKLOAD, Change({"a": "2"}))


def test_a_workload_that_is_gone_is_named():
    with pytest.raises(IdentityError, match="There is no Deployment kube-system/ccm"):
        patch_ccm(Api(), WORKLOAD, Change({"a": "2"}))


def test_what_someone_else_wrote_during_the_rollout_is_not_taken_back():
    api = cluster({**ROLLED_OUT, "replicas": 2})

    def list_pods_while_helm_upgrades(*_, **__):
        containers(api)[1]["image"] = "ccm:3"
        return []

    api.items = list_pods_while_helm_upgrades
    with pytest.raises(IdentityError, match="Something else changed"):
        patch_ccm(api, WORKLOAD, Change({"a": "2"}), seconds=1)
    assert containers(api)[1]["image"] == "ccm:3"


def with_ccms(*names):
    api = Api(raw_node())
    container = {**CONTAINER, "image": "hetznercloud/hcloud-cloud-controller-manager:v1.26.0"}
    template = {"metadata": {"labels": {"app": "ccm"}}, "spec": {"containers": [container]}}
    for name in names:
        metadata = {"namespace": "kube-system", "name": name, "generation": 1}
        workload = {"metadata": metadata, "spec": {"template": template}, "status": ROLLED_OUT}
        api.put(f"/apis/apps/v1/namespaces/kube-system/deployments/{name}", workload)
    return api


def ccm_settings(api, **options):
    defaults = {"name": None, "namespace": None, "args": {"a": 2}, "env": {}, "image": None, "timeout": 1}
    return patch_only_ccm(api, {**defaults, **options}, check_mode=False)


@pytest.mark.parametrize(("names", "cause"), [((), "No such cloud controller"), (("a", "b"), "Choose a CCM by name")])
def test_the_module_does_not_guess_which_ccm_is_meant(names, cause):
    api = with_ccms(*names)
    with pytest.raises(IdentityError, match=cause):
        ccm_settings(api)
    assert api.writes == []


def test_the_module_patches_the_ccm_that_is_named():
    assert ccm_settings(with_ccms("a", "b"), name="b")[1] == {"workload": "Deployment kube-system/b"}


def test_the_module_changes_no_ccm_while_a_node_is_not_ready():
    api = with_ccms("ccm")
    api.put(f"{NODES}/w2", raw_node("w2", ready=False))
    with pytest.raises(IdentityError, match="not Ready: w2"):
        ccm_settings(api)
    assert api.writes == []
