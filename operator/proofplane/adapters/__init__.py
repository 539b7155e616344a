"""Everything that touches Kubernetes, git, processes or disk."""
