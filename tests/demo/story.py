"""A Hetzner cluster with four faults, all of its Nodes Ready."""

import json
import subprocess
from pathlib import Path
from typing import Any

from tests.lab import ccm, cloud, faults, images, workload
from tests.lab.lab import Lab
from tests.lab.machine import Machine
from tests.lab.playbook import ANSIBLE_PLAYBOOK, Result, ansible_environment

RECORDING = Path(__file__).with_name("recording.json")
FAULTS = """\
  1. cp1 was restored from a backup, and its Node still shows 10.0.0.5. That address is now w1's.
  2. The cloud controller manager (a stand-in) is old and has no --cluster-cidr. It crashes, so w2 waits.
  3. w2 registered its public address, not the one on its private NIC.
  4. A script renamed w3 after it joined. Its kubelet will be locked out at its next restart.
"""
DECLARED = {"nodeanchor_network": cloud.NETWORK_NAME, "nodeanchor_ccm_image": images.ccm_image(ccm.CURRENT)}
ALLOWED = {**DECLARED, "nodeanchor_allow": "patch_ccm"}


def _machine(name: str, number: int, node_ip: str, **fields: Any) -> Machine:
    flags = {"cloud-provider": "external", "node-ip": node_ip}
    return Machine(name, number, kubeadm_kubelet_args=flags, **fields)


def break_cluster(lab: Lab) -> None:
    cluster = lab.cluster
    cp1, _, w3 = lab.start(
        _machine("cp1", 4, "10.0.0.4", role="control-plane", nic="enp7s0"),
        _machine("w1", 5, "10.0.0.5", nic="enp7s0"),
        _machine("w3", 13, "10.0.0.13", nic="enp7s0"),
    )
    ccm.deploy(cluster)
    ccm.wait_until_initialized(cluster)
    flags = ["--cloud-provider=hcloud", "--leader-elect=false", "--allow-untagged-cloud"]
    faults.crash_ccm(cluster, flags, version="v1.19.0", flags_in="command", message="failed to parse cidr")
    lab.start(_machine("w2", 12, "203.0.113.12", nic="ens10"))
    workload.deploy(cluster)
    faults.keep_old_address(cluster, cp1, "10.0.0.5")
    faults.rename(w3, "w3.staging.example.com")


def record(lab: Lab, recording: Path) -> Result:
    variables = {**DECLARED, "nodeanchor_record": str(recording), "nodeanchor_fail_on": "never"}
    return lab.playbook("audit", inventory=lab.hcloud_inventory(), vars=variables)


def replay(scratch: Path, *flags: str) -> int:
    """Run the real audit on the recording, and return its exit status. It needs no root, token or cluster."""
    variables = json.dumps({"nodeanchor_replay": str(RECORDING), "nodeanchor_fail_on": "never"})
    command = [str(ANSIBLE_PLAYBOOK), "nodeanchor.identity.audit", "--extra-vars", variables, *flags]
    (scratch / "no-hosts.ini").touch()  # In place of this machine's own default inventory.
    quiet = {"ANSIBLE_INVENTORY": str(scratch / "no-hosts.ini"), "ANSIBLE_LOCALHOST_WARNING": "false"}
    return subprocess.call(command, env={**ansible_environment(scratch), **quiet}, stdin=subprocess.DEVNULL)
