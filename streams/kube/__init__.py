"""The Kubernetes bridge. Only `credentials`, and what imports it, needs the `kube` extra."""
