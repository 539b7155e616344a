"""Reads the settings of test runners and coverage tools, and the test scripts of a package."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname

from proofplane.rules.integrity import commands
from proofplane.rules.integrity.documents import Leaf, leaves
from proofplane.rules.integrity.facts import Fact, Kind, Role, Unit

SHARED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_OWN = re.compile(
    r"\.?(?P<tool>pytest|tox|coverage|codecov|jest|vitest|vite|mocha|nyc|c8|ava|karma|playwright|cypress)"
    r"(rc|\.config|\.conf|\.workspace)?(\.(ini|toml|ya?ml|jsonc?|[cm]?[jt]s))?"
)
_HARMLESS = re.compile(
    r"markers|minversion|min_version|requires|description|labels|log_\w+|junit_\w+|console_output_style|cache_dir"
    r"|show_missing|skip_covered|skip_empty|precision|sort|title|directory|output|relative_files|parallel|verbose"
    r"|reporters?|coverageReporters|coverageDirectory|comment|deps|extras|dependency_groups|base_?python|\$schema"
    r"|package|wheel_build_env|isolated_build|pass_?env|allowlist_externals|constrain_package_deps|runner|skip_install"
    r"|use_frozen_constraints|html|paths"
)
_MEANINGS = {
    Kind.THRESHOLD: "fail_under lines branches functions statements target",
    Kind.MEASURED: "source source_pkgs source_dirs",
    Kind.UNMEASURED: "omit exclude_lines exclude_also partial_branches coveragePathIgnorePatterns",
    Kind.DESELECTION: "norecursedirs testPathIgnorePatterns modulePathIgnorePatterns exclude ignore testNamePattern",
    Kind.INCLUSION: "testpaths python_files python_classes python_functions testMatch testRegex roots include spec",
    Kind.MATRIX: "envlist env_list",
    Kind.TOLERANCE: "ignore_errors ignore_outcome passWithNoTests informational skip_missing_interpreters",
    Kind.CHECK: "xfail_strict strict_xfail strict strict_markers strict_config branch check-coverage",
}
_KINDS = {name: kind for kind, names in _MEANINGS.items() for name in names.split()}


def is_settings(path: str) -> bool:
    name = basename(path)
    own = _OWN.fullmatch(name)
    return name in SHARED or bool(own and re.search(r"rc\b|\.(conf|workspace)|(?<!ge)\.(ini|toml|ya?ml)$", name))


def read(path: str, text: str) -> list[Unit]:
    units: dict[str, Unit] = {}
    if basename(path).lstrip(".") in ("pytest.ini", "pytest.toml"):  # Even when empty, it hides the other files.
        units["precedence"] = Unit(
            Role.SETTINGS, path, path, 1, [Fact(Kind.DESELECTION, path, 1, f"{path} takes over")]
        )
    for leaf in leaves(path, text):
        if owner := _owner(basename(path), leaf):
            role, name, inner = owner
            unit = units.setdefault(name, Unit(role, path, name, leaf.line, group=dirname(path)))
            unit.facts += _facts(name, Leaf(inner, leaf.value, leaf.line))
    return [unit for unit in units.values() if unit.role is Role.SETTINGS or is_judge(unit)]


def is_judge(job: Unit) -> bool:
    return bool(commands.JUDGES.search(job.name.removeprefix("testenv:")) or job.of(Kind.CHECK))


def _owner(file: str, leaf: Leaf) -> tuple[Role, str, tuple[str, ...]] | None:
    """The tool or job that a leaf configures, and its path there."""
    path = leaf.path
    if "pytest11" in path:
        return Role.SETTINGS, "pytest11", path[-1:]
    if file not in SHARED and (own := _OWN.fullmatch(file)):
        if own["tool"] == "vite" and "test" not in path:
            return None
        path = path if path[:1] == (own["tool"],) else (own["tool"], *path)
    elif file == "pyproject.toml":
        path = path[1:] if path[:1] == ("tool",) else ()
    if not path:
        return None
    if path[0].startswith("testenv"):
        path = ("tox", *path)
    match tuple(part for part in (*path[0].removeprefix("tool:").split(":"), *path[1:]) if part != "ini_options"):
        case ("tox", "env", name, *rest):
            return Role.JOB, f"testenv:{name}", tuple(rest)
        case ("tox", name, *rest) if name.startswith("testenv") or name == "env_run_base":
            return Role.JOB, name.replace("env_run_base", "testenv"), tuple(rest)
        case ("scripts", "pretest" | "posttest" as name):  # npm runs these unasked.
            return Role.SETTINGS, name, (name,)
        case ("scripts", name) | ("hatch" | "pdm" | "poe", *_, "scripts" | "tasks", name):
            return Role.JOB, name, ("commands",)
        case (tool, *rest) if _OWN.fullmatch(tool):
            return Role.SETTINGS, tool, tuple(part for part in rest if part != tool)
    return None


def _facts(tool: str, leaf: Leaf) -> Iterator[Fact]:
    path = [part for part in leaf.path if not part.startswith("#")]
    key, name = path[-1] if path else "", ".".join(path)
    if tool == "pytest11":
        yield Fact(Kind.PLUGIN, leaf.value, leaf.line, f"pytest11 entry point {leaf.value}")
    elif key.startswith("commands"):
        yield from commands.script(leaf.value, leaf.line)
    elif key == "addopts":
        rest: list[str] = []
        yield from commands.options(commands.words_of(leaf.value), leaf.line, rest)
        yield from (Fact(Kind.OPTION, word, leaf.line, f"addopts {word}") for word in rest)
    elif not any(map(_HARMLESS.fullmatch, path[:1] + path[-1:])):
        kind = _KINDS.get(key, Kind.OPTION)
        for value in _values(kind, leaf.value):
            if key == "filterwarnings":
                kind = Kind.CHECK if value.startswith("error") else Kind.TOLERANCE
            if not (value.lower() == "false" and kind in (Kind.CHECK, Kind.TOLERANCE)):
                yield commands.valued(kind, name.replace("env_list", "envlist"), value, leaf.line)


def _values(kind: Kind, text: str) -> list[str]:
    if kind is Kind.MATRIX:
        groups = re.findall(r"([\w.-]++)(?:\{([^{}]*+)\})?", text)
        return [stem[:100] + each.strip() for stem, choices in groups for each in choices.split(",")]
    parts = text.split() if kind in (Kind.INCLUSION, Kind.MEASURED) else text.split("\n")
    return [part.strip().lower() if part in ("True", "False") else part.strip() for part in parts if part.strip()]
