import functools
import hashlib
import http.server
import os
import threading

import pytest

from tests.lab import binaries
from tests.lab.commands import LabError


@pytest.fixture
def release(tmp_path):
    directory = tmp_path / f"site/v{binaries.VERSION}/bin/linux/arm64"
    directory.mkdir(parents=True)
    for program in binaries.PROGRAMS:
        (directory / program).write_text(f"I am {program}")
        (directory / f"{program}.sha256").write_text(hashlib.sha256(f"I am {program}".encode()).hexdigest() + "\n")
    return directory


@pytest.fixture
def fetch(tmp_path, release, monkeypatch):
    """Fetches into tmp_path from a loopback copy of the release site, on a machine without micromamba."""
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield lambda: binaries.fetch(tmp_path, "arm64", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_every_program_is_downloaded_and_executable(fetch, tmp_path):
    fetch()
    for program in binaries.PROGRAMS:
        assert (tmp_path / program).read_text() == f"I am {program}"
        assert os.access(tmp_path / program, os.X_OK)


def test_a_program_with_another_checksum_is_not_kept(fetch, release, tmp_path):
    (release / "kubelet").write_text("I am someone else")
    with pytest.raises(LabError, match="kubelet does not have its published SHA-256"):
        fetch()
    assert not (tmp_path / "kubelet").exists()


def test_a_program_without_a_checksum_is_not_kept(fetch, release, tmp_path):
    (release / "kubelet.sha256").unlink()
    with pytest.raises(LabError, match=r"Cannot download .*kubelet.*404"):
        fetch()
    assert not (tmp_path / "kubelet").exists()
