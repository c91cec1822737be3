"""A delete or an eviction that did not happen is never taken for one that did."""

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube import node_copy, pods
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.client import ApiError
from tests.unit.repair.stand_ins import Api, raw_node

POD = {"metadata": {"namespace": "default", "name": "web", "uid": "uid-web"}}
REMOVALS = [lambda api: node_copy.delete_node(api, "w1", "uid-w1"), lambda api: pods.evict(api, POD)]


def answering(status):
    def decline():
        raise ApiError(f"status {status}", status)

    api = Api(raw_node())
    api.before_write = decline
    return api


@pytest.mark.parametrize("remove", REMOVALS)
def test_a_denial_is_an_error(remove):
    with pytest.raises(ApiError, match="status 403"):
        remove(answering(403))


@pytest.mark.parametrize("remove", REMOVALS)
@pytest.mark.parametrize("status", [404, 409])
def test_an_object_that_is_gone_or_has_a_successor_is_no_error(remove, status):
    assert remove(answering(status)) is None


def test_the_successor_waits_until_the_old_node_is_gone():
    api = Api(raw_node(providerID="hcloud://9"))
    attempts, delete = [], api.delete

    def delete_slowly(path, uid):
        attempts.append(path)
        if len(attempts) == 3:
            delete(path, uid)

    api.delete = delete_slowly
    wanted = node_copy.successor(node_copy.saved_copy(api.node()), "w1", "hcloud://1011")
    node_copy.replace_node(api, "w1", "uid-w1", wanted)
    assert api.node()["spec"]["providerID"] == "hcloud://1011"
