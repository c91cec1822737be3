import socket
import sys
import traceback

import pytest
import requests

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.api import HcloudApi
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud.errors import HcloudError
from tests.lab.hetzner_api import Fault, records

TRANSIENT = {
    "429": (Fault.error(429, "rate_limit_exceeded"), "rate limit is used up"),
    "bare 429": (Fault(429, b"slow down"), "rate limit is used up"),
    "500": (Fault.error(500, "server_error"), "is unavailable (HTTP 500, server_error"),
    "502": (Fault(502, b"<html>Bad Gateway</html>"), "is unavailable (HTTP 502)"),
    "503": (Fault.error(503, "unavailable"), "is unavailable (HTTP 503, unavailable"),
    "dropped": (Fault(drop=True), "is unavailable (Remote end closed"),
    "truncated": (Fault(200, {"servers": []}, truncate=True), "is unavailable (IncompleteRead"),
    "login page": (Fault(200, b"<html>Sign in</html>"), "does not answer like the Hetzner API"),
    "other JSON": (Fault(200, {"servers": None}), "does not answer like the Hetzner API"),
}


def failure(call, *arguments, **keywords):
    with pytest.raises(HcloudError) as caught:
        call(*arguments, **keywords)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value.with_traceback(None)))
    return str(caught.value)


@pytest.mark.parametrize("kind", TRANSIENT)
def test_a_passing_fault_is_retried(hetzner, client, kind):
    hetzner.project.servers = [records.server(1, "a")]
    hetzner.inject(*[TRANSIENT[kind][0]] * 4)
    assert [server["name"] for server in client.servers()] == ["a"]


@pytest.mark.parametrize("kind", TRANSIENT)
def test_a_lasting_fault_is_named_and_not_blamed_on_the_token(hetzner, client, kind):
    fault, cause = TRANSIENT[kind]
    hetzner.before_request = lambda request: fault
    message = failure(client.servers)
    assert cause in message
    assert "token" not in message
    assert len(hetzner.requests) == 5


def test_a_bad_token_is_named_at_once(hetzner):
    assert "rejected the token" in failure(HcloudApi("s3cret-but-wrong", hetzner.endpoint).servers)
    assert len(hetzner.requests) == 1


def test_a_bad_selector_is_named_at_once(hetzner, client):
    assert "invalid input in field 'label_selector'" in failure(client.servers, label_selector="a b c")
    assert len(hetzner.requests) == 1


def test_a_reply_that_quotes_the_token_or_holds_escapes_is_made_harmless(hetzner, client):
    hetzner.inject(Fault.error(403, "forbidden", f"{hetzner.project.token} is\x1b[2J\nbarred"))
    assert "forbidden: *** is [2J barred" in failure(client.servers)


def test_a_silent_api_times_out(hetzner, clock):
    hetzner.before_request = lambda request: Fault(hang=True)
    assert "no answer within 0.05 s" in failure(HcloudApi("s3cret", hetzner.endpoint, timeout=0.05).servers)


def test_a_refused_connection_is_an_outage(clock):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = failure(HcloudApi("s3cret", f"http://127.0.0.1:{closed.getsockname()[1]}/v1").servers)
    assert "is unavailable" in message
    assert "Connection refused" in message


@pytest.mark.parametrize("timeouts_per_attempt", [0, 0.5, 1, 1.4, 2])
def test_a_dead_api_fails_within_a_minute_by_default(client, clock, monkeypatch, timeouts_per_attempt):
    """An attempt takes two timeouts when both the IPv6 and the IPv4 address are silent."""

    def wait_in_vain(*arguments, timeout, **keywords):
        clock.sleep(timeout * timeouts_per_attempt)
        raise requests.ConnectTimeout

    monkeypatch.setattr(requests.Session, "get", wait_in_vain)
    assert "is unavailable" in failure(client.servers)
    assert clock.now <= 50


def test_a_server_is_looked_up_afresh(hetzner, client):
    hetzner.project.servers = [records.server(7, "a")]
    assert client.server(7)["name"] == "a"
    hetzner.project.servers.clear()
    assert client.server(7) is None


@pytest.mark.parametrize(
    "fault",
    [
        Fault(404, b"<html>nginx</html>"),
        Fault(404, {"error": "not_found"}),
        Fault.error(403, "not_found"),
        Fault.error(401, "unauthorized"),
        Fault.error(503, "unavailable"),
        Fault(200, {"server": None}),
        Fault(301),
    ],
)
def test_only_the_apis_own_404_means_that_a_server_is_gone(hetzner, client, fault):
    hetzner.before_request = lambda request: fault
    assert failure(client.server, 7)


def test_white_space_around_the_token_and_endpoint_is_ignored(hetzner):
    assert HcloudApi(f" {hetzner.project.token}\r\n", f" {hetzner.endpoint}/ ").servers() == []


def test_netrc_does_not_replace_the_token(client, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert client.servers() == []


@pytest.mark.parametrize(
    ("token", "cause"), [(" \n", "empty"), ("s3cret\nmore", "malformed"), ("s3cret\u200b", "malformed")]
)
def test_an_unusable_token_is_refused_without_being_shown(hetzner, token, cause):
    assert cause in failure(HcloudApi, token, hetzner.endpoint)


@pytest.mark.parametrize("endpoint", ["", "localhost/v1", "file:///v1"])
def test_an_endpoint_must_be_a_url(endpoint):
    assert "must be a URL" in failure(HcloudApi, "s3cret", endpoint)


def test_a_missing_package_is_named_with_its_command(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "requests", None)
    assert "pip install requests" in failure(client.servers)
