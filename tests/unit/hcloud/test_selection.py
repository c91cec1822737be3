import re
import sys

import pytest

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud import selection
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.errors import HcloudError
from tests.lab.hetzner_api import records

SERVERS = [
    records.server(1, "db", ipv4="203.0.113.1", labels={"role": "db"}, private_net=[records.attachment(1, "10.0.0.2")]),
    records.server(2, "arm", server_type="cax11", image=records.image(9, None, "ubuntu", description="caf\u00e9")),
    records.server(3, "bare", image=None),
]


@pytest.mark.parametrize(
    ("condition", "names"),
    [
        ("labels.role == 'db'", ["db"]),
        ("labels.role != 'db'", ["arm", "bare"]),
        ("private_net", ["db"]),
        ("!image || server_type.architecture == 'arm'", ["arm", "bare"]),
        ("public_net.ipv4 == `null`", ["arm", "bare"]),
        ("private_net[?starts_with(ip, '10.0.')] | [0].mac_address", ["db"]),
        ("length(sort_by(private_net, &ip)[:1]) > `0`", ["db"]),
        ("ingoing_traffic", ["db", "arm", "bare"]),
        ("image.description == 'cafe\u0301'", ["arm"]),
    ],
)
def test_where(condition, names):
    assert [server["name"] for server in selection.where(condition, SERVERS)] == names


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("labels.role = 'db'", "not valid JMESPath"),
        ('labels.role == "db"', "field 'db', which no server has"),
        ("labels.role == db", "Text goes in single quotes"),
        ("Labels.role == 'db'", "Did you mean 'labels'?"),
        ("datacenter.name != 'fsn1-dc14'", "field 'datacenter', which no server has"),
        ("starts_with(labels.role, 'd')", "fails on server 'arm' (ID 2)"),
        ("name > `1`", "fails on server 'db' (ID 1)"),
    ],
)
def test_a_condition_that_would_choose_wrongly_is_refused(condition, cause):
    with pytest.raises(HcloudError, match=re.escape(cause)):
        selection.where(condition, SERVERS)


def test_a_missing_package_is_named_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "jmespath", None)
    with pytest.raises(HcloudError, match="pip install jmespath"):
        selection.where("name", SERVERS)


@pytest.mark.parametrize(
    ("images", "names"), [(["debian-12"], ["db"]), (["debian"], ["db"]), (["ubuntu"], ["arm"]), (["debian-13"], [])]
)
def test_images_match_by_name_or_flavour(images, names):
    chosen = selection.select(SERVERS, network_id=None, locations=[], types=[], images=images)
    assert [server["name"] for server in chosen] == names


def test_a_networks_name_wins_over_anothers_id():
    networks = [records.network(1, "first"), records.network(2, "1")]
    assert [selection.find_network(text, networks) for text in ("1", "2", "first")] == [2, 2, 1]
