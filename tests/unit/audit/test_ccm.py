import pytest

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.ccm.hcloud import HcloudCcm
from tests.unit.audit.builder import IMAGE, audit, hcloud_ccm, machine

W = machine(11).initialized().with_node(pod_cidrs=("10.244.1.0/24", "fd00:1::/64"))
NETWORK, ROUTES = "HCLOUD_NETWORK", "HCLOUD_NETWORK_ROUTES_ENABLED"
ON = {ROUTES: ...}
CIDR = "--cluster-cidr=10.244.0.0/16"
CRASHING = hcloud_ccm(env=ON, ready=0)


def patch_of(result):
    [fix] = {id(fix): fix for finding in result.findings if finding.node is None for fix in finding.fixes}.values()
    return fix.args, fix.env, fix.image


@pytest.mark.parametrize(
    "ccm",
    [
        hcloud_ccm(CIDR, env=ON),
        hcloud_ccm("--cluster-cidr", "10.244.0.0/16", env=ON),
        hcloud_ccm("--cluster-cidr=", CIDR, env=ON),
        hcloud_ccm("--cluster-cidr=$(PODS)", env=ON),
        hcloud_ccm("--configure-cloud-routes=false", env=ON),
        hcloud_ccm("--controllers=*,-route", env=ON),
        hcloud_ccm("--controllers=*,-node-route-controller", env=ON),
        hcloud_ccm(env={ROUTES: None}),
        hcloud_ccm(env=ON, env_complete=False),
        hcloud_ccm(env={NETWORK: "cluster", "ROBOT_ENABLED": "true"}),
        hcloud_ccm(env={NETWORK: None}),
        hcloud_ccm(env={"HCLOUD_TOKEN": ..., "HCLOUD_TOKEN_FILE": "/token"}, ready=0),
        hcloud_ccm(env={"HCLOUD_TOKEN": ...}),
        hcloud_ccm(command=("/bin/hccm", "--cloud-provider=hcloud"), args=("--allow-untagged-cloud",)),
        hcloud_ccm(command=("/entrypoint.sh",), args=()),
        hcloud_ccm(version="v1.30.1", kind="DaemonSet", namespace="hetzner", name="ccm"),
        hcloud_ccm(image="ghcr.io/syself/hetzner-cloud-controller-manager:v1.18.0"),
    ],
)
def test_a_working_ccm_yields_nothing(ccm):
    assert audit(W, ccm=ccm).summary == set()


@pytest.mark.parametrize(
    ("image", "version"),
    [
        (f"{IMAGE}:v1.30.0", (1, 30, 0)),
        ("mirror:5000/hcloud-cloud-controller-manager:1.9.1-rc.1@sha256:00", (1, 9, 1)),
        ("10.1.2.3:5000/hcloud-cloud-controller-manager", None),
        (f"{IMAGE}:latest", None),
    ],
)
def test_the_version_is_read_from_the_tag(image, version):
    assert HcloudCcm(hcloud_ccm(image=image)).version == version


