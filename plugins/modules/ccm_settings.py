# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ccm_settings
short_description: Set flags, variables or the image of a cloud controller manager
version_added: 0.1.0
description:
  - Merges settings by name into the CCM's Deployment or DaemonSet, whether its flags stand in C(command) or C(args).
  - Waits for the rollout, and restores the old spec if the new pods do not stay up.
  - It refuses to add C(HCLOUD_NETWORK) with no decision about routes, since that variable turns them on.
  - A CCM that starts to work deletes each Node that is not Ready and whose server it cannot find. This module has no
    view of the cloud, so it refuses to change a CCM while any Node is not Ready. The C(ccm) role looks the servers up.
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.cluster
attributes:
  check_mode:
    description: Predicts the change without making it.
    support: full
  diff_mode:
    description: Shows the settings that change, and never a secret.
    support: full
options:
  name:
    description: The workload. It is needed only where the cluster has several CCMs.
    type: str
  namespace:
    description: Its namespace, likewise.
    type: str
  args:
    description: Flags by name, with or without their dashes. The empty string gives a bare flag, and null removes one.
    type: dict
    default: {}
  env:
    description: Environment variables by name. Null removes one. Keep tokens in a Secret, not here.
    type: dict
    default: {}
  image:
    description: The image.
    type: str
  timeout:
    description: How many seconds the rollout may take.
    type: int
    default: 180
"""

EXAMPLES = r"""
- name: Turn routes off for an overlay CNI
  nodeanchor.identity.ccm_settings:
    args:
      configure-cloud-routes: false
      cluster-cidr: null
  delegate_to: localhost
  become: false
  run_once: true
"""

RETURN = r"""
workload:
  description: The kind, namespace and name of the CCM's workload.
  returned: success
  type: str
  sample: Deployment kube-system/hcloud-cloud-controller-manager
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.ccm_rules import patch_only_ccm
from ..module_utils._kube.client import CONNECTION_OPTIONS
from ..module_utils._kube.module import change_cluster


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str"},
            "namespace": {"type": "str"},
            "args": {"type": "dict", "default": {}},
            "env": {"type": "dict", "default": {}},
            "image": {"type": "str"},
            "timeout": {"type": "int", "default": 180},
            **CONNECTION_OPTIONS,
        },
        supports_check_mode=True,
    )
    params: dict[str, Any] = module.params
    change_cluster(module, lambda kube: patch_only_ccm(kube, params, module.check_mode))


if __name__ == "__main__":
    main()
