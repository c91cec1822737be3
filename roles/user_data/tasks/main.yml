---
- name: Render the cloud-config
  nodeanchor.identity._user_data:
