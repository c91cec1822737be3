"""Container images, made without a registry.

containerd mounts the node's /usr into every container (see `container_spec` in build.py). So an image holds little but
links, it imports at once, and all nodes share one copy of each program in memory.
"""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path

from tests.lab import binaries
from tests.lab.machine import HETZNER_API
from tests.lab.paths import SOURCES

REGISTRY = "lab.invalid"
PAUSE = f"{REGISTRY}/pause:3.10.1"
TOOLS = f"{REGISTRY}/tools:1"
ETCD_TAG = "3.5.16-0"
CCM_SOURCE = SOURCES / "ccm_stand_in.py"
CCM_PROGRAM = "/bin/hcloud-cloud-controller-manager"
CCM_VERSIONS = ("v1.13.0", "v1.19.0", "v1.20.0", "v1.30.1", "v1.31.0", "v1.35.0")

# A member is a file's bytes, or a symbolic link's target.
Members = Mapping[str, bytes | str]


def ccm_image(version: str) -> str:
    return f"{REGISTRY}/hetznercloud/hcloud-cloud-controller-manager:{version}"


def archive(rootfs: Path, architecture: str) -> bytes:
    """Every image, in the format of `docker save`."""
    blobs: dict[str, bytes] = {}
    manifest = []

    def store(blob: bytes) -> str:
        digest = hashlib.sha256(blob).hexdigest()
        blobs[digest] = blob
        return digest

    def add(tags: list[str], members: Members, entrypoint: list[str], *environment: str) -> None:
        layer = store(_tar(members))
        config = {
            "architecture": architecture,
            "os": "linux",
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", *environment], "Entrypoint": entrypoint},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}"]},
        }
        manifest.append({"Config": store(json.dumps(config).encode()), "RepoTags": tags, "Layers": [layer]})

    libraries = {"lib": "usr/lib", "lib64": "usr/lib64"}
    iptables = {
        f"etc/alternatives/{family}{verb}": "/usr/sbin/xtables-nft-multi"
        for family in ("iptables", "ip6tables")
        for verb in ("", "-save", "-restore")
    }
    kubernetes = [f"{REGISTRY}/{program}:v{binaries.VERSION}" for program in binaries.POD_PROGRAMS]
    add([TOOLS, f"{REGISTRY}/etcd:{ETCD_TAG}", *kubernetes], {**libraries, **iptables, "bin": "usr/bin"}, [])
    add([PAUSE], {"pause": (rootfs / "usr/bin/catatonit").read_bytes()}, ["/pause", "-P"])
    ccm: Members = {**libraries, CCM_PROGRAM.lstrip("/"): b"#!/usr/bin/python3 -u\n" + CCM_SOURCE.read_bytes()}
    for version in CCM_VERSIONS:
        add([ccm_image(version)], ccm, [CCM_PROGRAM], f"STAND_IN_VERSION={version}", f"HCLOUD_ENDPOINT={HETZNER_API}")
    return _tar({**blobs, "manifest.json": json.dumps(manifest).encode()})


def _tar(members: Members) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
