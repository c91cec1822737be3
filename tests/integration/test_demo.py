import os
import subprocess
import sys

from tests.lab.paths import CHECKOUT


def test_the_demo_shows_each_fault_with_its_repair_as_the_readme_does():
    command, environment = [sys.executable, "-m", "tests.demo"], {**os.environ, "COLUMNS": "80"}
    demo = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    for code in ("address-stale", "ccm-cluster-cidr-missing", "address-unexpected", "name-drift"):
        assert code in demo.stdout
    assert "patch_ccm" in demo.stdout
    sample = (CHECKOUT / "README.md").read_text().split("```text\n")[1].split("```")[0]
    assert [block for block in sample.split("\n\n") if block not in demo.stdout] == []
