# Our `go` goes first on the PATH, so that a `go test` inside a Makefile reports too.
if PROOFPLANE_GO=$(command -v go); then
  export PROOFPLANE_GO PROOFPLANE_GO_VERIFIER="$verifier" PATH="$verifier:$PATH"
  unset PROOFPLANE_GO_RUNNING
fi
