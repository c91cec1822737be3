---
# A Hetzner cluster with a CCM: a stale address, a dead providerID, and a CCM that crashes.
{}
