import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.address_rules import set_checked_addresses
from ansible_collections.nodeanchor.identity.plugins.module_utils._kube.addresses import addresses_of, set_addresses
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.cluster import (
    PROVIDED_IP_ANNOTATION,
    NodeAddress,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.unit.repair.stand_ins import NODES, PRIVATE, PUBLIC, Api, raw_node

WANTED = [NodeAddress("InternalIP", PRIVATE), NodeAddress("InternalIP", "FD00:0::11")]
EXTERNAL = {"annotations": {PROVIDED_IP_ANNOTATION: PRIVATE}}


def listed(api):
    return [entry.address for entry in addresses_of(api.node())]


def test_the_whole_list_is_replaced_by_one_merge_patch():
    api = Api(raw_node())
    set_addresses(api, "w1", WANTED)
    set_addresses(api, "w1", WANTED)
    assert listed(api) == [PRIVATE, "fd00::11", "w1"]
    assert api.writes == [("PATCH", f"{NODES}/w1/status", "application/merge-patch+json")]


def test_a_conflicting_write_is_not_lost():
    api = Api(raw_node())

    def rival():
        api.before_write = lambda: None
        api.node()["status"]["addresses"].append({"type": "ExternalIP", "address": PUBLIC})
        api.put(f"{NODES}/w1", api.node())

    api.before_write = rival
    set_addresses(api, "w1", WANTED[:1])
    assert listed(api) == [PRIVATE, "w1", PUBLIC]


def test_the_result_is_read_back():
    api = Api(raw_node())
    api.merge_patch = lambda path, patch: {}
    with pytest.raises(IdentityError, match="rewrote the addresses"):
        set_addresses(api, "w1", WANTED)


@pytest.mark.parametrize("address", ["not-an-ip", "10.0.0.1/32", "127.0.0.1", "0.0.0.0", "fe80::1"])
def test_the_api_server_would_accept_what_we_refuse(address):
    api = Api(raw_node())
    with pytest.raises(IdentityError, match="cannot be an InternalIP"):
        set_addresses(api, "w1", [NodeAddress("InternalIP", address)])
    assert api.writes == []


@pytest.mark.parametrize(
    ("nodes", "wanted", "cause"),
    [
        ([raw_node()], {"ExternalIP": [PUBLIC]}, "would not last"),
        ([raw_node(metadata=EXTERNAL)], {"InternalIP": []}, "no InternalIP"),
        ([raw_node(metadata=EXTERNAL)], {"InternalIP": ["10.0.0.99"]}, "Change that first"),
        ([raw_node(metadata=EXTERNAL), raw_node("w2", PRIVATE)], {"InternalIP": [PRIVATE]}, "Node w2 reports"),
        ([], {"InternalIP": [PRIVATE]}, "no Node w1"),
    ],
)
def test_the_module_checks_its_own_preconditions(nodes, wanted, cause):
    api = Api(*nodes)
    with pytest.raises(IdentityError, match=cause):
        set_checked_addresses(api, "w1", wanted, check_mode=False)
    assert api.writes == []


def test_the_module_predicts_adds_and_removes():
    api = Api(raw_node(address=PRIVATE, metadata=EXTERNAL))
    wanted = {"InternalIP": None, "ExternalIP": [PUBLIC]}
    diff, _ = set_checked_addresses(api, "w1", wanted, check_mode=True)
    assert (f"ExternalIP={PUBLIC}" in diff, api.writes) == (True, [])
    set_checked_addresses(api, "w1", wanted, check_mode=False)
    assert listed(api) == [PRIVATE, "w1", PUBLIC]
    set_checked_addresses(api, "w1", {"ExternalIP": []}, check_mode=False)
    assert listed(api) == [PRIVATE, "w1"]
