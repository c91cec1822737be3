"""A Kubernetes cluster in namespaces, to run the collection against. See docs/lab.md."""
