---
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
  throttle: "{{ _nodeanchor_result.batch }}"

- name: Look again
  ansible.builtin.include_tasks: main.yml
