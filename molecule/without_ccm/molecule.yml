---
# A cluster with no CCM: bad input, public addresses, a renamed host, and missing ExternalIPs.
{}
