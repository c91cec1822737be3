---
- name: Read the variables
  nodeanchor.identity._prepare_claims:
  register: _nodeanchor_claimed

- name: Check that no two hosts claim one name or address # noqa: run-once[task]
  nodeanchor.identity._prepare_distinct:
  run_once: true

- name: Give each new node its identity
  nodeanchor.identity._prepare:
    scope: "{{ _nodeanchor_scope | default('all') }}"
  register: _nodeanchor_prepared
