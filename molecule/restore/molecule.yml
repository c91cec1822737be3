---
# Three control planes after an etcd restore: a stale address and a dead providerID.
{}
