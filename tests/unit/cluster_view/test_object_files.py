import json
from dataclasses import replace

import pytest
import yaml

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.observe import observe_cluster
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.local_files import SIZE_LIMIT
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.object_files import read_object_files
from tests.unit.cluster_view.objects import (
    TOKEN,
    as_list,
    control_plane,
    from_secret,
    hccm,
    hetzner_cluster,
    node,
    secret,
)
from tests.unit.cluster_view.stand_in import KubeStandIn

OBJECTS = hetzner_cluster()
JSON = json.dumps(as_list(OBJECTS), indent=4) + "\n"
YAML = yaml.safe_dump(as_list(OBJECTS))
W1 = node("w1", "10.0.0.11")
UNRELATED = [
    {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "café"}},
    {"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "w1", "namespace": "longhorn"}},
]


@pytest.fixture
def read(tmp_path):
    def read(*contents):
        paths = [tmp_path / f"saved-{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return replace(read_object_files(paths), source="")

    return read


SAVED = {
    "a JSON List": [JSON],
    "a YAML List": [YAML],
    "YAML documents": ["# saved\n---\n" + yaml.safe_dump_all(OBJECTS) + "---\n"],
    "JSON objects in a row": ["\n".join(map(json.dumps, OBJECTS))],
    "JSON objects as documents": ["\n---\n".join(map(json.dumps, OBJECTS))],
    "the items alone": [OBJECTS],
    "a file each, in any order": OBJECTS[::-1],
    "files that overlap": [JSON, YAML],
    "a NodeList": [{"kind": "NodeList", "items": [raw | {"kind": None} for raw in OBJECTS[:2]]}, OBJECTS[2:]],
    "flow style": [yaml.safe_dump(as_list(OBJECTS), default_flow_style=True)],
    "unrelated kinds": [as_list([*UNRELATED, *OBJECTS])],
    "a BOM and CRLF": [YAML.replace("\n", "\r\n").encode("utf-8-sig")],
    "CR alone": [YAML.replace("\n", "\r")],
    "PowerShell's UTF-16": [JSON.replace("\n", "\r\n").encode("utf-16")],
    "accents in Latin-1": [yaml.safe_dump_all([*UNRELATED, *OBJECTS], allow_unicode=True).encode("latin-1")],
    "other letter case": [YAML.replace("kind: Node", "kind: node").replace("InternalIP", "internalip")],
    "stray spaces": [JSON.replace('"10.0.0.11"', '" 10.0.0.11 "').replace('"Node"', '"Node "')],
}


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_however_it_was_saved_it_is_the_view_that_the_api_gives(read, contents):
    assert read(*contents) == replace(observe_cluster(KubeStandIn(OBJECTS)), source="")


REFUSED = {
    "table": ("NAME   STATUS   ROLES\nw1     Ready    <none>\n", "holds a kubectl table"),
    "table without a header": ("w1   NotReady   <none>   3d\n", "holds a kubectl table"),
    "describe": ("Name:               w1\nRoles:              <none>\n", "kubectl describe"),
    "nothing": ("\n", "is empty"),
    "an error message": ("The connection to the server was refused\n", "not a Kubernetes object"),
    "an API error": ({"kind": "Status", "status": "Failure"}, "the API server's error message"),
    "no items": (as_list([]), "There is no Node"),
    "one page": ({"kind": "NodeList", "metadata": {"continue": "x"}, "items": [W1]}, "only one page"),
    "a recording": ({"format": 1, "observations": {}}, "goes in nodeanchor_replay"),
    "broken JSON": (JSON.replace(",", "", 1), "is not valid JSON at line 3"),
    "broken YAML": ("kind: List\nitems:\n\t- a\n", "not valid YAML at line 3"),
    "appended YAML": (yaml.safe_dump(W1) + yaml.safe_dump(OBJECTS[0]), "`---` line were missing"),
    "a template": ("kind: Node\nmetadata: {{ metadata }}\n", "as a template would"),
    "a mistyped kind": (YAML.replace("kind: Node", "kind: Node.", 1), "`kind` is missing or mistyped"),
    "a mistyped key": (YAML.replace("providerID", "providerId"), "spells the key 'providerID' of cp1 as 'providerId'"),
    "gzip": (b"\x1f\x8b\x08\x00\x01\x02", "is not a text file"),
    "deep JSON": ('{"a":' * 100_000, "nested too deeply"),
    "deep YAML": ("a: " + "[" * 200, "nested too deeply"),
    "a misshapen Node": (W1 | {"status": {"nodeInfo": {}, "addresses": "10.0.0.1"}}, "Node w1 with a field"),
    "a misshapen workload": ([W1, hccm(env="A=b")], "has a field of the wrong shape"),
    "two Nodes of one name": ([W1, node("w1", "10.0.0.12")], "Node w1 is saved twice"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(IdentityError, match="saved-0") as refusal:
        read(content)

    assert cause in str(refusal.value)


@pytest.mark.parametrize("whole", [JSON, YAML], ids=["json", "yaml"])
def test_a_list_cut_off_anywhere_is_never_read_as_a_smaller_cluster(read, whole):
    end = whole.rindex("List")
    for length in range(20, end, 53):
        with pytest.raises(IdentityError, match="cut off") as refusal:
            read(whole[:length])
        assert TOKEN[:16] not in str(refusal.value)


def test_a_single_node_cut_off_before_it_says_whether_it_is_ready_is_refused(read):
    whole = yaml.safe_dump(W1)
    for length in range(whole.index("metadata"), whole.index("type: Ready"), 7):
        with pytest.raises(IdentityError, match="cut off"):
            read(whole[:length])


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(IdentityError, match=r"absent\.json: No such file"):
        read_object_files([tmp_path / "absent.json"])


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(SIZE_LIMIT + 1)

    with pytest.raises(IdentityError, match="larger than the limit of 512 MiB"):
        read_object_files([tmp_path / "huge.json"])


@pytest.mark.parametrize("name", ["no", "1e3", "010"])
def test_yaml_does_not_turn_a_name_into_a_number_or_a_boolean(read, name):
    text = f"kind: Node\nmetadata: {{name: {name}}}\nstatus:\n  conditions: [{{type: Ready, status: True}}]\n"

    assert [(found.name, found.ready) for found in read(text).nodes] == [(name, True)]


def test_yaml_anchors_and_merges(read):
    text = "- &a {kind: Node, metadata: {name: a}, spec: {providerID: x}}\n- {<<: *a, metadata: {name: b}}\n"

    assert [(found.name, found.provider_id) for found in read(text).nodes] == [("a", "x"), ("b", "x")]


def test_workloads_that_were_not_saved_are_unknown_not_absent(read):
    coredns, kube_proxy, *_ = control_plane()

    assert read(W1).ccms is None
    assert "the object files hold no Deployment" in read(W1).unchecked[0]
    assert read(W1, coredns).ccms is None
    assert read(W1, coredns, kube_proxy).ccms == ()


def test_a_secret_that_was_not_saved_or_was_blanked_out_is_unknown_not_broken(read):
    deployment = hccm(env=[from_secret("HCLOUD_NETWORK", "network")])
    blanked = secret("hcloud", {}) | {"data": {"network": "<removed>"}}

    for view in (read(W1, deployment), read(W1, deployment, blanked)):
        assert (view.ccms[0].env, view.ccms[0].broken_references) == ({"HCLOUD_NETWORK": None}, ())
        assert view.unchecked[0].startswith("Could not read HCLOUD_NETWORK")


def test_manifests_serve_as_well_as_saved_objects(read):
    manifest = {"kind": "Secret", "metadata": {"name": "hcloud"}, "stringData": {"network": 4001}}

    view = read(hccm(env=[from_secret("HCLOUD_NETWORK", "network")]), manifest)

    assert view.ccms[0].env == {"HCLOUD_NETWORK": "4001"}
    assert view.unchecked[0].startswith("Could not read the Nodes")


def test_the_older_endpoints_kind_gives_the_api_addresses(read):
    metadata = {"name": "kubernetes", "namespace": "default"}
    endpoints = {"kind": "Endpoints", "metadata": metadata, "subsets": [{"addresses": [{"ip": "203.0.113.96"}]}]}

    assert read(W1, endpoints).api_endpoints == ("203.0.113.96",)
