"""Deploying the stand-in cloud controller manager, under the names and in the shape of Hetzner's."""

from collections.abc import Mapping, Sequence

from tests.lab import cloud, images
from tests.lab.cluster import UNINITIALIZED, Cluster, Object
from tests.lab.commands import wait_until

NAME = "hcloud-cloud-controller-manager"
METADATA = {"name": NAME, "namespace": "kube-system"}
CURRENT = "v1.35.0"
WORKING_FLAGS = (
    "--allow-untagged-cloud",
    "--cloud-provider=hcloud",
    "--leader-elect=false",
    "--configure-cloud-routes=false",
)


def deploy(
    cluster: Cluster,
    flags: Sequence[str] = WORKING_FLAGS,
    *,
    version: str = CURRENT,
    flags_in: str = "args",
    env: Mapping[str, str] | None = None,
) -> None:
    """Deploy it in place of any other. Flags go in "args" or "command"; STAND_IN_REFRESH_SECONDS may go in env."""
    remove(cluster)
    from_secret = [
        {"name": f"HCLOUD_{key.upper()}", "valueFrom": {"secretKeyRef": {"name": "hcloud", "key": key}}}
        for key in ("token", "network")
    ]
    container = {
        "name": NAME,
        "image": images.ccm_image(version),
        flags_in: [images.CCM_PROGRAM, *flags] if flags_in == "command" else list(flags),
        "env": [*from_secret, *({"name": name, "value": value} for name, value in (env or {}).items())],
    }
    tolerated = (UNINITIALIZED, "node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready")
    pod = {
        "serviceAccountName": NAME,
        "priorityClassName": "system-cluster-critical",
        "hostNetwork": True,
        "dnsPolicy": "Default",
        "tolerations": [{"key": key, "operator": "Exists"} for key in tolerated],
        "containers": [container],
    }
    labels = {"app": NAME}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.apply(*_access(), {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": METADATA, "spec": spec})


def _access() -> list[Object]:
    rbac = "rbac.authorization.k8s.io"
    return [
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {**METADATA, "name": "hcloud"},
            "stringData": {"token": cloud.TOKEN, "network": cloud.NETWORK_NAME},
        },
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": METADATA},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRole",
            "metadata": {"name": NAME},
            "rules": [{"apiGroups": [""], "resources": ["nodes", "nodes/status"], "verbs": ["*"]}],
        },
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": NAME},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": NAME},
            "subjects": [{"kind": "ServiceAccount", **METADATA}],
        },
    ]


def remove(cluster: Cluster) -> None:
    cluster.kubectl("delete", "deployment", NAME, "--namespace=kube-system", "--ignore-not-found")
    wait_until(lambda: not pods(cluster), "the stand-in CCM's pods are gone")


def deployment(cluster: Cluster) -> Object:
    return cluster.get("deployment", NAME, "--namespace=kube-system")


def container(cluster: Cluster) -> Object:
    found: Object = deployment(cluster)["spec"]["template"]["spec"]["containers"][0]
    return found


def pods(cluster: Cluster) -> list[Object]:
    return cluster.pods(f"--selector=app={NAME}")


def log(cluster: Cluster) -> str:
    """Read from the hosts' disks, since `kubectl logs` needs a Node with the right address."""
    files = cluster.lab.directory.glob(f"hosts/*/disk/upper/var/log/pods/kube-system_{NAME}-*/*/*.log")
    return "".join(file.read_text() for file in sorted(files))


def wait_until_initialized(cluster: Cluster, *nodes: str) -> None:
    """These Nodes, or all."""
    names = nodes or tuple(cluster.nodes())
    wait_until(
        lambda: all(UNINITIALIZED not in cluster.taints(name) for name in names),
        f"the stand-in CCM has initialized {', '.join(names)}",
    )
