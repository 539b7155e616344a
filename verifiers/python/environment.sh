# The tree's import roots go in the variable, not in sys.path, so that child processes get them too.
export PROOFPLANE_PYTHON="$verifier" PYTHONHASHSEED="$PROOFPLANE_SEED"
roots= rest=$PROOFPLANE_IMPORT_ROOTS:
while [ -n "$rest" ]; do
  case ${rest%%:*} in .) roots=$roots:$tree ;; *) roots=$roots:$tree/${rest%%:*} ;; esac
  rest=${rest#*:}
done
export PYTHONPATH="$verifier$roots${PYTHONPATH:+:$PYTHONPATH}"
