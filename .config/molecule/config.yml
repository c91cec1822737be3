---
# Shared by every scenario. Molecule starts and ends an empty lab; the story is the scenario's test_*.py.
prerun: false
driver:
  name: default
platforms:
  - name: lab
provisioner:
  name: ansible
  playbooks:
    create: ../_shared/create.yml
    destroy: ../_shared/destroy.yml
verifier:
  name: testinfra
  directory: .
  options:
    v: true
    exitfirst: true
    durations: "15"
scenario:
  test_sequence: [create, verify, destroy]
