"""Read a host's side of a node's identity."""

from __future__ import annotations

DOCUMENTATION = r"""
module: host_info
short_description: Read a host's side of a Kubernetes node's identity
version_added: 0.1.0
description:
  - Reads the links, the hostname and what would change it, the kubelet's identity settings, and any control plane.
  - Gives each setting as the running process has it and as the next start would get it, with the file that supplies it.
  - Changes nothing and returns no secret. A part that cannot be read is null and is named in RV(host.unchecked).
author: The nodeanchor.identity maintainers
options:
  installer:
    description: What will be installed, for a host that has no kubelet yet. An installed one always counts for more.
    type: str
    choices: [kubeadm, k3s, rke2]
attributes:
  check_mode:
    description: Reads the same in check mode.
    support: full
  diff_mode:
    description: Changes nothing.
    support: N/A
requirements:
  - iproute2 and systemd
  - PyYAML, on k3s and RKE2 nodes
notes:
  - The certificates, and the configuration of k3s and RKE2, can be read only as root.
"""

EXAMPLES = r"""
- name: Read the host
  nodeanchor.identity.host_info:
  become: true
  register: result

- name: Show the address that the next start gets
  ansible.builtin.debug:
    msg: "{{ result.host.kubelet.next_start.node_ip }}"
"""

RETURN = r"""
host:
  description: The host's view.
  returned: always
  type: dict
  contains:
    machine:
      description: C(system_uuid), C(boot_id), C(machine_id) and C(hetzner_server_id).
      type: dict
    network:
      description: C(links) without the pods' own, C(default_routes), C(udev_rules) and C(ssh_address).
      type: dict
    hostname:
      description: C(running), C(static), and the C(writers) that would set another.
      type: dict
    kubelet:
      description: Null on a host with no kubelet and no O(installer).
      type: dict
      contains:
        layout:
          description: One of kubeadm, kubeone, kubeone-worker, kubespray, kops, k3s, rke2, k0s, microk8s and unknown.
          type: str
        running:
          description:
            - The settings of the process, named as in M(nodeanchor.identity.kubelet_identity).
            - Null if it is stopped or cannot be read.
          type: dict
        next_start:
          description: The settings that the files on disk give. Null if they cannot be predicted.
          type: dict
        sources:
          description: For each setting, the file that supplies it at the next start.
          type: dict
        shadowed:
          description: Settings written where they lose or are never read, each with its C(source) and C(reason).
          type: list
          elements: dict
        start_problem:
          description: Why the next start would fail, whatever its identity.
          type: str
        registered_name:
          description: The Node's name in the kubelet's client certificate.
          type: str
    control_plane:
      description: The addresses of the host's API server and etcd member. Null on a worker.
      type: dict
    unfinished:
      description: A repair that is under way or was interrupted, or null.
      type: dict
    root:
      description: Whether the module ran as root.
      type: bool
    unchecked:
      description: What could not be read, and why.
      type: list
      elements: str
"""

import gc
from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.observe import observe_host
from ..module_utils._host.system import System


def main() -> None:
    module = AnsibleModule(
        argument_spec={"installer": {"type": "str", "choices": ["kubeadm", "k3s", "rke2"]}},
        supports_check_mode=True,
    )
    host = observe_host(System(), module.params["installer"])
    gc.freeze()  # The process is about to end, and need not collect its garbage first.
    module.exit_json(changed=False, host=asdict(host))


if __name__ == "__main__":
    main()
