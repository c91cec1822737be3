---
namespace: nodeanchor
name: identity
version: 0.1.0
readme: README.md
authors:
  - The nodeanchor.identity maintainers
description: Audit, repair and provision the name, addresses, private NIC and provider ID of Kubernetes nodes
license:
  - GPL-3.0-or-later
tags: [cloud, kubernetes, hetzner, networking]
dependencies: {}
build_ignore:
  - .*
  - "*/__pycache__"
  - "*.tar.gz"
  - Makefile
  - molecule
  - pyproject.toml
  - tests
