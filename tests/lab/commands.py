"""Running commands and waiting for things."""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
Word = str | Path

# Seconds. A step that takes one on an idle machine can take thirty on a loaded one.
PATIENCE = 600.0


class LabError(Exception):
    """The lab, or a command in it, did not do what was asked."""


def run(
    *command: Word,
    stdin: str = "",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    timeout: float = PATIENCE,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end. Line endings pass through untouched."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin.encode(), capture_output=True, env=env, timeout=timeout, check=False)
    stdout, stderr = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    if check and done.returncode:
        raise LabError(f"{shlex.join(words)} exited with {done.returncode}:\n{stdout}{stderr}")
    return subprocess.CompletedProcess(words, done.returncode, stdout, stderr)


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Return the condition's first true value. A LabError from it means "not yet"."""
    deadline = time.monotonic() + timeout
    pause = 0.05
    while True:
        try:
            if value := condition():
                return value
            last = repr(value)
        except LabError as error:
            last = str(error)
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout:.0f} s until {what}. Last answer: {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 1.5)


def holds_for(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition is true every time it is asked during that long."""
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return True
        time.sleep(2)
    return False


def in_parallel(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(max_workers=16) as pool:
        return list(pool.map(action, items))
