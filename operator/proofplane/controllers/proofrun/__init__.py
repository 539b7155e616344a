"""ProofRun: one experiment, carried out by Jobs or by local processes."""
