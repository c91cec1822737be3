---
- name: Observe each host
  nodeanchor.identity._observe:

- name: Plan, or report if nothing is left to do
  nodeanchor.identity._plan:
    scope: "{{ _nodeanchor_scope | default('all') }}"
  run_once: true # noqa: run-once[task]
  register: _nodeanchor_result

- name: Fail on what is left
  ansible.builtin.fail:
    msg: "{{ _nodeanchor_result.failure }}"
  run_once: true # noqa: run-once[task]
  when: _nodeanchor_result.failure != ""

- name: Carry out the plan
  ansible.builtin.include_tasks: round.yml
  when: not _nodeanchor_result.concluded
