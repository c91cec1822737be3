---
galaxy_info:
  author: The nodeanchor.identity maintainers
  description: Observe, plan and repair until nothing is left to do
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
allow_duplicates: true
