"""Reduces a shell command to the parts that decide what is checked, and whether a failure counts."""

import re
from collections.abc import Iterator, Sequence

from proofplane.rules.integrity.facts import Fact, Kind

JUDGES = re.compile(
    r"(?<![a-z])((py|unit|vi|doc|c|next)?test(s|ing|env)?|tox|nox|jest|mocha|rspec|phpunit|cov|coverage|codecov|c8"
    r"|nyc|(?<!twine )check|verify|e2e|(es)?lint|mypy|pyright|ruff|flake8|pre-commit|alls-green)(?![a-z])",
    re.IGNORECASE,
)
_TOLERANCE = re.compile(
    r"\|\| ?(true\b|:|echo\b|exit 0|/bin/true)|; ?(true|exit 0)\b|^exit 0|\bset \+(e|o pipefail)|^- ?[a-z$@{]"
    r"|--(exit-zero|passWithNoTests|suppress-no-test-exit-code|suppress-tests-failed-exit-code|reruns)"
)
_ROUTINE = re.compile(
    r"(sudo )?((\S{0,80}python[\d.]* -m |uv )?pip3? |(npm|pnpm|yarn|bundle) (ci|i|install)\b|twine "
    r"|(uv|poetry|pdm|flit) (sync|install|venv)"
    r"|apt(-get)? |brew |go mod |(echo|printf|ls|pwd|mkdir)\b[^>]*$|set -\w+( pipefail)?$|\S+ (--version|-V+)$)"
)
_WORDS = re.compile(r"""(?:"[^"]*+"?|'[^']*+'?|[^\s"'])++""")
_COSMETIC = re.compile(
    r"-(v+|q+|r[a-zA-Z]+|s|l)|--(verbose|quiet|show-missing|showlocals|strict-markers|strict-config|locked|frozen)"
    r"|--(tb|colou?r|durations|cov-report|junit-?xml|reporter|test-reporter)(=.*)?"
)
_VALUED = {
    **dict.fromkeys(("--fail-under", "--cov-fail-under", "--lines", "--branches", "--functions"), Kind.THRESHOLD),
    **dict.fromkeys(("--source", "--cov"), Kind.MEASURED),
    "--omit": Kind.UNMEASURED,
    **dict.fromkeys(("-k", "-m", "--deselect", "--ignore", "--ignore-glob", "--exclude", "--grep"), Kind.DESELECTION),
    **dict.fromkeys(("-run", "-skip", "--testPathIgnorePatterns", "--testNamePattern", "-t"), Kind.DESELECTION),
    **dict.fromkeys(("--test-name-pattern", "--test-skip-pattern", "--testPathPattern"), Kind.DESELECTION),
    "-p": Kind.PLUGIN,
}
_DESELECTING = {"--collect-only", "--co", "--lf", "--last-failed", "-short", "--test-only", "--onlyChanged", "--notest"}
_VERSION = re.compile(r"(?<![\w.])v?\d++(\.(\d++|x))++|(?<=@)v?[0-9a-f.]++|(?<=py)\d++")


def versionless(text: str) -> str:
    return _VERSION.sub("N", " ".join(text.split()))


def script(text: str, first_line: int, scope: str = "") -> Iterator[Fact]:
    pending = ""
    for number, raw in enumerate(text.split("\n"), first_line):
        line = raw.partition(" #")[0].strip()
        if line.endswith("\\"):
            pending += line[:-1] + " "
        elif not line.startswith("#"):
            yield from _line(" ".join((pending + line).split()), number, scope)
            pending = ""
    yield from _line(pending, first_line, scope)


def _line(line: str, number: int, scope: str) -> Iterator[Fact]:
    if _TOLERANCE.search(line):
        yield Fact(Kind.TOLERANCE, scope + versionless(line), number, line)
    for part in re.split(r"&&|;", line):
        if words := words_of(part):
            yield from command(words, number, scope)


def command(words: Sequence[str], line: int, scope: str = "") -> Iterator[Fact]:
    text = " ".join(words)
    if _ROUTINE.match(text.lstrip("@")):
        return
    core: list[str] = []
    yield from options(words, line, core)
    kind = Kind.CHECK if JUDGES.search(" ".join(core)) and not _edits_files(core) else Kind.OPTION
    yield Fact(kind, scope + versionless(" ".join(core)), line, text)


def _edits_files(words: Sequence[str]) -> bool:
    editors = {"rm", "mv", "cp", "sed", "git", "echo", "printf", "cat", "touch", "find", "export", "cd", "if"}
    return bool(words) and words[0].lstrip("@") in editors


def options(words: Sequence[str], line: int, rest: list[str]) -> Iterator[Fact]:
    """The options that have a meaning of their own. Other words are appended to `rest`."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        previous = rest[-1] if rest else ""
        if word == "-m" and previous == "report":
            continue
        runs_module = word == "-m" and (previous.startswith("-") or re.search(r"python|run|^py$", previous, re.I))
        if name in _VALUED and not (runs_module and "pytest" not in rest[:8]) and (equals or name != "--cov"):
            value = (value if equals else next(remaining, "")).strip("\"'")
            yield valued(_VALUED[name], name, value, line)
        elif word in _DESELECTING:
            yield Fact(Kind.DESELECTION, word, line, word)
        elif not _COSMETIC.fullmatch(word):
            rest.append(word.replace("'", "").replace('"', ""))


def valued(kind: Kind, name: str, value: str, line: int) -> Fact:
    """Coverage settings are keyed without their spelling, because they move between commands and files."""
    text = f"{name} {value}"
    if kind is Kind.THRESHOLD:
        metric = next((each for each in ("branches", "functions", "statements", "patch") if each in name), "lines")
        if number := re.fullmatch(r"(\d{1,3}(\.\d{1,9})?)%?", value):
            return Fact(kind, f"{metric} {number[1]}", line, text)
        return Fact(Kind.OPTION, text, line, text)
    return Fact(kind, value if kind in (Kind.MEASURED, Kind.UNMEASURED) else text, line, text)


def words_of(text: str) -> list[str]:
    return _WORDS.findall(text)
