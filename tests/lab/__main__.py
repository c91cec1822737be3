"""A Kubernetes cluster in namespaces. NODEANCHOR_LAB names the lab, and NODEANCHOR_CACHE says where it is kept."""

import argparse
import shlex
import subprocess
import sys

from tests.lab import build, requirements, scenarios
from tests.lab.commands import LabError
from tests.lab.lab import Lab
from tests.lab.machine import Machine

MACHINES = (
    Machine("cp1", 5, role="control-plane", nic="enp7s0", kubelet_args="--node-ip=10.0.0.5"),
    Machine("w1", 11, nic="ens10"),
    Machine("w2", 12, nic="enp7s0"),
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("check", help="say whether the lab can run here")
    commands.add_parser("build", help="build the nodes' root file system, unless it is cached")
    up = commands.add_parser("up", help="start a control plane and two workers")
    up.add_argument("--empty", action="store_true", help="start no machine")
    commands.add_parser("down", help="end the lab and delete its state")
    shell = commands.add_parser("shell", help="open a shell on a node, or on 'gateway', where Ansible runs")
    shell.add_argument("node")
    shell.add_argument("words", nargs=argparse.REMAINDER, help="a command to run in its place")
    run = commands.add_parser("scenarios", help="run molecule's scenarios, each in a lab of its own")
    run.add_argument("names", nargs="*", help="by default all")
    run.add_argument("--jobs", type=int, default=2, help="how many at once (default: 2)")
    return parser.parse_args()


def shell(lab: Lab, node: str, words: list[str]) -> int:
    bash = ["bash", "-c", words[0] if len(words) == 1 else shlex.join(words)] if words else ["bash"]
    if node != "gateway":
        return subprocess.call([*lab[node].enter(), *bash])
    environment = {**lab.environment(), "ANSIBLE_INVENTORY": str(lab.static_inventory())}
    return subprocess.call([*(lab.gateway.cgroup / "ansible").enter(), *lab.gateway.enter(), *bash], env=environment)


def main() -> int:
    arguments = parse_arguments()
    lab = Lab()
    match arguments.command:
        case "check":
            requirements.insist()
            print("The lab can run here.")
        case "build":
            requirements.insist()
            print(build.rootfs())
        case "up":
            lab.up()
            if not arguments.empty:
                lab.start(*MACHINES)
                print(lab.cluster.kubectl("get", "nodes", "--output=wide"), end="")
        case "down":
            lab.down()
        case "shell":
            return shell(lab, arguments.node, arguments.words)
        case "scenarios":
            return scenarios.run_all(arguments.names, arguments.jobs)
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(str(error))
