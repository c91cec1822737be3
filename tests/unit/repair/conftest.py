import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._kube import waiting


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(waiting, "POLL_SECONDS", 0.001)
