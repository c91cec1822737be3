import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.observe import observe_cluster
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.readers.ccms import is_ccm
from tests.unit.cluster_view.objects import (
    HCCM_IMAGE,
    TOKEN,
    config_map,
    container,
    control_plane,
    from_config_map,
    from_secret,
    hccm,
    literal,
    secret,
    static_pod,
    workload,
)
from tests.unit.cluster_view.stand_in import KubeStandIn

PASSWORD = "correct horse"


def observe(*objects, failing=None, variables=()):
    return observe_cluster(KubeStandIn([*objects, *control_plane()], failing), variables)


def only_ccm(*objects, **options):
    (ccm,) = observe(*objects, **options).ccms
    return ccm


@pytest.mark.parametrize(
    "candidate",
    [
        container(HCCM_IMAGE),
        container("mirror.example:5000/a@sha256:00", "--cloud-provider", "hcloud"),
        container("mirror.example/a", command=["/bin/hcloud-cloud-controller-manager"]),
        container("mirror.example/a", command=["sh", "-c", "exec /ccm --cloud-provider=hcloud"]),
        container("mirror.example/a", "--allow-untagged-cloud"),
        container("r.example/digitalocean-cloud-controller-manager:v0.1.60", "--leader-elect=false"),
        container("r.example/cloud-provider-vsphere:v1.33.0", "--cloud-provider=vsphere"),
        container("r.example/manager", "--cloud-provider=equinixmetal", "--use-service-account-credentials"),
    ],
)
def test_a_ccm_is_known_by_what_it_runs(candidate):
    assert is_ccm(candidate)


@pytest.mark.parametrize(
    "candidate",
    [
        container("r.example/kubelb-ccm:v1.1.0", "--cluster-name=a", name="cloud-controller-manager"),
        container("r.example/kube-vip-cloud-provider:v0.0.12", command=["/kube-vip-cloud-provider"]),
        container("r.example/cluster-autoscaler:v1.34.0", "--cloud-provider=hetzner"),
        container("r.example/kube-controller-manager:v1", "--cloud-provider=external", "--allow-untagged-cloud"),
        container("r.example/kube-controller-manager:v1", "--cloud-provider=aws", "--configure-cloud-routes"),
        container("r.example/cluster-cloud-controller-manager-operator:4"),
        container("r.example/hcloud-csi-driver:v2.18.0", env=[literal("HCLOUD_TOKEN", TOKEN)]),
    ],
)
def test_look_alikes_are_no_ccm(candidate):
    assert not is_ccm(candidate)


def test_any_kind_name_and_namespace_with_its_owner_and_health():
    ccm = only_ccm(
        workload(
            "DaemonSet",
            "cloud",
            container("r.example/sidecar"),
            container(HCCM_IMAGE, "--v=2", name="manager", command=["/ccm", "--cloud-provider=hcloud"]),
            namespace="infra",
            labels={"app.kubernetes.io/managed-by": "Helm", "team": "a"},
            annotations={"meta.helm.sh/release-name": "hccm", "deprecated.daemonset.template.generation": "2"},
            status={"desiredNumberScheduled": 3, "numberReady": 1},
        )
    )

    assert (ccm.kind, ccm.namespace, ccm.name, ccm.container) == ("DaemonSet", "infra", "cloud", "manager")
    assert (ccm.command, ccm.args) == (("/ccm", "--cloud-provider=hcloud"), ("--v=2",))
    assert (ccm.labels, ccm.annotations) == (
        {"app.kubernetes.io/managed-by": "Helm"},
        {"meta.helm.sh/release-name": "hccm"},
    )
    assert (ccm.desired, ccm.ready) == (3, 1)


@pytest.mark.parametrize(
    ("replicas", "status", "counts"),
    [(2, {"replicas": 2}, (2, 0)), (2, {"readyReplicas": 2}, (2, 2)), (0, {"observedGeneration": 2}, (0, 0))],
)
def test_a_deployments_health(replicas, status, counts):
    deployment = hccm() | {"status": status}
    deployment["spec"]["replicas"] = replicas

    ccm = only_ccm(deployment)

    assert (ccm.desired, ccm.ready) == counts


def test_static_pods_are_one_ccm_and_a_workloads_own_pods_are_none():
    manager = container("r.example/rke2-cloud-provider:v1", "--cloud-provider=rke2")

    ccm = only_ccm(
        static_pod("cloud-controller-manager", "s1", manager),
        static_pod("cloud-controller-manager", "s2", manager, ready="False"),
        workload("Pod", "hccm-5d9f-x", container(HCCM_IMAGE), ownerReferences=[{"kind": "ReplicaSet"}]),
    )

    assert (ccm.kind, ccm.name, ccm.desired, ccm.ready) == ("Pod", "cloud-controller-manager", 2, 1)


