"""Documentation that the modules which change a host share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  transaction:
    description:
      - Joins the open transaction of a repair run, which then decides whether the change is kept or restored.
      - Leave it out in your own tasks. The module then locks the host itself, and keeps the originals in
        C(/var/lib/nodeanchor/backups).
    type: str
attributes:
  check_mode:
    description: Predicts the change without making it.
    support: full
  diff_mode:
    description: Shows the changed lines, and never a secret.
    support: full
"""
