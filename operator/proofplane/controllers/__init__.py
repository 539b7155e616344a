"""One controller per kind: gather, decide, apply."""
