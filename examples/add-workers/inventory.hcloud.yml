---
# The token comes from HCLOUD_TOKEN.
plugin: nodeanchor.identity.hcloud
# prepare acts on the whole inventory. Add a label_selector if the project holds more than this cluster.
