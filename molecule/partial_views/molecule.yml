---
# The audit with less than full access: least RBAC, no root, no SSH, a lost host and no API server.
{}
