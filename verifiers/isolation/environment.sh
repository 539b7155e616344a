export PROOFPLANE_PROBE="$verifier/isolation_probe.py"
