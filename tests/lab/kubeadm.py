"""kubeadm's configuration for lab machines."""

import json
from collections.abc import Mapping
from typing import Any

from tests.lab import binaries, images
from tests.lab.machine import POD_NETWORK, Machine

API = "kubeadm.k8s.io/v1beta4"
TOKEN = "lab000.0000000000000000"
CERTIFICATE_KEY = "0" * 64
TIMEOUTS = dict.fromkeys(("controlPlaneComponentHealthCheck", "etcdAPICall", "kubernetesAPICall"), "8m")


def init_configuration(machine: Machine, endpoint: str | None, overrides: Mapping[str, Any]) -> str:
    # On a loaded machine, short leases and heartbeats would crash controllers and unseat etcd's leader.
    leases = {
        "leader-elect-lease-duration": "45s",
        "leader-elect-renew-deadline": "40s",
        "leader-elect-retry-period": "4s",
    }
    election = _arguments(leases if endpoint else {"leader-elect": "false"})
    etcd = _arguments({"unsafe-no-fsync": "true", "heartbeat-interval": "300", "election-timeout": "3000"})
    init = {
        "apiVersion": API,
        "kind": "InitConfiguration",
        "bootstrapTokens": [{"token": TOKEN}],
        "certificateKey": CERTIFICATE_KEY,
        "localAPIEndpoint": {"advertiseAddress": machine.advertised_ip},
        "nodeRegistration": _registration(machine),
        "skipPhases": ["addon/coredns"],
        "timeouts": TIMEOUTS,
    }
    cluster = {
        "apiVersion": API,
        "kind": "ClusterConfiguration",
        "kubernetesVersion": f"v{binaries.VERSION}",
        "imageRepository": images.REGISTRY,
        "controlPlaneEndpoint": endpoint or "",
        "networking": {"podSubnet": POD_NETWORK},
        "etcd": {"local": {"imageTag": images.ETCD_TAG, "extraArgs": etcd}},
        "controllerManager": {"extraArgs": election},
        "scheduler": {"extraArgs": election},
        **overrides,
    }
    kubelet = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        # The disk and the swap that a node sees are the host's.
        "failSwapOn": False,
        "imageGCHighThresholdPercent": 100,
        "evictionHard": dict.fromkeys(("nodefs.available", "nodefs.inodesFree", "imagefs.available"), "0%"),
    }
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        # Its pod is privileged, and would otherwise tune the host's kernel.
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }
    return "".join(f"---\n{json.dumps(document)}\n" for document in (init, cluster, kubelet, proxy))


def join_configuration(machine: Machine, server: str) -> str:
    join = {
        "apiVersion": API,
        "kind": "JoinConfiguration",
        "discovery": {
            "bootstrapToken": {"apiServerEndpoint": server, "token": TOKEN, "unsafeSkipCAVerification": True}
        },
        "nodeRegistration": _registration(machine),
        "timeouts": TIMEOUTS,
    }
    if machine.role == "control-plane":
        local = {"advertiseAddress": machine.advertised_ip}
        join["controlPlane"] = {"localAPIEndpoint": local, "certificateKey": CERTIFICATE_KEY}
    return f"---\n{json.dumps(join)}\n"


def _registration(machine: Machine) -> dict[str, Any]:
    return {
        "name": machine.node_name or "",
        "imagePullPolicy": "Never",
        "kubeletExtraArgs": _arguments(machine.kubeadm_kubelet_args),
    }


def _arguments(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
