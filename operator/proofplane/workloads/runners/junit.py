"""Any command that writes JUnit XML."""

import re

from proofplane.workloads.runners.base import Runner
from proofplane.workloads.runners.python import PYTEST, keep_python_hooks

_PART = re.compile(r"""\\.|'[^']*'|"(\\.|[^"\\])*"|\{junit\}""", re.DOTALL)
_PATH_INSIDE = {"'": "'\"$PROOFPLANE_JUNIT\"'", '"': "${PROOFPLANE_JUNIT}"}


def _name_the_report(command: str) -> str:
    """Only the sandbox knows the path, so a variable has to expand in whatever quotes stand around {junit}."""
    return _PART.sub(
        lambda part: part[0].replace("{junit}", _PATH_INSIDE.get(part[0][0], '"$PROOFPLANE_JUNIT"')), command
    )


JUNIT = Runner(
    name="junit",
    invoked_by=lambda command, head: "{junit}" in command,
    configuration=PYTEST.configuration,
    verifiers=("python", "reports", "junit"),
    rewrite=lambda command: _name_the_report(keep_python_hooks(command)),
)
