"""JavaScript's runners. One verifier serves all three: it attaches to whichever of them the command starts."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from proofplane.workloads.runners.base import Runner, Tree, calls

_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
_PROGRAMS = {
    "vitest": calls(r"vitest(\.mjs)?"),
    "jest": calls(r"jest(\.js)?"),
    "node": calls(r"(node|tsx)(\s+[^\s;&|]+)*?\s+--test"),
}
_MODULES = {"vitest": "vitest", "@jest/globals": "jest", "node:test": "node"}
_IMPORT = re.compile(rf"""\b(?:from|import|require)\s*\(?\s*['"]({"|".join(_MODULES)})['"]""")
_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn)\s+(?:(?:-\S+|run|run-script)\s+)*([\w:.-]+)")
IN_ANY_COMMAND = ("javascript",)


def _manifest(head: Tree, folder: PurePosixPath) -> dict[str, Any]:
    try:
        return _object(json.loads(head.read(str(folder / "package.json")) or "{}"))
    except (ValueError, RecursionError):
        return {}


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _started_by(command: str, head: Tree, folder: PurePosixPath) -> Iterator[str]:
    """The runners that a command names, itself or through package scripts."""
    scripts = _object(_manifest(head, folder).get("scripts"))
    commands = [command]
    for text in commands:
        yield from (name for name, called in _PROGRAMS.items() if called(text, head))
        names = ("test" if name == "t" else name for name in _SCRIPT.findall(text))
        commands.extend(str(scripts.pop(name)) for name in names if name in scripts)


def _clues(file: str, head: Tree) -> Iterator[str]:
    """The runners that a test file may be for, likeliest first."""
    yield from (_MODULES[module] for module in _IMPORT.findall(head.read(file) or ""))
    for folder in PurePosixPath(file).parents:
        yield from _started_by("npm test", head, folder)
        manifest = _manifest(head, folder)
        for name in ("vitest", "jest"):
            configurations = (str(folder / f"{name}.config{suffix}") for suffix in (*_SUFFIXES, ".json"))
            if name in manifest or any(path in head.paths for path in configurations):
                yield name
        dependencies = _object(manifest.get("dependencies")) | _object(manifest.get("devDependencies"))
        yield from (name for name in ("vitest", "jest") if name in dependencies)


def _likeliest(files: Sequence[str], head: Tree) -> str | None:
    votes = Counter(filter(None, (next(_clues(file, head), None) for file in files)))
    return max(votes, key=votes.__getitem__, default=None)


def _hold_to_selection(command: str) -> str:
    """A package script can run more than the files that it is given; this has the reporter leave those out."""
    return f"export PROOFPLANE_JS_SELECTED=1\n{command}" if "{tests}" in command else command


def _runner(name: str, default_command: str, *configuration: str) -> Runner:
    return Runner(
        name=name,
        invoked_by=lambda command, head: next(_started_by(command, head, PurePosixPath()), None) == name,
        detected=lambda files, head: _likeliest(files, head) == name,
        default_command=default_command,
        suffixes=_SUFFIXES,
        # Overlaying a file that the product shares can hide a fix, but different settings on each side can fake one.
        configuration={"package.json": "jest scripts.test", **dict.fromkeys(configuration, "")},
        verifiers=IN_ANY_COMMAND,
        rewrite=_hold_to_selection,
        collects_file_by_file=True,
    )


RUNNERS = (
    _runner("node", "node --test {tests}"),
    _runner("jest", "jest {tests}", "jest.config.*", "jest[.-]setup.*", "setupTests.*"),
    _runner(
        "vitest",
        "vitest run {tests}",
        *("vitest.config.*", "vitest.workspace.*", "vitest[.-]setup.*", "setupTests.*", "vite.config.*"),
    ),
)
