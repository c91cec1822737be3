"""The collection as users get it: built, installed into an empty folder, and run from a venv of its own."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import ansible_runner
import pytest

pytestmark = pytest.mark.xdist_group("install")

CHECKOUT = Path(__file__).resolve().parents[3]
NODE = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {"name": "w1"},
    "status": {
        "addresses": [{"type": "Hostname", "address": "w1"}],
        "conditions": [{"type": "Ready", "status": "True"}],
    },
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("user")


@pytest.fixture(scope="module")
def run(home):
    """Runs a command in a fresh venv that has only ansible-core."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    install = [
        "--python",
        home / "venv/bin/python",
        "install",
        "-q",
        "--no-compile",
        f"ansible-core=={version('ansible-core')}",
    ]
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, env=clean)
    environment = {
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "PATH": f"{home}/venv/bin:{os.defpath}",
        "ANSIBLE_GALAXY_SERVER": "http://127.0.0.1:9",
        "HCLOUD_ENDPOINT": "http://127.0.0.1:9/v1",
    }

    def run(*command, status=0, **extra):
        done = subprocess.run(
            command, cwd=home, env=environment | extra, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    (home / "node.json").write_text(json.dumps(NODE))
    return run


@pytest.fixture(scope="module")
def source(home):
    """A git repository of the working tree, with the litter that running Python leaves."""
    copy = shutil.copytree(CHECKOUT, home / "source", ignore=shutil.ignore_patterns(".git"), symlinks=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    for litter in ("plugins/modules/__pycache__/a.pyc", ".mypy_cache/a"):
        (copy / litter).parent.mkdir(exist_ok=True)
        (copy / litter).touch()
    return copy


@pytest.fixture(scope="module")
def tarball(home, run, source):
    run("ansible-galaxy", "collection", "build", source, "--output-path", home)
    return next(home.glob("nodeanchor-identity-*.tar.gz"))


@pytest.fixture(scope="module")
def installed(home, run, tarball):
    run("ansible-galaxy", "collection", "install", "--offline", tarball)
    return home / ".ansible/collections"


def test_the_tarball_holds_no_tests_or_caches(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert {"requirements.txt", "bindep.txt", "meta/execution-environment.yml", "meta/runtime.yml"} <= set(names)
    assert [name for name in names if name.startswith((".", "tests", "molecule")) or "__pycache__" in name] == []


@pytest.mark.parametrize("origin", ["tarball", "git"])
def test_the_three_playbooks_run_by_their_full_names(home, run, source, installed, origin):
    where = {}
    if origin == "git":
        where["ANSIBLE_COLLECTIONS_PATH"] = str(home / "from-git")
        run("ansible-galaxy", "collection", "install", f"git+file://{source}", **where)
    audit = run(
        "ansible-playbook", "nodeanchor.identity.audit", "-enodeanchor_object_files=node.json", status=2, **where
    )
    assert "address-missing" in audit
    # These two change hosts, so here they get none. The scenarios run them on the lab.
    for playbook in ("repair", "prepare"):
        assert "inventory with -i" in run("ansible-playbook", f"nodeanchor.identity.{playbook}", status=2, **where)


@pytest.mark.parametrize(
    ("package", "variables"),
    [
        ("kubernetes", {"nodeanchor_inspect_hosts": False}),
        ("jmespath", {"nodeanchor_object_files": "node.json", "nodeanchor_ignore": ["code == 'x'"]}),
    ],
)
def test_a_missing_package_is_named_with_its_command(run, installed, package, variables):
    output = run("ansible-playbook", "nodeanchor.identity.audit", "-e", json.dumps(variables), status=2)
    assert f"pip install {package}" in output


def test_an_audit_runs_through_ansible_runner(home, installed, tmp_path):
    (tmp_path / "project").mkdir()
    playbook = [{"ansible.builtin.import_playbook": "nodeanchor.identity.audit"}]
    (tmp_path / "project/audit.yml").write_text(json.dumps(playbook))
    job = ansible_runner.run(
        private_data_dir=str(tmp_path),
        playbook="audit.yml",
        extravars={"nodeanchor_object_files": str(home / "node.json"), "nodeanchor_fail_on": "never"},
        envvars={
            "ANSIBLE_COLLECTIONS_PATH": str(installed),
            "PYTHONPATH": "",
            "PATH": str(Path(sys.executable).parent) + os.pathsep + os.defpath,
        },
        quiet=True,
    )
    assert job.status == "successful"
    [report] = [
        result["report"] for event in job.events if "report" in (result := event.get("event_data", {}).get("res", {}))
    ]
    assert [finding["code"] for finding in report["findings"]] == ["address-missing"]
