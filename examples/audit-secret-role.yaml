---
# Optional, on top of audit-clusterrole.yaml: lets the audit learn the Hetzner CCM's network from its Secret.
# RBAC cannot grant a single key, so this account can then read the Hetzner token in the same Secret too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodeanchor-audit-secret
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    resourceNames: [hcloud]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodeanchor-audit-secret
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodeanchor-audit-secret
subjects:
  - kind: ServiceAccount
    name: nodeanchor-audit
    namespace: kube-system
