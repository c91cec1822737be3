---
galaxy_info:
  author: The nodeanchor.identity maintainers
  description: Give hosts their identity before the kubelet first starts
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
allow_duplicates: true
