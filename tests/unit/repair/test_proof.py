from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import ClusterView, NodePassword
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import Outcome
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.fixes import RemoveNode, RemoveNodePassword
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.api import HcloudApi
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair import proof
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.cluster import repair_cluster
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._repair.site import Refusal
from tests.lab.hetzner_api import HetznerApi, Project, records
from tests.unit.repair.stand_ins import LEASES, NODES, Api, Host, fleet, raw_node, site, view

GONE = RemoveNode("gone", "uid-gone", 9)
TOKEN = "t" * 64


@pytest.fixture(scope="module")
def hcloud():
    own = records.server(
        1011, "w1", ipv4="192.0.2.1", private_net=[records.attachment(1, "10.0.0.11", "86:00:00:00:00:0b")]
    )
    reused = records.server(
        1012, "w2", ipv4="192.0.2.2", private_net=[records.attachment(2, "10.0.0.11", "86:00:00:00:00:ff")]
    )
    with HetznerApi(Project(TOKEN, servers=[own, reused])) as api:
        yield HcloudApi(TOKEN, api.endpoint)


def remove(hcloud, fix=GONE, witness="hcloud://1011", renewed="2020-01-01T00:00:00.000000Z", **node):
    api = Api(raw_node(providerID=witness), raw_node("gone", **{"ready": False, "providerID": "hcloud://9", **node}))
    api.put(f"{LEASES}/gone", {"spec": {"renewTime": renewed, "leaseDurationSeconds": 3600}})
    ending, _ = repair_cluster(fix, fleet(api), SimpleNamespace(kube=api, hcloud=hcloud), False, 0)
    return ending, f"{NODES}/gone" not in api.objects


def test_a_node_whose_server_is_proven_gone_is_deleted(hcloud):
    ending, deleted = remove(hcloud)
    assert (ending.outcome, deleted) == (Outcome.DONE, True)


@pytest.mark.parametrize(
    ("doubt", "cause"),
    [
        ({"fix": RemoveNode("gone", "uid-gone", 1012), "providerID": "hcloud://1012"}, "Server 1012 exists"),
        ({"providerID": "hcloud://1012"}, "does not name server 9"),
        ({"witness": "hcloud://8"}, "another project"),
        ({"renewed": datetime.now(UTC).isoformat()}, "still renews"),
        ({"ready": True}, "still renews"),
        ({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}, "etcd member"),
        ({"metadata": {"annotations": {"etcd.k3s.cattle.io/node-name": "gone-1"}}}, "etcd member"),
        ({"metadata": {"uid": "successor"}}, "re-created"),
    ],
)
def test_any_doubt_keeps_the_node(hcloud, doubt, cause):
    ending, deleted = remove(hcloud, **doubt)
    assert (cause in ending.detail, deleted) == (True, False)


def test_without_a_working_token_nothing_is_proven(hcloud):
    for access in (None, HcloudApi("wrong", hcloud.endpoint)):
        ending, deleted = remove(access)
        assert (ending.outcome, deleted) == (Outcome.HELD_BACK, False)


@pytest.mark.parametrize(
    ("name", "created", "nodes", "deleted"),
    [
        ("w2", "2000-01-01T00:00:00Z", [], True),
        ("w2", "2999-01-01T00:00:00Z", [], False),
        ("w2", "2000-01-01T00:00:00Z", [raw_node("w2")], False),
        ("unknown", "2000-01-01T00:00:00Z", [], False),
    ],
)
def test_a_node_password_goes_only_if_a_younger_server_has_its_name(hcloud, name, created, nodes, deleted):
    api, path = Api(*nodes), "/api/v1/namespaces/kube-system/secrets/password"
    api.put(path, {"metadata": {"uid": "uid"}})
    cluster = ClusterView(node_passwords=(NodePassword(name, "password", "uid", created),))
    access = SimpleNamespace(kube=api, hcloud=hcloud)
    repair_cluster(RemoveNodePassword(name, "password", "uid"), fleet(api, cluster=cluster), access, False, 0)
    assert (path not in api.objects) == deleted


@pytest.mark.parametrize(
    ("dmi", "wanted", "token", "cause"),
    [
        (1011, 1011, False, None),
        (None, 1011, True, None),
        (None, 1011, False, "needs a fresh look-up"),
        (1011, 1012, True, "says that it is server 1011"),
        (None, 1012, True, "neither a MAC nor the public address"),
        (9, 9, True, "has no server 9"),
    ],
)
def test_a_new_provider_id_must_name_this_very_machine(hcloud, dmi, wanted, token, cause):
    place = site(Api(raw_node()), Host(), view=view(dmi), hcloud=hcloud if token else None)
    if cause:
        with pytest.raises(Refusal, match=cause):
            proof.confirm_own_server(place, f"hcloud://{wanted}")
    else:
        assert proof.confirm_own_server(place, f"hcloud://{wanted}") is None


@pytest.mark.parametrize("spec", [{"providerID": "hcloud://9"}, {}])
def test_a_ccm_is_not_started_while_it_would_delete_a_node(hcloud, spec):
    api = Api(raw_node("w2", ready=False), raw_node("metal", ready=False, **spec))
    with pytest.raises(Refusal, match="Node metal is not Ready"):
        proof.confirm_ccm_deletes_nothing(SimpleNamespace(hcloud=hcloud), fleet(api))


@pytest.mark.parametrize(("provider_id", "seen"), [("aws:///eu-west-1a/i-0abc", view(None)), ("hcloud://1011", None)])
def test_another_clouds_id_or_an_unseen_host_is_not_confirmed(hcloud, provider_id, seen):
    with pytest.raises(Refusal, match="cannot be confirmed"):
        proof.confirm_own_server(site(Api(raw_node()), Host(), view=seen, hcloud=hcloud), provider_id)
