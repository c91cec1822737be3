---
argument_specs:
  main:
    short_description: Observe, plan and repair until nothing is left to do
    description:
      - Private. The repair playbook and the public roles call it.
    author: The nodeanchor.identity maintainers
    options:
      _nodeanchor_scope:
        description: The public role whose findings to repair.
        type: str
        default: all
        choices:
          - all
          - ccm
          - external_ip
          - hostname
          - node_ip
          - private_interface
