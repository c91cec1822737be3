"""Running the collection's playbooks as a user would: the real ansible-playbook, by their full names."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tests.lab.commands import PATIENCE, Word
from tests.lab.paths import CHECKOUT

ANSIBLE_PLAYBOOK = Path(sys.executable).with_name("ansible-playbook")
RECAP_LINE = re.compile(r"^(\S+) +: (ok=.*)$", re.MULTILINE)


def ansible_environment(directory: Path) -> dict[str, str]:
    """An environment that finds this checkout as the collection, and none of the caller's settings or credentials."""
    link = directory / "collections/ansible_collections/nodeanchor/identity"
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(CHECKOUT)
    (directory / "ansible.cfg").touch()
    foreign = ("ANSIBLE_", "HCLOUD_", "K8S_", "KUBE", "MOLECULE_", "SSH_")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    collections = [str(directory / "collections"), os.environ.get("ANSIBLE_COLLECTIONS_PATH")]
    return {
        **inherited,
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(filter(None, collections)),
        "ANSIBLE_CONFIG": str(directory / "ansible.cfg"),
        "ANSIBLE_HOME": str(directory / "ansible"),
        "PYTHONWARNINGS": "ignore:DSA is deprecated",  # ansible-core's own import, with a recent cryptography.
    }


@dataclass(frozen=True)
class Result:
    status: int
    output: str = field(repr=False)
    report: dict[str, Any] = field(repr=False)
    """The JSON report. Empty if the run wrote none."""

    @property
    def recap(self) -> dict[str, dict[str, int]]:
        """Per host, the counts under PLAY RECAP."""
        return {
            host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", counts)}
            for host, counts in RECAP_LINE.findall(self.output.rpartition("PLAY RECAP")[2])
        }

    @property
    def changed(self) -> int:
        return sum(counts["changed"] for counts in self.recap.values())

    def findings(self, **wanted: str | None) -> list[dict[str, Any]]:
        """The findings with these values, such as code="address-stale", node="cp1"."""
        return [each for each in self.report["findings"] if wanted.items() <= each.items()]

    def codes(self, **wanted: str | None) -> set[str]:
        return {finding["code"] for finding in self.findings(**wanted)}


class Run:
    """A playbook that is still running."""

    def __init__(self, command: Sequence[Word], environment: Mapping[str, str], log: Path, report: Path) -> None:
        self.log = log
        self.report = report
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )

    @property
    def output(self) -> str:
        """So far."""
        return self.log.read_text(errors="replace")

    def wait(self, timeout: float = 3 * PATIENCE) -> Result:
        try:
            self.process.wait(timeout)
        finally:
            self._kill()
            print(f"--- {self.log}\n{self.output}")  # pytest shows it when the test fails.
        report = json.loads(self.report.read_text()) if self.report.exists() else {}
        return Result(self.process.wait(), self.output, report)

    def follow(self) -> int:
        """Show the output as it comes, and return the exit status."""
        with subprocess.Popen(["tail", "--lines=+1", "--follow", f"--pid={self.process.pid}", self.log]):
            return self.process.wait()

    def kill(self) -> Result:
        """SIGKILL, to ansible-playbook and its workers. A module that already runs on a host goes on."""
        self._kill()
        return self.wait()

    def _kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGSTOP)
            family = [self.process.pid]
            for pid in family:  # Ansible's workers start sessions of their own, so the process group misses them.
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGSTOP)
                    for children in Path(f"/proc/{pid}/task").glob("*/children"):
                        family += map(int, children.read_text().split())
            for pid in family:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
