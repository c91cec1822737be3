# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _first_boot
short_description: Wait until cloud-init has finished (private)
author: The nodeanchor.identity maintainers
description:
  - Private to this collection's roles. It can change in any release.
options:
  timeout:
    description: Seconds to wait.
    type: int
    required: true
"""

EXAMPLES = r"""
- name: Wait for cloud-init
  nodeanchor.identity._first_boot:
    timeout: 300
"""

RETURN = r"""
problem:
  description: Null once cloud-init has finished or where it does not run, and otherwise what went wrong.
  type: str
  returned: always
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.first_boot import await_cloud_init
from ..module_utils._host.system import System


def main() -> None:
    module = AnsibleModule({"timeout": {"type": "int", "required": True}}, supports_check_mode=True)
    module.exit_json(changed=False, problem=await_cloud_init(System(), module.params["timeout"]))


if __name__ == "__main__":
    main()
