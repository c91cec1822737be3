"""Audit a recording of a broken cluster. `live` breaks the lab and repairs it; `record` renews the recording."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.demo import story
from tests.lab.commands import LabError
from tests.lab.lab import Lab


def say(text: str) -> None:
    print(f"\n{text}\n", flush=True)


def replay() -> int:
    say(f"This audits a recording of a cluster whose Nodes are all Ready, though:\n\n{story.FAULTS}")
    with tempfile.TemporaryDirectory() as scratch:
        status = story.replay(Path(scratch))
    say("As root, `make demo-live` builds this cluster in the lab and repairs it.")
    return status


def live() -> int:
    say(f"Building a cluster in the lab, and breaking it:\n\n{story.FAULTS}")
    with Lab("demo-live") as lab:
        story.break_cluster(lab)
        for playbook, variables in (("audit", story.DECLARED), ("repair", story.ALLOWED), ("audit", story.DECLARED)):
            say(f"$ kubectl get nodes -o wide\n{lab.cluster.kubectl('get', 'nodes', '--output=wide')}")
            say(f"$ ansible-playbook -i lab.hcloud.yml nodeanchor.identity.{playbook}")
            status = lab.start_playbook(playbook, inventory=lab.hcloud_inventory(), vars=variables).follow()
    return status


def record() -> int:
    with Lab("demo-record") as lab:
        story.break_cluster(lab)
        return story.record(lab, story.RECORDING).status


def main() -> int:
    actions = {"replay": replay, "live": live, "record": record}
    parser = argparse.ArgumentParser(prog="python -m tests.demo", description=__doc__)
    parser.add_argument("action", nargs="?", choices=actions, default="replay")
    return actions[parser.parse_args().action]()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(str(error))
