# unittest has no plugins: sitecustomize.py installs the reporter when a process imports it.
export PROOFPLANE_PYTHON="$PROOFPLANE_PYTHON:$verifier" PYTHONPATH="$verifier:$PYTHONPATH" PROOFPLANE_UNITTEST=1
