---
galaxy_info:
  author: The nodeanchor.identity maintainers
  description: Find the private link, and bring it up where allowed
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
allow_duplicates: true
