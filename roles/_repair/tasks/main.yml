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

- name: End with the report
  ansible.builtin.meta: end_role
  when: _nodeanchor_result.concluded

- name: Repair the CCM and what has no host
  nodeanchor.identity._repair:
    part: cluster
  run_once: true # noqa: run-once[task]

- name: Repair the workers, a batch at a time
  nodeanchor.identity._repair:
    part: workers

- name: Repair the control planes, one at a time
  nodeanchor.identity._repair:
    part: control_planes

- name: Follow a control plane that has moved
  nodeanchor.identity._repair:
    part: errands

- name: Look again
  ansible.builtin.include_tasks: main.yml
