"""Kubernetes. Nothing that `proofplane check` needs without --cluster imports this."""
