"""The real audit playbook on saved objects and recordings. A run costs seconds, so each shows several things."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from tests.lab.playbook import ANSIBLE_PLAYBOOK, ansible_environment
from tests.unit.cluster_view.objects import TOKEN, as_list, hetzner_cluster, node

TEMPLATE = "{{ 6 * 7 }}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Where the user is, with a saved cluster in which w2 has w1's address."""
    home = tmp_path_factory.mktemp("audit")
    objects = [*hetzner_cluster(), node("w2", "10.0.0.11", provider_id="hcloud://1003")]
    (home / "cluster.yaml").write_text(yaml.safe_dump(as_list(objects)), encoding="utf-8-sig", newline="\r\n")
    return home


def audit(home, *flags, env=None, **variables):
    extra = json.dumps({f"nodeanchor_{name}": value for name, value in variables.items()})
    return subprocess.run(
        [ANSIBLE_PLAYBOOK, "nodeanchor.identity.audit", f"--extra-vars={extra}", *flags],
        cwd=home,
        env={**ansible_environment(home), "PWD": str(home), "KUBECONFIG": str(home / "absent"), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def first(home):
    reports = "out/audit.json, out/audit.md, out/audit.xml"
    return audit(home, "-vvv", object_files="cluster.yaml", report=reports, record="out/recording.json")


def test_an_error_fails_the_run_after_every_report_is_written(home, first):
    report = read_json(home / "out/audit.json")

    assert first.returncode == 2
    assert "ERROR  address-duplicate on w1" in first.stdout
    assert "The audit found 2 errors: address-duplicate." in first.stdout
    assert (report["status"], [row["node"] for row in report["nodes"]]) == ("findings", ["cp1", "w1", "w2"])
    assert [(each["code"], each["node"], each["host"]) for each in report["findings"]] == [
        ("address-duplicate", "w1", None),
        ("address-duplicate", "w2", None),
    ]
    assert "### Error: address-duplicate on w2" in (home / "out/audit.md").read_text()
    assert ElementTree.parse(home / "out/audit.xml").getroot().get("failures") == "2"


def test_the_saved_token_is_in_no_output(home, first):
    encoded = next(raw for raw in hetzner_cluster() if raw["kind"] == "Secret")["data"]["token"]
    outputs = [first.stdout, first.stderr, *(path.read_text() for path in (home / "out").iterdir())]

    assert len(outputs) == 6
    assert not [text for text in outputs if TOKEN in text or encoded in text]


def test_a_replay_gives_the_same_report_and_keeps_the_json_callbacks_output_json(home, first):
    callback = {
        "ANSIBLE_STDOUT_CALLBACK": "ansible.posix.json",
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(home / "collections"), os.environ["NODEANCHOR_PEERS"]]),
    }

    replayed = audit(
        home, "--check", replay="out/recording.json", report="replayed.json", fail_on="never", env=callback
    )

    assert replayed.returncode == 0
    assert read_json(home / "replayed.json") == read_json(home / "out/audit.json")
    results = [task["hosts"]["localhost"] for task in json.loads(replayed.stdout)["plays"][0]["tasks"]]
    assert [result["report"] for result in results if "report" in result] == [read_json(home / "replayed.json")]


def test_ignored_findings_are_counted_and_fail_nothing(home):
    result = audit(home, object_files=["cluster.yaml"], ignore=["code == 'address-duplicate'"], report="ignored.json")

    report = read_json(home / "ignored.json")
    assert (result.returncode, report["findings"], report["ignored"]) == (0, [], 2)
    assert "address-duplicate" not in result.stdout


def test_text_from_the_cluster_is_not_run_as_a_template(home):
    (home / "odd.json").write_text(json.dumps([node(TEMPLATE, "10.0.0.1"), node("w1", "10.0.0.1")]))

    result = audit(home, "-v", object_files="odd.json", report="odd-report.json")

    assert (
        f"address-duplicate on {TEMPLATE}" in result.stdout or f"address-duplicate on w1, {TEMPLATE}" in result.stdout
    )
    assert '"node": "42"' not in result.stdout
    assert {row["node"] for row in read_json(home / "odd-report.json")["nodes"]} == {TEMPLATE, "w1"}


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"object_files": "table.txt"}, "table.txt holds a kubectl table"),
        ({"object_files": "cluster.yaml", "report": "audit.html"}, "must end in .json, .md or .xml"),
    ],
)
def test_bad_input_is_a_sentence_and_fails_whatever_the_threshold(home, variables, cause):
    (home / "table.txt").write_text("NAME   STATUS\nw1     Ready\n")

    result = audit(home, fail_on="never", record="unwritten.json", **variables)

    assert result.returncode == 2
    assert cause in result.stdout
    assert "Traceback" not in result.stdout + result.stderr
    assert not (home / "unwritten.json").exists()
