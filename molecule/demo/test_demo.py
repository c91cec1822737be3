"""After a change to what the audit observes, renew the recording with `python -m tests.demo record`."""

import json

import pytest

from tests.demo import story
from tests.lab import promises, workload

# These differ from one run of the lab to the next.
BY_CHANCE = {"boot_id", "ca_fingerprints", "created", "pod_cidrs", "uid"}


def facts(value, path=""):
    """A recording as a flat dictionary, without what is left to chance."""
    if isinstance(value, dict):
        chance = BY_CHANCE | ({"mac"} if value.get("kind") == "bridge" else set())
        chance |= {"ready"} if "image" in value else set()  # A crashing container is ready for a moment at each start.
        parts = [(name, part) for name, part in value.items() if name not in chance]
    elif isinstance(value, list):
        parts = list(enumerate(value))
    else:
        return {path: value}
    return {key: fact for name, part in parts for key, fact in facts(part, f"{path}/{name}").items()}


@pytest.fixture(scope="module")
def broken(lab):
    story.break_cluster(lab)
    return lab


def test_the_recording_is_what_the_lab_yields(broken, tmp_path):
    fresh, report = tmp_path / "fresh.json", tmp_path / "report.json"
    live = story.record(broken, fresh)
    assert live.status == 0
    assert facts(json.loads(fresh.read_text())) == facts(json.loads(story.RECORDING.read_text()))

    assert story.replay(tmp_path, f"--extra-vars=nodeanchor_report={report}") == 0
    assert json.loads(report.read_text()) == live.report


def test_one_repair_mends_all_four_faults(broken):
    cluster = broken.cluster
    edits = ["HCLOUD_NETWORK_ROUTES_ENABLED=false", "--node-ip=10.0.0.12", "--hostname-override=w3"]
    promises.repair(broken, diff_shows=edits, inventory=broken.hcloud_inventory(), vars=story.ALLOWED)
    for host in broken.hosts:
        assert cluster.addresses(host.name) == [host.machine.private_ip]
        assert cluster.node(host.name)["spec"]["providerID"] == host.machine.provider_id
        assert "serving" in cluster.kubectl("logs", workload.pods(cluster)[host.name]["metadata"]["name"])