@pytest.mark.parametrize(
    ("ccm", "options", "code", "patch"),
    [
        (CRASHING, {}, "cluster-cidr-missing", ({"cluster-cidr": "10.244.0.0/16"}, {}, None)),
        (
            hcloud_ccm(env={**ON, NETWORK: None}),
            {},
            "cluster-cidr-missing",
            ({"cluster-cidr": "10.244.0.0/16"}, {}, None),
        ),
        (
            hcloud_ccm(f"{CIDR},fd00::/56", env=ON),
            {},
            "cluster-cidr-missing",
            ({"cluster-cidr": "10.244.0.0/16"}, {}, None),
        ),
        (CRASHING, {"cluster_cidrs": ("100.64.0.0/10",)}, "cluster-cidr-missing", ({}, {ROUTES: "false"}, None)),
        (
            hcloud_ccm("--cluster-cidr=10.42.0.0/16", env=ON),
            {},
            "cluster-cidr-mismatch",
            ({"cluster-cidr": "10.244.0.0/16"}, {}, None),
        ),
        (
            hcloud_ccm(args=()),
            {},
            "setting-missing",
            ({"cloud-provider": "hcloud", "allow-untagged-cloud": ""}, {}, None),
        ),
        (hcloud_ccm("--cloud-provider=external"), {}, "setting-conflict", ({"cloud-provider": "hcloud"}, {}, None)),
        (
            hcloud_ccm("--configure-cloud-routes=false", env={**ON, "ROBOT_ENABLED": "true"}),
            {},
            "setting-conflict",
            ({}, {ROUTES: "false"}, None),
        ),
        (hcloud_ccm(env={**ON, NETWORK: ...}), {}, "network-missing", ({}, {NETWORK: "4001", ROUTES: "false"}, None)),
        (
            hcloud_ccm(version="v1.30.0"),
            {"wanted": {"image": f"{IMAGE}:v1.35.0"}},
            "version-broken",
            ({}, {}, f"{IMAGE}:v1.35.0"),
        ),
        (
            hcloud_ccm("--v=2"),
            {"wanted": {"args": {"v": None}, "env": {"A": "b"}}},
            "setting-missing",
            ({"v": None}, {"A": "b"}, None),
        ),
    ],
)
def test_a_fault_and_its_patch(ccm, options, code, patch):
    result = audit(W, ccm=ccm, **options)
    assert result.summary == {f"ccm-{code} - error patch_ccm"}
    assert patch_of(result) == patch


def test_routes_that_leave_the_network_are_turned_off_and_a_collision_is_left_to_the_operator():
    bare = W.with_node(pod_cidrs=())
    outside = audit(bare, ccm=hcloud_ccm("--cluster-cidr=192.168.0.0/16", env=ON), cluster_cidrs=())
    assert patch_of(outside) == ({}, {ROUTES: "false"}, None)
    colliding = audit(bare, ccm=hcloud_ccm("--cluster-cidr=10.0.0.0/12", env=ON), cluster_cidrs=())
    assert colliding.summary == {"ccm-cluster-cidr-overlap - error manual"}


def test_routes_go_on_and_off_when_told_to():
    off = audit(W, ccm=CRASHING, wanted={"env": {ROUTES: "false"}})
    assert patch_of(off) == ({}, {ROUTES: "false"}, None)
    on = audit(W, ccm=hcloud_ccm(), wanted={"env": {ROUTES: "true"}})
    assert patch_of(on) == ({"cluster-cidr": "10.244.0.0/16"}, {ROUTES: "true"}, None)


def test_neither_a_declared_network_nor_an_upgrade_turns_routes_on():
    network = audit(W, ccm=hcloud_ccm(CIDR, env={**ON, NETWORK: ...}), wanted={"env": {NETWORK: "cluster"}})
    assert patch_of(network) == ({}, {NETWORK: "cluster", ROUTES: "false"}, None)
    upgrade = audit(W, ccm=hcloud_ccm(version="v1.12.1", env=ON), wanted={"image": f"{IMAGE}:v1.35.0"})
    assert patch_of(upgrade) == ({}, {ROUTES: "false"}, f"{IMAGE}:v1.35.0")


@pytest.mark.parametrize(
    ("ccm", "options", "words"),
    [
        (CRASHING, {"cluster_cidrs": ()}, "nodeanchor_cluster_cidr"),
        (hcloud_ccm(version="v1.13.0", env=ON), {}, "nodeanchor_ccm_image"),
        (hcloud_ccm(version="v1.13.0", env=ON), {"wanted": {"image": f"{IMAGE}:v1.12.1"}}, "nodeanchor_ccm_image"),
        (hcloud_ccm(CIDR, env={**ON, "ROBOT_ENABLED": "true"}), {}, f"{ROUTES}=false"),
        (hcloud_ccm(env=ON, broken_references=("Secret hcloud",)), {}, "Create it"),
        (hcloud_ccm(env={NETWORK: "7"}), {}, f"{NETWORK}=4001"),
        (hcloud_ccm(), {"wanted": {"args": {"allow-untagged-cloud": None}}}, "no ClusterID"),
        (hcloud_ccm(env={"ROBOT_ENABLED": "yes"}), {}, "nodeanchor_ccm_env"),
        (hcloud_ccm(env={"HCLOUD_TOKEN": ...}, ready=0), {}, "token"),
        (hcloud_ccm(env=ON, desired=0, ready=0), {}, "scaled to zero"),
        (hcloud_ccm(command=("sh", "-c", "hccm --cloud-provider=hcloud"), args=()), {}, "shell script"),
    ],
)
def test_no_patch_is_offered_that_leaves_the_ccm_broken(ccm, options, words):
    findings = audit(W, ccm=ccm, **options).findings
    assert findings
    assert [(finding.repair, words in finding.advice) for finding in findings] == [("manual", True)] * len(findings)


