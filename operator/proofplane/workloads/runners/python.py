"""Python's runners."""

import re

from proofplane.workloads.runners.base import Runner, calls


def keep_python_hooks(command: str) -> str:
    """A command that sets PYTHONPATH itself would drop the plugin and the import observer."""
    return re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$PROOFPLANE_PYTHON":', command)


PYTEST = Runner(
    name="pytest",
    invoked_by=calls(r"py\.?test(-3)?"),
    detected=lambda files, head: True,
    default_command="python3 -m pytest -q {tests}",
    suffixes=(".py",),
    configuration={
        "pytest.ini": "",
        ".pytest.ini": "",
        "pytest.toml": "",
        ".pytest.toml": "",
        "pyproject.toml": "tool.pytest",
        "tox.ini": "pytest",
        "setup.cfg": "tool:pytest",
    },
    verifiers=("python", "pytest"),
    rewrite=keep_python_hooks,
)

RUNNERS = (PYTEST,)
IN_ANY_COMMAND = PYTEST.verifiers
