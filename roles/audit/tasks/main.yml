---
- name: Observe each host
  nodeanchor.identity._observe:

- name: Compare the hosts, the cloud and the cluster
  nodeanchor.identity._audit:
  run_once: true # noqa: run-once[task]
  register: _nodeanchor_result

- name: Fail on what was found
  ansible.builtin.fail:
    msg: "{{ _nodeanchor_result.failure }}"
  run_once: true # noqa: run-once[task]
  when: _nodeanchor_result.failure != ""
