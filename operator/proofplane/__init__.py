"""Proofplane makes a claim earn its effect."""
