import pytest

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._hcloud import api
from tests.lab.hetzner_api import HetznerApi, Project


class Clock:
    """Stands in for the client's `time`, so that its pauses cost nothing."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(api, "time", clock)
    return clock


@pytest.fixture
def hetzner():
    with HetznerApi(Project("s3cret-token")) as stand_in:
        yield stand_in


@pytest.fixture
def client(hetzner, clock):
    return api.HcloudApi(hetzner.project.token, hetzner.endpoint)
