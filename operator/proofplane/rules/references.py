"""What tests refer to, judged by the names in their text: data, helpers and the project's own modules."""

import re
from collections.abc import Iterable, Sequence, Set
from posixpath import basename, dirname, splitext

from proofplane.rules import layout
from proofplane.workloads.runners.base import Tree

_DATA = re.compile(
    r".+/.+\.(txt|json[l5]?|ya?ml|[ct]sv|toml|xml|html?|sql|in|out|golden|expected|snap|bin|png|jpe?g|zip|gz)"
)
_USUAL_FOLDERS = {"fixtures", "fixture", "golden", "goldens", "snapshots", "expected", "cases", "samples", "baselines"}
_QUOTED_NAME = re.compile(r"""(?<=["'`/])[\w.-]{1,200}(?=["'`/])""")
_DEFINES_TESTS = re.compile(r"\bdef test|\bunittest\b|\bpytest\b|\bclass \w*Test")
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)


def data_of_tests(changed: Iterable[str], tests: Iterable[str], product: Iterable[str], head: Tree) -> list[str]:
    """Data outside any test folder that tests name and product code does not: fixtures and golden files."""
    names = {
        path: {basename(path), *_USUAL_FOLDERS.intersection(path.split("/"))}
        for path in changed
        if _DATA.fullmatch(path)
    }
    by_tests = _quoted(tests, head) if names else set()
    names = {path: own for path, own in names.items() if own & by_tests}
    by_product = _quoted(product, head) if names else set()
    return [path for path, own in names.items() if own.isdisjoint(by_product)]


def is_only_named_like_a_test(path: str, trees: Iterable[Tree]) -> bool:
    """Such as the product's ab_test.py."""
    texts = [tree.read(path) for tree in trees if path in tree.paths]
    return path.endswith(".py") and all(text is not None and not _DEFINES_TESTS.search(text) for text in texts)


def affected_tests(changed: Sequence[str], all_tests: Set[str], head: Tree) -> list[str]:
    """Changed test files, and the tests that may read a changed data file or import a changed helper."""
    present = sorted(path for path in all_tests if path in head.paths)
    by_folder: dict[str, list[str]] = {}
    for test in present:
        for folder in layout.ancestors(test):
            by_folder.setdefault(folder, []).append(test)
    clues: dict[str, set[frozenset[str]]] = {}
    helpers: dict[str, set[str]] = {}
    for path in set(changed) - all_tests:
        home = next((folder for folder in layout.ancestors(path) if folder in by_folder), "")
        stem = splitext(basename(path))[0]
        if layout.is_data(path):
            clues.setdefault(home, set()).add(frozenset({*dirname(path).removeprefix(home).split("/"), stem} - {""}))
        elif stem not in ("conftest", "__init__"):
            helpers.setdefault(home, set()).add(stem)
    chosen = set(present).intersection(changed)
    # Where a test changed too, a helper's other users are left alone: they are often the whole suite.
    for home, stems in () if chosen else helpers.items():
        chosen.update(test for test in by_folder.get(home, []) if stems & _words_of_imports(head.read(test) or ""))
    for home, groups in clues.items():
        texts = {test: test + (head.read(test) or "") for test in by_folder.get(home, [])}
        mentions = {w: {test for test, text in texts.items() if w in text} for w in frozenset().union(*groups)}
        for group in groups:
            chosen |= set().union(*(mentions[word] for word in group)) or texts.keys()
    return sorted(chosen)


def imported_by(tests: Iterable[str], head: Tree) -> set[str]:
    """The top-level names that these Python tests import."""
    found = (match for test in tests if test.endswith(".py") for match in _IMPORT.findall(head.read(test) or ""))
    return {name for one, several in found for name in re.findall(r"(?:^|,)\s*(\w+)", one or several)}


def _words_of_imports(text: str) -> set[str]:
    lines = (line for line in text.split("\n") if "import" in line or "require(" in line)
    return {word for line in lines for word in re.findall(r"[\w-]+", line)}


def _quoted(paths: Iterable[str], tree: Tree) -> set[str]:
    return {name for path in paths for name in _QUOTED_NAME.findall(tree.read(path) or "")}
