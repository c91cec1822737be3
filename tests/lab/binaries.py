"""Fetching the Kubernetes binaries."""

import hashlib
import shutil
import tempfile
import urllib.request
from pathlib import Path

from tests.lab.commands import LabError, run

VERSION = "1.34.3"
RELEASES = "https://dl.k8s.io/release"
NODE_PROGRAMS = ("kubeadm", "kubectl", "kubelet")
POD_PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler")
PROGRAMS = NODE_PROGRAMS + POD_PROGRAMS


def fetch(directory: Path, architecture: str, releases: str = RELEASES) -> None:
    """Fill the directory from conda-forge where micromamba is installed, else from the official release."""
    if shutil.which("micromamba"):
        _install_from_conda_forge(directory)
    else:
        for program in PROGRAMS:
            _download(f"{releases}/v{VERSION}/bin/linux/{architecture}/{program}", directory / program)


def _install_from_conda_forge(directory: Path) -> None:
    packages = [f"kubernetes-{part}={VERSION}" for part in ("client", "node", "server")]
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        prefix = Path(scratch, "environment")
        run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", *packages)
        for program in PROGRAMS:
            (prefix / "bin" / program).rename(directory / program)


def _download(url: str, target: Path) -> None:
    try:
        with urllib.request.urlopen(f"{url}.sha256", timeout=60) as answer:
            published = answer.read().decode().strip()
        with urllib.request.urlopen(url, timeout=60) as answer:
            program = answer.read()
    except OSError as error:
        raise LabError(f"Cannot download {url}: {error}") from error
    if hashlib.sha256(program).hexdigest() != published:
        raise LabError(f"{url} does not have its published SHA-256 checksum")
    target.write_bytes(program)
    target.chmod(0o755)
