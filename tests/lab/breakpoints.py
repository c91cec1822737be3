"""Stopping a run at one module call, from outside: the host's Python is a wrapper that waits there."""

import json

from tests.lab.commands import wait_until
from tests.lab.host import Host

INTERPRETER = "/usr/local/bin/python-with-breakpoint"
STATE = "/run/breakpoint"
WRAPPER = f"""#!/usr/bin/python3
import json, pathlib, subprocess, sys, time

state = pathlib.Path("{STATE}")
payload = sys.stdin.buffer.read()
wanted = json.loads((state / "wanted").read_text())
matches = wanted["text"].encode() in payload
if matches:
    with (state / "calls").open("a") as calls:
        calls.write(".")

def pause(when):
    if matches and when == wanted["when"] and len((state / "calls").read_text()) == wanted["call"]:
        (state / "reached").touch()
        while not (state / "verdict").exists():
            time.sleep(0.05)
        if (state / "verdict").read_text() == "abort":
            sys.exit(1)

pause("before")
done = subprocess.run(["/usr/bin/python3", *sys.argv[1:]], input=payload, stdout=subprocess.PIPE)
if b'"state": "closed"' in payload:
    (state / "closed").touch()
pause("after")
sys.stdout.buffer.write(done.stdout)
sys.exit(done.returncode)
"""
ANY_CHANGE = '"transaction": '
WRITE = '"restart": "never"'
RESTART = '"restart": "always"'


class Breakpoint:
    """Before or after the `call`th module call whose arguments hold `text`. The inventory must use `host_vars`."""

    def __init__(self, host: Host, text: str, when: str = "before", call: int = 1) -> None:
        self.host = host
        host.run(f"rm -rf {STATE}")
        host.write(INTERPRETER, WRAPPER, 0o755)
        host.write(f"{STATE}/wanted", json.dumps({"text": text, "when": when, "call": call}))

    @property
    def host_vars(self) -> dict[str, dict[str, str]]:
        return {self.host.name: {"ansible_python_interpreter": INTERPRETER}}

    @property
    def reached(self) -> bool:
        return self._exists("reached")

    @property
    def passed_by(self) -> bool:
        """The host's repair has ended with fewer calls."""
        return self._exists("closed") and not self.reached

    def wait(self) -> None:
        wait_until(lambda: self.reached, f"the run has reached its breakpoint on {self.host.name}")

    def release(self, verdict: str = "go") -> None:
        self.host.run(f"printf {verdict} > {STATE}/next; mv {STATE}/next {STATE}/verdict")

    def _exists(self, name: str) -> bool:
        return self.host.exists(f"{STATE}/{name}")
