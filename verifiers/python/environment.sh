# The tree's import roots go in the variable, not in sys.path, so that child processes get them too.
export PROOFPLANE_PYTHON="$verifier" PYTHONHASHSEED="$PROOFPLANE_SEED"
unset PROOFPLANE_PYTHON_RUNNING PROOFPLANE_UNITTEST
roots= rest=$PROOFPLANE_IMPORT_ROOTS:
while [ -n "$rest" ]; do
  case ${rest%%:*} in .) roots=$roots:$tree ;; *) roots=$roots:$tree/${rest%%:*} ;; esac
  rest=${rest#*:}
done
export PYTHONPATH="$verifier$roots${PYTHONPATH:+:$PYTHONPATH}"

# The working tree's own environment, unless the user chose one, or a set-up command installed into another.
if [ -n "${PROOFPLANE_CHECKOUT-}" ] && [ -z "${VIRTUAL_ENV-}" ] && [ "${CONDA_DEFAULT_ENV:-base}" = base ] &&
  [ ! -e "$step/setup.sh" ]; then
  for venv in "$PROOFPLANE_CHECKOUT/.venv" "$PROOFPLANE_CHECKOUT/venv"; do
    [ -f "$venv/pyvenv.cfg" ] && [ -x "$venv/bin/python" ] || continue
    # No bytecode, because nothing may be written to the working tree.
    export PATH="$venv/bin:$PATH" PYTHONDONTWRITEBYTECODE=1
    break
  done
fi

if ! command -v python3 >/dev/null && command -v python >/dev/null; then
  mkdir "$verifier/bin"
  printf '#!/bin/sh\nexec python "$@"\n' >"$verifier/bin/python3"
  chmod +x "$verifier/bin/python3"
  export PATH="$PATH:$verifier/bin"
fi
