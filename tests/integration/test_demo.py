import subprocess
import sys

from tests.lab.paths import CHECKOUT


def test_the_demo_shows_each_fault_with_its_repair_and_exits_0():
    demo = subprocess.run([sys.executable, "-m", "tests.demo"], cwd=CHECKOUT, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for code in ("address-stale", "ccm-cluster-cidr-missing", "address-unexpected", "name-drift"):
        assert code in demo.stdout
    assert "patch_ccm" in demo.stdout
