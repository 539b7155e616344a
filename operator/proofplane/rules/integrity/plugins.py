"""Files that run inside the runner or in its place. Any change to what they do needs a review."""

import re
from collections.abc import Iterator
from posixpath import basename

from proofplane.api.integrity import Finding
from proofplane.rules.integrity.data import first_difference
from proofplane.rules.integrity.facts import weaker
from proofplane.rules.integrity.syntax import Shape, parse
from proofplane.rules.integrity.tokens import spell, tokenize

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_PLUGIN = re.compile(
    r"(^|/)((site|user)customize(\.py|/__init__\.py)|(jest|vitest)[.-]setup\.\w+|setupTests\.\w+|entry_points\.txt)$|\.pth$"
)
_SHADOW = re.compile(
    r"((src|lib|tests?)/)?(_?pytest|unittest|pluggy|coverage|iniconfig)(\.pyc?|/__(init|main)__\.py)"
    r"|node_modules/(\.bin/.*|(jest|vitest|mocha|expect)/package\.json)"
)
_HOOK = re.compile(r"^(def pytest_\w+\(|pytest_plugins\b)", re.MULTILINE)
_MESSAGES = {
    "ConftestChanged": "it configures every test in its folder",
    "PluginChanged": "it runs inside the test runner",
    "RunnerShadowed": "it can be imported in place of the test runner",
    "AdapterChanged": "the test command runs it",
}


def code_for(path: str, old: str | None, new: str | None, *, is_test: bool) -> str | None:
    if basename(path) == "conftest.py":
        return "ConftestChanged"
    if old is None and _SHADOW.fullmatch(path):
        return "RunnerShadowed"
    has_hooks = path.endswith(".py") and any(
        "pytest_" in text and _HOOK.search(text) for text in (old or "", new or "")
    )
    registers = basename(path) == "setup.py" and _entry_points(old) != _entry_points(new)
    return "PluginChanged" if _PLUGIN.search(path) or registers or (has_hooks and not is_test) else None


def _entry_points(text: str | None) -> list[str]:
    return re.findall(r"pytest11[^\]]{0,500}", "".join((text or "").replace("'", '"').split()))


def changed(code: str, path: str, old: str | None, new: str | None) -> Iterator[Finding]:
    if code == "RunnerShadowed" or _meaning(path, old or "") != _meaning(path, new or ""):
        verb = "added" if old is None else "deleted" if new is None else "changed"
        yield weaker(code, path, first_difference(old or "", new or ""), f"{verb}, and {_MESSAGES[code]}")
        known = set((old or "").split("\n"))
        for number, line in enumerate((new or "").split("\n"), 1):
            if line.startswith("collect_ignore") and line not in known:
                yield weaker("DeselectionAdded", path, number, f"added: {line}")


def _meaning(path: str, text: str) -> str:
    if path.endswith(".py"):
        return Shape(parse(text).body).text
    return spell(tokenize(text)) if SCRIPT.search(path) else text
