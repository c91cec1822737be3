"""Running molecule's scenarios, each in a lab of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from tests.lab import build, requirements
from tests.lab.commands import LabError
from tests.lab.lab import Lab
from tests.lab.paths import CHECKOUT

SCENARIOS = CHECKOUT / "molecule"


def names() -> list[str]:
    """The longest stories come first, so that none of them runs alone at the end."""
    found = sorted(path.parent for path in SCENARIOS.glob("*/molecule.yml"))
    found.sort(key=lambda scenario: -sum(story.stat().st_size for story in scenario.glob("*.py")))
    return [scenario.name for scenario in found]


def run_all(chosen: Sequence[str], jobs: int) -> int:
    """Returns an exit status."""
    if unknown := set(chosen) - set(names()):
        raise LabError(f"No scenario is named {', '.join(sorted(unknown))}. There are: {', '.join(names())}")
    try:
        requirements.insist()
    except LabError as error:
        print("!" * 79, f"NO SCENARIO RAN. {error}", "!" * 79, sep="\n", file=sys.stderr)
        return int(os.environ.get("CI") == "true")
    build.rootfs()
    summary, failed = [], False
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(_run, name) for name in chosen or names()]):
            name, status, seconds, output = future.result()
            summary.append(f"{name}: {'FAILED' if status else 'passed'} in {seconds:.0f} s")
            failed |= status != 0
            print(f"===== {name}\n{output}===== {summary[-1]}\n", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print("\n".join(summary))
    return int(failed)


def _run(name: str) -> tuple[str, int, float, str]:
    lab = Lab("-".join(filter(None, (os.environ.get("NODEANCHOR_LAB"), name))))
    print(f"Starting {name}", flush=True)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as log:
        environment = {
            **os.environ,
            "MOLECULE_EPHEMERAL_DIRECTORY": scratch,
            "NODEANCHOR_LAB": lab.name,
            "NO_COLOR": "1",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }
        # Named, because molecule finds the shared settings by itself only in a git checkout.
        command = [
            "molecule",
            f"--base-config={CHECKOUT}/.config/molecule/config.yml",
            "test",
            "--no-command-borders",
            "-s",
            name,
        ]
        try:
            status = subprocess.call(
                command, cwd=CHECKOUT, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        finally:
            lab.down()
        log.seek(0)
        return name, status, time.monotonic() - started, log.read()
