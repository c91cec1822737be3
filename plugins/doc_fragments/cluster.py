"""Documentation that the modules which talk to the API server share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description: The kubeconfig. By default E(KUBECONFIG), then C(~/.kube/config), then the pod's service account.
    type: path
  context:
    description: The context in the kubeconfig. By default the current one.
    type: str
requirements:
  - kubernetes >= 30.1
notes:
  - Run it where the kubeconfig is, as a rule on C(localhost) and without C(become).
"""
