"""Pure decisions: facts in, a verdict with its reason out."""
