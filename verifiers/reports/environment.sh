# For runners whose own formats are read outside the sandbox.
export PROOFPLANE_ATTACH="$verifier/attach" PROOFPLANE_REPORTS="$step/reports"
mkdir "$PROOFPLANE_REPORTS"
