import pytest

from tests.lab.hetzner_api import Fault, HetznerApi, Project, records


@pytest.fixture
def cached(ansible, tmp_path):
    def source(name="prod", **options):
        cache = {"cache": True, "cache_plugin": "jsonfile", "cache_connection": str(tmp_path / "cache")}
        return ansible.source(name, **cache, **options)

    return source


def test_a_warm_cache_makes_no_request_holds_no_token_and_does_not_renew_itself(ansible, hetzner, cached, tmp_path):
    cold = ansible.list(cached())
    [entry] = (tmp_path / "cache").iterdir()
    written = entry.stat().st_mtime_ns
    assert "s3cret" not in entry.name + entry.read_text()

    hetzner.requests.clear()
    hetzner.before_request = lambda request: Fault(drop=True)
    assert ansible.list(cached()) == cold
    narrowed = ansible.list(cached(network="k8s", where="image", locations=["fsn1"], connect_with="private_ipv4"))
    assert {name: host["ansible_host"] for name, host in narrowed.hosts.items()} == {"cp1": "10.0.1.11"}
    assert hetzner.requests == []
    assert entry.stat().st_mtime_ns == written


def test_the_cache_is_keyed_by_endpoint_token_and_the_apis_filters(ansible, hetzner, cached):
    with HetznerApi(Project(hetzner.project.token, [records.server(99, "elsewhere")])) as other:
        listing = ansible.list(
            cached("a", group="warm"),
            cached("b", group="selector", label_selector="role=control"),
            cached("c", group="status", status=["off"]),
            cached("d", group="endpoint", api_endpoint=other.endpoint),
            cached("e", group="token", api_token="revoked"),
        )
    assert [listing.groups[name]["hosts"] for name in ("selector", "status", "endpoint")] == [
        ["cp1"],
        ["v6"],
        ["elsewhere"],
    ]
    assert "token" not in listing.groups
    assert "rejected the token" in listing.messages


def test_flushing_the_cache_refills_it(ansible, hetzner, cached):
    ansible.list(cached())
    del hetzner.project.servers[1:]
    assert list(ansible.list(cached(), arguments=["--flush-cache"]).hosts) == ["cp1"]
    hetzner.project.servers.clear()
    assert list(ansible.list(cached()).hosts) == ["cp1"]
