---
# The least access that the audit playbook needs. It reads no Secret and can change nothing.
# audit-secret-role.yaml adds the one Secret that holds the Hetzner CCM's network.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodeanchor-audit
  namespace: kube-system
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodeanchor-audit
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # The cloud controller manager and the CNI can have any name, in any namespace.
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [list]
  # Add the name of any ConfigMap from which your cloud controller manager takes variables.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
    resourceNames:
      - kube-root-ca.crt
      - kubeadm-config
      - kube-proxy
      - calico-config
      - canal-config
      - cilium-config
      - kube-flannel-cfg
      - rke2-canal-config
  # The addresses that the API servers advertise.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get]
    resourceNames: [kubernetes]
  - apiGroups: [cilium.io]
    resources: [ciliumnodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodeanchor-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodeanchor-audit
subjects:
  - kind: ServiceAccount
    name: nodeanchor-audit
    namespace: kube-system
---
# Static pods: the controller manager's pod CIDR, and a cloud controller manager that runs as one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodeanchor-audit
  namespace: kube-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodeanchor-audit
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodeanchor-audit
subjects:
  - kind: ServiceAccount
    name: nodeanchor-audit
    namespace: kube-system
