"""Raw Kubernetes objects, shaped as the API server sends them."""

import base64
import json

TOKEN = "pLanted0" * 8
HCCM_IMAGE = "docker.io/hetznercloud/hcloud-cloud-controller-manager:v1.35.0"
CA_DER = b"not parsed, only hashed"
CA_PEM = f"-----BEGIN CERTIFICATE-----\n{base64.b64encode(CA_DER).decode()}\n-----END CERTIFICATE-----\n"


def node(name, ip, *, provider_id=None, labels=None, annotations=None, version="v1.34.1", ready="True"):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "annotations": annotations or {},
            "creationTimestamp": "2026-01-05T10:00:00Z",
            "labels": {"kubernetes.io/hostname": name, **(labels or {})},
            "name": name,
            "resourceVersion": "7",
            "uid": f"uid-{name}",
        },
        "spec": {"providerID": provider_id} if provider_id else {},
        "status": {
            "addresses": [{"address": ip, "type": "InternalIP"}, {"address": name, "type": "Hostname"}],
            "conditions": [{"status": "False", "type": "DiskPressure"}, {"status": ready, "type": "Ready"}],
            "images": [{"names": ["registry.example/pause:3.10"], "sizeBytes": 320368}],
            "nodeInfo": {"bootID": f"boot-{name}", "kubeletVersion": version, "systemUUID": f"uuid-{name}"},
        },
    }


def workload(kind, name, *containers, namespace="kube-system", status=None, volumes=(), **metadata):
    pod = {"containers": list(containers), "volumes": list(volumes)}
    return {
        "apiVersion": "v1" if kind == "Pod" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": pod if kind == "Pod" else {"template": {"spec": pod}},
        "status": status or {},
    }


def static_pod(name, node_name, container, ready="True"):
    pod = workload("Pod", f"{name}-{node_name}", container, annotations={"kubernetes.io/config.mirror": "1f"})
    pod["spec"]["nodeName"] = node_name
    pod["status"] = {"conditions": [{"type": "Ready", "status": ready}]}
    return pod


def container(image, *args, name="main", **fields):
    return {"name": name, "image": image, "args": list(args), **fields}


def hccm(*args, **fields):
    return workload("Deployment", "hccm", container(HCCM_IMAGE, "--cloud-provider=hcloud", *args, **fields))


def literal(name, value):
    return {"name": name, "value": value}


def from_secret(name, key, secret="hcloud", **more):
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, **more}}}


def from_config_map(name, key, config_map, **more):
    return {"name": name, "valueFrom": {"configMapKeyRef": {"name": config_map, "key": key, **more}}}


def config_map(name, data, namespace="kube-system"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data}


def secret(name, data, namespace="kube-system"):
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps({"stringData": data})}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace, "uid": f"uid-{name}", "annotations": applied},
        "data": {key: base64.b64encode(value.encode()).decode() for key, value in data.items()},
    }


def control_plane():
    """What every kubeadm cluster has, Nodes apart."""
    return [
        workload("Deployment", "coredns", container("registry.example/coredns:v1.12.1")),
        workload("DaemonSet", "kube-proxy", container("registry.example/kube-proxy:v1.34.1")),
        config_map("kube-root-ca.crt", {"ca.crt": CA_PEM}),
        config_map("kubeadm-config", {"ClusterConfiguration": "networking:\n  podSubnet: 10.244.0.0/16\n"}),
        {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": "kubernetes", "namespace": "default"},
            "endpoints": [{"addresses": ["10.0.0.2"]}],
        },
    ]


def hetzner_cluster():
    """Healthy, with a CCM that takes its token and network from a Secret."""
    env = [from_secret("HCLOUD_TOKEN", "token"), from_secret("HCLOUD_NETWORK", "network")]
    return [
        node("cp1", "10.0.0.2", provider_id="hcloud://1001", labels={"node-role.kubernetes.io/control-plane": ""}),
        node("w1", "10.0.0.11", provider_id="hcloud://1002"),
        hccm("--allow-untagged-cloud", "--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16", env=env),
        secret("hcloud", {"token": TOKEN, "network": "4001"}),
        *control_plane(),
    ]


def as_list(items):
    return {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}
