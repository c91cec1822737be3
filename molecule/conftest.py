import os

import pytest

from tests.lab.lab import Lab

pytest.register_assert_rewrite("tests.lab.promises")


@pytest.fixture(scope="module")
def lab(request):
    """An empty lab for one file's tests, which run in order. With NODEANCHOR_KEEP_LAB=1 it stays up afterwards."""
    lab = Lab(os.environ.get("NODEANCHOR_LAB") or request.path.parent.name)
    if lab.hosts or not lab.is_up:
        lab.up()
    yield lab
    if not os.environ.get("NODEANCHOR_KEEP_LAB"):
        lab.down()
