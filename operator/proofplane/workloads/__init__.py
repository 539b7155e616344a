"""Specs turned into manifests and sandbox steps."""
