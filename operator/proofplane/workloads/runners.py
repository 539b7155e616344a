"""The test runners: how each is recognised, which files are its own, and how its reporter is switched on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Runner:
    name: str
    invoked: str = r"(?!)"  # Finds the runner in a test command.
    default_command: str = ""
    suffixes: tuple[str, ...] = ("",)  # Of the test files that it can run.
    # Its configuration files, as globs, each with the section that is the runner's ("" for the whole file).
    configuration: Mapping[str, str] = field(default_factory=dict)
    verifiers: tuple[str, ...] = ()  # Folders under verifiers/, each with an environment.sh.
    rewrite: Callable[[str], str] = str
    reads_adapter_line: bool = False


def _keep_python_hooks(command: str) -> str:
    """A command that sets PYTHONPATH itself would drop the plugin and the import observer."""
    return re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$PROOFPLANE_PYTHON":', command)


PYTEST = Runner(
    name="pytest",
    invoked=r"(?<![\w./-])(\S*/)?py\.?test(-3)?(?![\w./-])",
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
    rewrite=_keep_python_hooks,
)
ADAPTER = Runner(name="json-v1", verifiers=("python",), rewrite=_keep_python_hooks, reads_adapter_line=True)
# A command of the user's own, such as `make test`: whichever structured result it turns out to give.
CUSTOM = Runner(
    name="custom",
    configuration=PYTEST.configuration,
    verifiers=PYTEST.verifiers,
    rewrite=_keep_python_hooks,
    reads_adapter_line=True,
)

RUNNERS = {runner.name: runner for runner in (PYTEST, ADAPTER, CUSTOM)}


def invoked_by(command: str) -> Runner:
    return next((runner for runner in RUNNERS.values() if re.search(runner.invoked, command)), CUSTOM)
