# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _kubelet_credentials
short_description: Give a kubelet client credentials for a new Node name
description:
  - Private. The C(rename_node) repair calls it twice, first for a signing request and then with the certificate.
author: The nodeanchor.identity maintainers
extends_documentation_fragment:
  - nodeanchor.identity.host
requirements:
  - openssl
options:
  name:
    description: The new Node name.
    type: str
    required: true
  certificate:
    description: The signed certificate, in PEM. Without it, the module makes a key and returns a request.
    type: str
"""

EXAMPLES = r"""
- name: Make a key and a signing request
  nodeanchor.identity._kubelet_credentials:
    name: worker-1
"""

RETURN = r"""
request:
  description: The signing request, in PEM.
  returned: unless the kubelet has credentials for that name
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.credentials import install, request
from ..module_utils._host.module import TRANSACTION_OPTION, change_host


def main() -> None:
    module = AnsibleModule(
        argument_spec={"name": {"type": "str", "required": True}, "certificate": {"type": "str"}, **TRANSACTION_OPTION},
        supports_check_mode=True,
    )
    params: dict[str, Any] = module.params
    name, certificate = params["name"], params["certificate"]
    change_host(module, lambda opened: install(opened, name, certificate) if certificate else request(opened, name))


if __name__ == "__main__":
    main()
