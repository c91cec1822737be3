import json
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cloud import Attachment, Server
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import (
    Ccm,
    ClusterView,
    Node,
    NodeAddress,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import (
    Address,
    Hostname,
    HostNetwork,
    HostView,
    Identity,
    Kubelet,
    Link,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.decode import decode
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import Action, Outcome
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.observations import (
    Declared,
    Observations,
    ObservedHost,
    WantedCcm,
)
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.recording import (
    read_recording,
    write_recording,
)
from tests.unit.cluster_view.objects import HCCM_IMAGE, TOKEN

# Users keep their recordings, so this file is never regenerated.
FORMAT_1 = Path(__file__).parent / "samples" / "recording-format-1.json"

OBSERVED = Observations(
    hosts=(
        ObservedHost(
            "w1",
            Declared(network_cidrs=("10.0.0.0/16",)),
            Server(1002, "w1", "203.0.113.11", attachments=(Attachment(4001, "prod", "10.0.0.11"),)),
            HostView(
                network=HostNetwork(links=(Link("ens10", "86:00:00:00:00:02", addresses=(Address("10.0.0.11", 32),)),)),
                hostname=Hostname("w1", "w1"),
                kubelet=Kubelet(
                    "kubeadm", active=True, running=Identity(), sources={"node_ip": "/etc/default/kubelet"}
                ),
            ),
        ),
        ObservedHost("w2", error="Connection refused"),
    ),
    cluster=ClusterView(
        source="https://10.0.0.2:6443",
        nodes=(Node("w1", addresses=(NodeAddress("InternalIP", "203.0.113.11"),)),),
        ccms=(Ccm("Deployment", "kube-system", "hccm", "main", HCCM_IMAGE, env={"HCLOUD_TOKEN": None}),),
    ),
    wanted_ccm=WantedCcm(args={"v": "2", "leader-elect": None}),
)


def test_what_is_recorded_is_what_is_replayed(tmp_path):
    write_recording(tmp_path / "new" / "audit.json", OBSERVED)

    assert read_recording(tmp_path / "new" / "audit.json") == OBSERVED


def test_a_recording_of_format_1_still_reads():
    assert read_recording(FORMAT_1) == OBSERVED


def test_a_recording_that_went_through_windows_still_reads(tmp_path):
    (tmp_path / "r.json").write_text(FORMAT_1.read_text(), encoding="utf-8-sig", newline="\r\n")

    assert read_recording(tmp_path / "r.json") == OBSERVED


def test_secrets_that_the_operator_wants_the_ccm_to_have_are_not_recorded(tmp_path):
    env = {"HCLOUD_TOKEN": TOKEN, "HTTPS_PROXY": "http://me:pw@proxy", "ROBOT_PASSWORD": None, "HCLOUD_NETWORK": "prod"}
    write_recording(tmp_path / "r.json", replace(OBSERVED, wanted_ccm=WantedCcm(args={"api-key": "pw"}, env=env)))

    assert read_recording(tmp_path / "r.json").wanted_ccm == WantedCcm(
        args={"api-key": "<redacted>"}, env=env | {"HCLOUD_TOKEN": "<redacted>", "HTTPS_PROXY": "<redacted>"}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FORMAT_1.read_text()[:500], "is cut off or is not JSON"),
        ('{"kind": "List"}', "goes in nodeanchor_object_files"),
        ('{"format": 2}', "has format 2, and this version reads format 1"),
        ('{"format": 1, "findings": []}', "is a report, not a recording"),
        ('{"format": 1, "observations": {"Hosts": []}}', "has the unknown field 'Hosts'"),
        ('{"format": 1, "observations": {"hosts": [{}]}}', "Observations.hosts[0] lacks the field 'name'"),
    ],
    ids=range(6),
)
def test_a_bad_recording_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text)

    with pytest.raises(IdentityError, match=r"r\.json") as refusal:
        read_recording(tmp_path / "r.json")

    assert cause in str(refusal.value)


def test_decoding_defaults_what_is_missing_and_passes_over_what_is_unknown():
    assert decode(HostView, {"kubelet": {"running": {}}, "changed": False}) == HostView(
        kubelet=Kubelet(running=Identity())
    )
    assert decode(Action, {"node": None, "host": "a", "outcome": "done", "description": ""}).outcome is Outcome.DONE


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "HostView must be a mapping."),
        ({"root": "yes"}, "HostView.root must be true or false."),
        ({"unchecked": "text"}, "HostView.unchecked must be a list."),
        (
            {"network": {"links": [{"name": "a"}, {"name": "b", "mtu": True}]}},
            "HostView.network.links[1].mtu must be a whole number.",
        ),
        ({"kubelet": {"sources": {"node_ip": None}}}, "HostView.kubelet.sources['node_ip'] must be text."),
    ],
)
def test_decoding_names_the_field_at_fault(data, message):
    with pytest.raises(IdentityError) as refusal:
        decode(HostView, json.loads(json.dumps(data)))

    assert str(refusal.value) == message
