---
galaxy_info:
  author: The nodeanchor.identity maintainers
  description: Render a cloud-config that pins a new server's identity
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
allow_duplicates: true
