"""A kubeadm control plane in a directory. kubeadm, systemd and etcd are stand-ins here; the lab has the real ones."""

import base64
import contextlib
import datetime
import hashlib
import io
import ipaddress
import json
import struct
import subprocess
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.https import NoAnswerError
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System

OLD, NEW = "10.0.0.5", "10.0.0.4"
PKI = "/etc/kubernetes/pki"
API_MANIFEST, ETCD_MANIFEST = (f"/etc/kubernetes/manifests/{name}.yaml" for name in ("kube-apiserver", "etcd"))
DATABASE = "/var/lib/etcd/member/snap/db"
LOCAL = "https://127.0.0.1:2379"
SECRET = "c2VjcmV0LWtleQ"
PAGE_SIZE = 4096

API_SERVER = f"""apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: {OLD}:6443
spec:
  containers:
  - command:
    - kube-apiserver
    - --advertise-address={OLD}
    # - --advertise-address=10.9.9.9
    - --client-ca-file={PKI}/ca.crt
    - --etcd-servers={LOCAL}
    - --kubelet-client-certificate={PKI}/apiserver-kubelet-client.crt
    - --kubelet-client-key={PKI}/apiserver-kubelet-client.key
    - --service-account-issuer=https://{OLD}:6443
    - --service-cluster-ip-range=10.96.0.0/12
    - --tls-cert-file={PKI}/apiserver.crt
    - --tls-private-key-file={PKI}/apiserver.key
    - --external-hostname=10.0.0.50
    livenessProbe:
      httpGet:
        host: {OLD}
"""
ETCD = f"""apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubeadm.kubernetes.io/etcd.advertise-client-urls: https://{OLD}:2379
spec:
  containers:
  - command:
    - etcd
    - --advertise-client-urls=https://{OLD}:2379
    - --cert-file={PKI}/etcd/server.crt
    - --data-dir=/var/lib/etcd
    - --initial-advertise-peer-urls=https://{OLD}:2380
    - --initial-cluster=cp1=https://{OLD}:2380
    - --key-file={PKI}/etcd/server.key
    - --listen-client-urls={LOCAL},https://{OLD}:2379
    - --listen-peer-urls=https://{OLD}:2380
    - --name=cp1
    - --peer-cert-file={PKI}/etcd/peer.crt
    - --peer-key-file={PKI}/etcd/peer.key
    - --peer-trusted-ca-file={PKI}/etcd/ca.crt
    - --trusted-ca-file={PKI}/etcd/ca.crt
"""


def kubeconfig(address):
    cluster = f"clusters:\n- cluster:\n    server: https://{address}:6443\n  name: {address}\n"
    return f"{cluster}users:\n- user:\n    client-key-data: {SECRET}\n"


def pair(common_name, names, hours=8760):
    def general_name(name):
        with contextlib.suppress(ValueError):
            return x509.IPAddress(ipaddress.ip_address(name))
        return x509.DNSName(name)

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + datetime.timedelta(hours=hours))
    builder = builder.add_extension(x509.SubjectAlternativeName(map(general_name, names)), critical=False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return (
        builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain).decode(),
    )


def leaf_page(number, entries):
    elements, data = b"", b""
    for index, (key, value) in enumerate(entries):
        elements += struct.pack("=IIII", 0, 16 * (len(entries) - index) + len(data), len(key), len(value))
        data += key + value
    return struct.pack("=QHHI", number, 2, len(entries), 0) + elements + data


def database(*pages):
    """The newer meta page names page 2 as the root. The older one names a page that is gone."""
    metas = [
        struct.pack("=QHHIIIIIQQQQQ", number, 4, 0, 0, 0xED0CDAED, 2, PAGE_SIZE, 0, root, 0, 0, 0, 7 + number)
        for number, root in enumerate((99, 2))
    ]
    return b"".join(page.ljust(PAGE_SIZE, b"\0") for page in (*metas, *pages))


def member(number, address):
    urls = {"peerURLs": [f"https://{address}:2380"], "clientURLs": [f"https://{address}:2379"]}
    return {"id": 2**63 + number, "name": f"cp{number}", **urls}


