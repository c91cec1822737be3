import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.ccm_patch import (
    Change,
    RolledBackError,
    Workload,
    patch_ccm,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.unit.repair.stand_ins import Api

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
