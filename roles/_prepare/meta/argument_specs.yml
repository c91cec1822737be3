---
argument_specs:
  main:
    short_description: Give hosts their identity before the kubelet first starts
    description:
      - Private. The prepare playbook and the public roles call it.
    author: The nodeanchor.identity maintainers
    options:
      _nodeanchor_scope:
        description: The public role whose settings to pin.
        type: str
        default: all
        choices: [all, external_ip, hostname, node_ip, private_interface]
