---
galaxy_info:
  author: The nodeanchor.identity maintainers
  description: Mend the Hetzner cloud controller manager's settings
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
allow_duplicates: true
