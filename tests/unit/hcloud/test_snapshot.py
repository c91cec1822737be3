from pathlib import Path

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud import snapshot
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.hostvars import server_from_record


def test_a_cache_entry_of_the_current_format_is_read():
    cached = snapshot.Snapshot.from_json(Path(__file__).with_name(f"cache_format_{snapshot.FORMAT}.json").read_text())
    server = server_from_record(cached.servers[0], cached.networks, cached.floating_ips)
    assert (server.floating_ips, server.attachments[0].subnets) == (("198.51.100.9",), ("10.0.1.0/24",))


def test_an_entry_of_another_format_has_another_key(client, monkeypatch):
    key = snapshot.Query(client, "", []).cache_key
    monkeypatch.setattr(snapshot, "FORMAT", snapshot.FORMAT + 1)
    assert snapshot.Query(client, "", []).cache_key != key