@pytest.mark.parametrize(
    "doomed",
    [
        machine(12).initialized().with_node(provider_id="hcloud://900", ready=False),
        machine(12).waiting().with_server(name="other").with_node(ready=False),
        machine(12).waiting().off_cloud(),
        machine(12).initialized().with_node(ready=False).without_host(),
    ],
)
def test_no_patch_is_offered_while_a_working_ccm_would_delete_a_node(doomed):
    finding = audit(W, doomed, ccm=CRASHING).one("ccm-cluster-cidr-missing")
    assert (finding.repair, finding.fixes) == ("manual", ())
    assert "delete w12" in finding.advice


def test_a_node_at_risk_and_a_crashing_ccm_are_mended_only_together():
    at_risk = W.with_node(provider_id="hcloud://900")
    for given, lacking in (("patch_ccm", "reregister"), ("reregister", "patch_ccm")):
        assert {finding.repair for finding in audit(at_risk.allows(given), ccm=CRASHING).findings} == {lacking}
    assert all(finding.fixes for finding in audit(at_risk.allows("patch_ccm", "reregister"), ccm=CRASHING).findings)


HELM = {"app.kubernetes.io/managed-by": "Helm"}


@pytest.mark.parametrize(
    ("labels", "annotations", "words"),
    [
        (HELM, {"meta.helm.sh/release-name": "hccm"}, ["Helm", "release hccm", 'args.cluster-cidr: "10.244.0.0/16"']),
        (HELM | {"helm.toolkit.fluxcd.io/name": "a", "helm.toolkit.fluxcd.io/namespace": "b"}, {}, ["HelmRelease b/a"]),
        ({"kustomize.toolkit.fluxcd.io/name": "infra"}, {}, ["Kustomization infra", CIDR]),
        (HELM, {"argocd.argoproj.io/tracking-id": "app:apps/Deployment:x/y"}, ["Argo CD", "application app,"]),
        ({"app.kubernetes.io/managed-by": "kops"}, {}, ["spec.cloudControllerManager.clusterCIDR: 10.244.0.0/16"]),
        ({"kubeone.io/addon": "ccm-hetzner"}, {}, ["kubeone apply", "ccm-hetzner"]),
        ({}, {"objectset.rio.cattle.io/owner-gvk": "k3s.cattle.io/v1, Kind=Addon"}, ["server/manifests"]),
        ({"k8s-app": "hcloud-cloud-controller-manger"}, {}, ["Kubespray", "controller_extra_args"]),
    ],
)
def test_the_owner_and_its_lasting_setting_are_named(labels, annotations, words):
    [finding] = audit(W, ccm=hcloud_ccm(env=ON, labels=labels, annotations=annotations)).findings
    assert [word for word in words if word not in finding.advice] == []


def test_a_declared_secret_is_neither_shown_nor_compared():
    wanted = {"env": {"ROBOT_PASSWORD": "planted", "HCLOUD_TOKEN": "planted"}, "args": {"api-token": "planted"}}
    result = audit(W, ccm=hcloud_ccm(labels=HELM), wanted=wanted)
    assert len(result.findings) == 2
    assert "planted" not in str([vars(finding) | {"fixes": ()} for finding in result.findings]) + result.unchecked
    assert "HCLOUD_TOKEN" in result.unchecked