class Plane(System):
    """It also stands in for the HTTPS client, and so for etcd and the API server."""

    def __init__(self, root, others=()):
        super().__init__(str(root))
        self.held, self.events, self.kubeadm_configs = {NEW}, [], []
        self.kubeadm, self.snapshot_is_whole = "v1.34.3", True
        self.members = [member(1, OLD), *(member(number, ip) for number, ip in enumerate(others, 2))]
        self.answering = {each["clientURLs"][0]: each for each in self.members[1:]}
        self.store_members()
        self.put(API_MANIFEST, API_SERVER)
        self.put(ETCD_MANIFEST, ETCD)
        self.put("/var/lib/kubelet/kubeadm-flags.env", f'KUBELET_KUBEADM_ARGS="--node-ip={OLD}"\n')
        self.put("/etc/kubernetes/admin.conf", kubeconfig("10.0.0.1"))
        self.put("/etc/kubernetes/scheduler.conf", kubeconfig(OLD))
        for name in ("ca.crt", "ca.key", "etcd/ca.crt", "etcd/ca.key"):
            self.put(f"{PKI}/{name}", name)
        api_names = ("cp1", "kubernetes", "kubernetes.default.svc.corp.test", "10.96.0.1", OLD, "10.0.0.50")
        self.put_pair("apiserver", *pair("kube-apiserver", api_names, hours=80000))
        for name in ("etcd/server", "etcd/peer"):
            self.put_pair(name, *pair("cp1", ("cp1", "localhost", OLD, "127.0.0.1", "::1"), hours=10))

    def put(self, path, text):
        self.path(path).parent.mkdir(parents=True, exist_ok=True)
        self.path(path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def put_pair(self, name, certificate, key):
        self.put(f"{PKI}/{name}.crt", certificate)
        self.put(f"{PKI}/{name}.key", key)

    def store_members(self):
        """As etcd 3.5 stores a member that joined: as a learner, without its name and client URLs."""
        stored = ({"id": each["id"], "peerURLs": each["peerURLs"], "isLearner": True} for each in self.members)
        inline = leaf_page(0, [(b"%x" % each["id"], json.dumps(each).encode()) for each in stored])
        self.put(DATABASE, database(leaf_page(2, [(b"key", bytes(32)), (b"members", bytes(16) + inline)])))

    def files(self):
        found = (path for path in self.root.rglob("*") if path.is_file() and "var/lib/nodeanchor" not in str(path))
        return {f"/{path.relative_to(self.root)}": path.read_bytes() for path in found}

    def stop(self):
        self.events.append("stop")
        self.answering.pop(LOCAL, None)

    def start(self):
        address = NEW if NEW in self.read(ETCD_MANIFEST) else OLD
        self.members[0]["clientURLs"] = [f"https://{address}:2379"]
        self.answering[LOCAL] = self.members[0]

    def attempt(self, *argv, timeout=60, stdin=""):
        assert argv[0] == "kubeadm"
        if self.kubeadm is None:
            return subprocess.CompletedProcess(argv, 127, "", "kubeadm is not installed")
        if argv[1] == "init":
            init, cluster = yaml.safe_load_all(Path(argv[-1].removeprefix("--config=")).read_text())
            self.kubeadm_configs.append(cluster)
            name = argv[4].replace("-", "/")
            common_name = "kube-apiserver" if name == "apiserver" else init["nodeRegistration"]["name"]
            for suffix, text in zip(("crt", "key"), pair(common_name, cluster["apiServer"]["certSANs"]), strict=True):
                Path(cluster["certificatesDir"], f"{name}.{suffix}").write_text(text)
        return subprocess.CompletedProcess(argv, 0, self.kubeadm, "")

    def fetch(self, server, path, body=None):
        if path == "/readyz":
            return b"ok"
        if server not in self.answering:
            raise NoAnswerError(f"{server} does not answer")
        if path.endswith("/update"):
            self.events.append("update")
            next(each for each in self.members if str(each["id"]) == body["ID"])["peerURLs"] = body["peerURLs"]
        members = [{**each, "id": None, "ID": str(each["id"])} for each in self.members]
        return json.dumps({"header": {"member_id": str(self.answering[server]["id"])}, "members": members})

    def open(self, server, path, body=None):
        blobs = [b"data of ", server.encode()]
        blobs += [hashlib.sha256(b"".join(blobs)).digest()] * self.snapshot_is_whole
        lines = (json.dumps({"result": {"blob": base64.b64encode(blob).decode()}}) for blob in blobs)
        return io.BytesIO("\n".join(lines).encode())
