"""What Proofplane needs to know about a test runner."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tree:
    paths: Set[str]
    read: Callable[[str], str | None]  # None for a file that is absent, or too large to inspect.


@dataclass(frozen=True)
class Runner:
    name: str
    # Whether a test command calls this runner, given HEAD's tree.
    invoked_by: Callable[[str, Tree], bool] = lambda command, head: False
    # Whether these test files, all with one of its suffixes, are this runner's.
    detected: Callable[[Sequence[str], Tree], bool] = lambda files, head: False
    default_command: str = ""
    suffixes: tuple[str, ...] = ("",)  # Of the test files that it can run.
    # Its configuration files, as globs, each with the runner's sections, space-separated ("" for the whole file).
    configuration: Mapping[str, str] = field(default_factory=dict)
    verifiers: tuple[str, ...] = ()  # Folders under verifiers/, each with an environment.sh.
    rewrite: Callable[[str], str] = str  # The command, with the reporter switched on.
    arguments: Callable[[Sequence[str]], Sequence[str]] = list  # What stands for these files in {tests}.
    takes_absolute_paths: bool = False
    reads_adapter_line: bool = False
    collects_file_by_file: bool = False  # So when it is stopped, there may be tests that it has not yet named.


def calls(program: str) -> Callable[[str, Tree], bool]:
    """Finds a program, given as a regular expression, among the words of a command."""
    return lambda command, _: re.search(rf"(?<![\w./-])(\S*/)?({program})(?![\w./-])", command) is not None
