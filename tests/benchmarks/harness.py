"""Run a command beside its baseline, and compare what they cost."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CPU = "CPU s"
WALL = "wall s"
MEMORY = "peak MB"

Sample = dict[str, float]

# A child inherits its parent's peak memory, so commands start from this small process and not from the harness,
# which may hold a whole fleet. It exits as the command did.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class BenchmarkError(Exception):
    """A command did not do its work, so its cost means nothing."""


@dataclass(frozen=True)
class Command:
    """`verify` gets the standard output and says whether the work was done. It may then `count` other costs."""

    argv: Sequence[str | Path]
    verify: Callable[[str], bool]
    environment: Mapping[str, str] = field(default_factory=dict)
    count: Callable[[], Sample] = dict

    def measure(self) -> Sample:
        """CPU covers the command and the descendants that it waited for; memory is that of the largest of them."""
        # Without bytecode caches, every start would pay for compiling Ansible.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        with tempfile.NamedTemporaryFile("r") as report:
            started = time.monotonic()
            result = subprocess.run(
                [sys.executable, "-ISc", _LAUNCHER, report.name, *self.argv],
                env={**environment, **self.environment},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            wall = time.monotonic() - started
            if result.returncode or not self.verify(result.stdout):
                raise BenchmarkError(f"{self.argv[0]} failed:\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}")
            cpu, peak = map(float, report.read().split())
        return {CPU: cpu, WALL: wall, MEMORY: peak / (2**20 if sys.platform == "darwin" else 2**10), **self.count()}


@dataclass(frozen=True)
class Target:
    """An upper bound on one measure: as a ratio to the baseline's, or absolute."""

    measure: str
    at_most: float
    absolute: bool = False


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Command
    baseline_name: str
    baseline: Command
    targets: Sequence[Target]

    def run(self, repeats: int) -> list["Result"]:
        # The two alternate, so that a change in the machine's load falls on both. The first round warms caches.
        _, *rounds = [(self.ours.measure(), self.baseline.measure()) for _ in range(repeats + 1)]
        return [
            Result(
                self,
                target,
                ours=statistics.median(ours[target.measure] for ours, _ in rounds),
                baseline=statistics.median(baseline[target.measure] for _, baseline in rounds),
            )
            for target in self.targets
        ]


@dataclass(frozen=True)
class Result:
    comparison: Comparison
    target: Target
    ours: float
    baseline: float

    @property
    def holds(self) -> bool:
        return self.ours <= self.target.at_most * (1 if self.target.absolute else self.baseline)
