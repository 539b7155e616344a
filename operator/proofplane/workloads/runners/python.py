"""Python's runners."""

import re
from collections.abc import Sequence
from dataclasses import replace

from proofplane.workloads.runners.base import Runner, Tree, calls


def keep_python_hooks(command: str) -> str:
    """A command that sets PYTHONPATH itself would drop the plugin and the import observer."""
    return re.sub(r"(?<![\w$])PYTHONPATH=", 'PYTHONPATH="$PROOFPLANE_PYTHON":', command)


PYTEST = Runner(
    name="pytest",
    invoked_by=calls(r"py\.?test(-3)?"),
    detected=lambda files, head: True,
    default_command="python3 -m pytest -q --tb=native {tests}",  # Its own style parses each failing file again.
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
    takes_absolute_paths=True,
    rewrite=keep_python_hooks,
)

UNITTEST = Runner(
    name="unittest",
    invoked_by=calls(r"-m ?unittest"),
    default_command="python3 -m unittest {tests}",
    suffixes=(".py",),
    verifiers=("python", "unittest"),
    takes_absolute_paths=True,
    rewrite=keep_python_hooks,
)

# Django refuses paths to files.
DJANGO = replace(
    UNITTEST,
    name="django",
    takes_absolute_paths=False,
    invoked_by=calls(r"(manage\.py|django-admin|-m django) +test"),
    arguments=lambda files: [file.removesuffix(".py").replace("/", ".") for file in files],
)

IN_ANY_COMMAND = ("python", "pytest", "unittest")


def _plain_unittest(files: Sequence[str], head: Tree) -> bool:
    texts = [head.read(file) or "" for file in files]
    needs_pytest = re.compile(r"^((import|from) pytest\b|(async )?def test|class Test\w*(\(\))?:)", re.MULTILINE)
    return all(
        re.search(r"^class \w+\(|\bunittest\b", text, re.MULTILINE) and not needs_pytest.search(text) for text in texts
    )


_HAS_PYTEST = 'import importlib.util as u; exit(not u.find_spec("pytest"))'

# Tests that either runner takes. Only the sandbox knows whether pytest is installed.
EITHER = replace(
    PYTEST,
    name="pytest-or-unittest",
    invoked_by=lambda command, head: False,
    detected=_plain_unittest,
    default_command=(
        f"if python3 -c '{_HAS_PYTEST}'; then {PYTEST.default_command}; else {UNITTEST.default_command}; fi"
    ),
    verifiers=IN_ANY_COMMAND,
)

RUNNERS = (EITHER, PYTEST, UNITTEST, DJANGO)
