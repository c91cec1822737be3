import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.lab import layouts
from tests.unit.layouts.fake_host import JOINED, FakeHost


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path)


@pytest.fixture
def worker(host):
    """A joined kubeadm worker whose kubelet is stopped."""
    return host.put({**JOINED, **layouts.kubeadm()})


@pytest.fixture
def refused(host):
    """Asserts a refusal, in check mode too, that leaves the host as it was."""

    def refused(message, **params):
        before = (host.files(), host.restarts)
        for check in (True, False):
            with pytest.raises(IdentityError, match=message) as error:
                host.apply(check=check, owner="run", **params)
        assert (host.files(), host.restarts) == before
        host.path("/var/lib/nodeanchor/pending.json").unlink()
        return str(error.value)

    return refused
