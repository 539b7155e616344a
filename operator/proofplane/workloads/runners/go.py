"""go test."""

import re
from collections.abc import Sequence
from posixpath import dirname

from proofplane.workloads.runners.base import Runner, calls


def _packages(files: Sequence[str]) -> list[str]:
    folders = {dirname(file) if file.endswith(".go") else file for file in files}
    return sorted(f"./{folder}" if folder else "." for folder in folders)


GO = Runner(
    name="go",
    invoked_by=calls(r"go +(-C +\S+ +)?test"),
    detected=lambda files, head: True,
    default_command="go test {tests}",
    suffixes=("_test.go",),
    verifiers=("reports", "go"),
    # A path to go would pass by the verifier's stand-in, which then has to call that very program.
    rewrite=lambda command: re.sub(r"(?<![^\s;&|(])([^\s;&|(=]*/go)(?= +test\b)", r"PROOFPLANE_GO=\1 go", command),
    arguments=_packages,
)
