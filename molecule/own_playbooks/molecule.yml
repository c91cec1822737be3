---
# The public roles and modules, each alone in an operator's own playbook.
{}
