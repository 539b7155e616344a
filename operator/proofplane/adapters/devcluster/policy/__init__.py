"""NetworkPolicy enforcement for the node."""
