import os

import pytest

from tests.lab.lab import Lab

pytest.register_assert_rewrite("tests.lab.promises")

KEEP_LAB = bool(os.environ.get("NODEANCHOR_KEEP_LAB"))


@pytest.fixture(scope="module")
def lab(request):
    """An empty lab for one file's tests, which run in order. With NODEANCHOR_KEEP_LAB=1 it stays up afterwards."""
    lab = Lab(os.environ.get("NODEANCHOR_LAB") or request.path.parent.name)
    if lab.hosts or not lab.is_up:
        lab.up()
    yield lab
    if not KEEP_LAB:
        lab.down()


@pytest.fixture
def join(lab, request):
    """Joins workers to a cluster that runs the workload, for one test only."""
    joined = []

    def join(*machines):
        hosts = lab.start(*machines)
        joined.extend(hosts)
        lab.cluster.wait_until_settled()
        return hosts

    yield join
    if request.session.testsfailed and KEEP_LAB:
        return
    for host in joined:
        node = host.machine.node_name or host.machine.hostname
        lab.remove(host)
        lab.cluster.kubectl("delete", "node", node, "--ignore-not-found")
        lab.cluster.kubectl("delete", "pods", "--all-namespaces", "--force", f"--field-selector=spec.nodeName={node}")
    lab.cluster.wait_until_settled()
