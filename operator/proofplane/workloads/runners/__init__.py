"""The test runners: how each is recognised, which files are its own, and how its reporter is switched on."""

from proofplane.workloads.runners import go, javascript, junit, python
from proofplane.workloads.runners.base import Runner

ADAPTER = Runner(name="json-v1", verifiers=("python",), rewrite=python.keep_python_hooks, reads_adapter_line=True)
_KNOWN = (*python.RUNNERS, *javascript.RUNNERS, go.GO)
# A command of the user's own, such as `make test`: whichever structured result it turns out to give.
CUSTOM = Runner(
    name="custom",
    configuration={pattern: section for runner in _KNOWN for pattern, section in runner.configuration.items()},
    verifiers=(*python.IN_ANY_COMMAND, *javascript.IN_ANY_COMMAND, *go.GO.verifiers),
    rewrite=python.keep_python_hooks,
    reads_adapter_line=True,
)

# In the order of trial, for detection. {junit} in a command outranks the program that it calls.
RUNNERS = {runner.name: runner for runner in (junit.JUNIT, *_KNOWN, ADAPTER, CUSTOM)}