def test_the_environment_is_built_in_the_kubelets_order():
    ccm = only_ccm(
        hccm(
            *("--cluster-cidr=$(PODS)", "--a=$(UNSET)", "--b=$$(PODS)"),
            envFrom=[{"configMapRef": {"name": "first"}}, {"secretRef": {"name": "second"}, "prefix": "HCLOUD_"}],
            env=[literal("ROBOT_ENABLED", "true"), from_config_map("PODS", "cidr", "first")],
        ),
        config_map("first", {"HCLOUD_NETWORK": "old", "ROBOT_ENABLED": "false", "cidr": "10.244.0.0/16"}),
        secret("second", {"NETWORK": "prod\n", "TOKEN": TOKEN, "DEBUG": "yes"}),
    )

    assert ccm.args[1:] == ("--cluster-cidr=10.244.0.0/16", "--a=$(UNSET)", "--b=$(PODS)")
    assert ccm.env == {
        "HCLOUD_NETWORK": "prod",
        "ROBOT_ENABLED": "true",
        "PODS": "10.244.0.0/16",
        "cidr": None,
        "HCLOUD_TOKEN": None,
        "HCLOUD_DEBUG": None,
    }


def test_a_variable_that_the_operator_declares_is_read_too():
    deployment = hccm(env=[literal("GOMAXPROCS", "2")])

    assert only_ccm(deployment).env == {"GOMAXPROCS": None}
    assert only_ccm(deployment, variables=["GOMAXPROCS"]).env == {"GOMAXPROCS": "2"}


def test_a_missing_optional_reference_is_unset_and_a_required_one_is_broken():
    env = [
        from_secret("ROBOT_USER", "robot-user", optional=True),
        from_secret("HCLOUD_NETWORK", "network"),
        from_secret("HCLOUD_TOKEN", "token", secret="gone"),
    ]

    ccm = only_ccm(hccm(env=env), secret("hcloud", {"token": TOKEN}))

    assert ccm.env == {"HCLOUD_NETWORK": None, "HCLOUD_TOKEN": None}
    assert ccm.broken_references == ("key network of Secret kube-system/hcloud", "Secret kube-system/gone")


def test_a_denied_secret_is_unknown_and_not_broken():
    view = observe(hccm(envFrom=[{"secretRef": {"name": "hcloud"}}]), failing={"/secrets/hcloud": 403})

    assert (view.ccms[0].env_complete, view.ccms[0].broken_references) == (False, ())
    assert "may not get Secret kube-system/hcloud" in view.unchecked[0]


def test_a_denied_secret_that_holds_only_the_token_hides_nothing():
    assert observe(hccm(env=[from_secret("HCLOUD_TOKEN", "token")]), failing={"/secrets/hcloud": 403}).unchecked == ()


def test_another_vendors_secrets_are_never_requested():
    other = container("r.example/openstack-cloud-controller-manager", env=[from_secret("OS_PASSWORD", "p", "os")])
    kube = KubeStandIn([workload("DaemonSet", "occm", other), *control_plane()])

    assert observe_cluster(kube).unchecked == ()
    assert not [path for path, _ in kube.requests if "secrets" in path]


@pytest.mark.parametrize(
    "deployment",
    [
        hccm(
            env=[literal("HCLOUD_TOKEN", TOKEN), literal("ROBOT_PASSWORD", PASSWORD), literal("ROBOT_USER", PASSWORD)]
        ),
        hccm(env=[from_secret("HCLOUD_NETWORK", "token")]),
        hccm(env=[from_secret("HCLOUD_LOAD_BALANCERS_NAME", "other")]),
        hccm(env=[literal("HCLOUD_ENDPOINT", "https://me:horse@proxy.example/v1")]),
        hccm(env=[literal("HCLOUD_ENDPOINT", "https://proxy.example/v1?api_key=horse")]),
        hccm(envFrom=[{"secretRef": {"name": "hcloud"}}]),
        hccm(
            "--x=$(HCLOUD_TOKEN)", "--y=$(OTHER)", env=[literal("HCLOUD_TOKEN", TOKEN), from_secret("OTHER", "other")]
        ),
        hccm(f"--api-token={PASSWORD}", "--password", PASSWORD, f"--unheard-of={TOKEN}"),
        hccm(command=["sh", "-c", f"ROBOT_PASSWORD='{PASSWORD}' exec /ccm"]),
        hccm(command=["sh", "-c", f"exec /ccm --secret '{PASSWORD}'"]),
    ],
)
def test_no_secret_is_kept_wherever_it_was_put(deployment):
    deployment["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": TOKEN}

    view = observe(deployment, secret("hcloud", {"token": TOKEN, "other": PASSWORD}), variables=["ROBOT_PASSWORD"])

    assert len(view.ccms) == 1
    assert TOKEN not in repr(view)
    assert "horse" not in repr(view)


def test_harmless_flags_are_kept_as_they_are():
    args = ("--use-service-account-credentials", "--authentication-skip-lookup=true", "--feature-gates=A=true,B=false")

    assert only_ccm(hccm(*args)).args[1:] == args


def test_a_secret_in_a_shell_script_does_not_hide_the_flags_after_it():
    script = 'export HCLOUD_TOKEN="$(cat /run/token)"; ROBOT_PASSWORD=horse exec /ccm --cluster-cidr=10.244.0.0/16'

    assert only_ccm(hccm(command=["sh", "-c", script])).command[2] == (
        "export HCLOUD_TOKEN=<redacted>; ROBOT_PASSWORD=<redacted> exec /ccm --cluster-cidr=10.244.0.0/16"
    )
