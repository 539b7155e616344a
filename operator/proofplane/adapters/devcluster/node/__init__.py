"""A one-node Kubernetes in Linux namespaces, for machines without a container engine or a registry."""
