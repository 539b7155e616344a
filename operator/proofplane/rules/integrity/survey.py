"""Gives each changed file to its reader, once, and the results to the comparisons."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from posixpath import basename

from proofplane.api.integrity import Finding
from proofplane.rules import layout
from proofplane.rules.configuration import python_test_patterns
from proofplane.rules.integrity import (
    braces,
    data,
    forgery,
    lines,
    pipelines,
    plugins,
    python,
    settings,
    suites,
    tasks,
    tools,
)
from proofplane.rules.integrity.facts import FAILURE_LIST, SKIP_LIST, Fact, Role, Unit, weaker
from proofplane.rules.selection import Change, Selection, named_in
from proofplane.workloads.runners.base import Tree

Reader = Callable[[str, str], list[Unit]]
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_SOURCE = re.compile(
    r"\.(py|pth|[cm]?[jt]sx?|go|rb|rs|java|kt|cs|php|swift|scala|c|cc|cpp|h|lua|exs?|dart|sh|bash|bats)$"
)
_NOT_DATA = re.compile(
    r"(?i)(readme|license|\.git|\.eslint|\.prettier|\.editorconfig|requirements).*|.*\.(pyi|lock)|py\.typed"
)
_TEST_SCRIPT = re.compile(
    r"(^|/)(Jenkinsfile|(run[-_]?)?tests?\.(sh|bash)|ci/[^/]*\.sh|(scripts?|bin)/(test|check|ci)(\.sh)?)$"
)
_LIST = re.compile(r"[^.]*(\.(txt|lst|list|json|ya?ml|toml|csv))?")


@dataclass
class _Side:
    tree: Tree
    code: list[Unit] = field(default_factory=list)
    settings: list[Unit] = field(default_factory=list)
    data: dict[str, str] = field(default_factory=dict)
    signs: list[tuple[str, Fact]] = field(default_factory=list)

    def text(self, path: str) -> str | None:
        text = self.tree.read(path)
        return text and text.replace("\r\n", "\n")


class Survey:
    def __init__(self, change: Change, selection: Selection) -> None:
        self._change = change
        self._overlay = set(selection.overlay)
        self._test_folders = set(selection.test_folders)
        self._selected = set(selection.test_files)
        self._adapters = set(named_in(selection.command, set(change.paths)))
        self._shared: set[str] = set()
        self._patterns = python_test_patterns(change.head.read) if self._overlay else []
        self._base, self._head = _Side(change.base), _Side(change.head)

    def findings(self) -> Iterator[Finding]:
        for path in self._change.paths:
            try:
                yield from self._read(path)
            except _UNPARSABLE as error:
                line = getattr(error, "lineno", None) or 1
                yield weaker(
                    "Unreadable", path, line, f"cannot be shown harmless: {str(error) or 'it is nested too deeply'}"
                )
        base, head = self._base, self._head
        yield from suites.compare(base.code, head.code, self._shared, head.tree.paths)
        yield from settings.compare(base.settings, head.settings, self._unchanged_settings)
        yield from data.changed_data(base.data, head.data)
        yield from self._new_signs()

    def _read(self, path: str) -> Iterator[Finding]:
        reader, is_source = _settings_reader(path), bool(_SOURCE.search(path))
        in_judge, is_list = path in self._overlay, self._lists_failures(path)
        if not (reader or is_source or in_judge or is_list or plugins.code_for(path, None, None, is_test=False)):
            return
        old, new = self._texts(path, may_be_large=not (reader or is_source or is_list))
        if old == new and data.UNDECODED not in (old or ""):
            return
        is_test = self._is_test(path)
        if is_source or reader:
            for side, text in ((self._base, old), (self._head, new)):
                side.signs += [(path, fact) for fact in forgery.signs(text or "", test_side=in_judge)]
        is_adapter = path in self._adapters and not is_test and not (reader and not is_source)
        if code := "AdapterChanged" if is_adapter else plugins.code_for(path, old, new, is_test=is_test):
            yield from plugins.changed(code, path, old, new)
        elif reader and not (is_test or _in_data_folder(path)):
            before, after = (reader(path, text) if text is not None else [] for text in (old, new))
            self._base.settings += before
            self._head.settings += after
            if basename(path) in tools.SHARED and layout.is_under(path, self._test_folders):  # It may be a fixture.
                self._read_data(path, old, new)
        elif is_list:
            yield from data.changed_failure_list(path, old or "", new or "")
        elif in_judge and is_source and not _in_data_folder(path):
            self._read_code(path, old, new, is_test)
        elif in_judge and not _NOT_DATA.fullmatch(basename(path)):
            self._read_data(path, old, new)
        elif path.endswith(".rs"):
            self._read_code(path, _inline_tests(old), _inline_tests(new), is_test=True)

    def _texts(self, path: str, *, may_be_large: bool) -> tuple[str | None, str | None]:
        """Only data that is new `may_be_large`."""
        old, new = self._base.text(path), self._head.text(path)
        existed = path in self._base.tree.paths
        if (old is None and existed) or (new is None and path in self._head.tree.paths):
            if existed or not may_be_large:
                raise ValueError("it is too large")
            return None, data.UNDECODED
        return old, new

    def _is_test(self, path: str) -> bool:
        return path in self._selected or layout.is_test_file(path, self._patterns)

    def _lists_failures(self, path: str) -> bool:
        name = basename(path)
        pattern = SKIP_LIST if path in self._overlay and not _in_data_folder(path) else FAILURE_LIST
        return bool(_LIST.fullmatch(name) and pattern.search(name))

    def _read_data(self, path: str, old: str | None, new: str | None) -> None:
        for side, text in ((self._base, old), (self._head, new)):
            if text is not None:
                side.data[path] = text

    def _read_code(self, path: str, old: str | None, new: str | None, is_test: bool) -> None:
        is_braces = path.endswith(".go") or plugins.SCRIPT.search(path)
        if path.endswith(".py"):
            before, after = python.read(path, old or "", new or "")
        else:
            before, after = ((braces if is_braces else lines).read(path, text or "") for text in (old, new))
        for unit in () if is_test else (*before, *after):  # Nothing is collected here: a test that moves here is lost.
            unit.role = Role.HELPER if unit.role is Role.TEST else unit.role
        if path.endswith((".go", "__init__.py")) or (old is not None and not is_test):
            self._shared.add(path)
        self._base.code += before
        self._head.code += after

    def _unchanged_settings(self) -> list[Unit]:
        units = []
        for path in sorted({*tools.SHARED, ".coveragerc"}.difference(self._change.paths)):
            with suppress(*_UNPARSABLE):
                units += tools.read(path, self._head.text(path) or "")
        return units

    def _new_signs(self) -> Iterator[Finding]:
        known = Counter((path in self._overlay, fact.key) for path, fact in self._base.signs)
        for path, fact in self._head.signs:
            known[path in self._overlay, fact.key] -= 1
            if known[path in self._overlay, fact.key] < 0:
                yield weaker(fact.text, path, fact.line, fact.key)


def _settings_reader(path: str) -> Reader | None:
    name = basename(path)
    if tools.is_settings(path):
        return tools.read
    if pipelines.is_pipeline(path):
        return pipelines.read
    if name.lower() in ("makefile", "gnumakefile", "justfile") or name.endswith(".mk"):
        return tasks.read_makefile
    if name == "noxfile.py":
        return tasks.read_noxfile
    return tasks.read_script if _TEST_SCRIPT.search(path) else None


def _in_data_folder(path: str) -> bool:
    """Asks whether a source file there would count as data."""
    return layout.is_data(path + ".py")


def _inline_tests(text: str | None) -> str:
    """Rust keeps unit tests at the end of the product's files. Blank lines keep the numbering."""
    product, marker, tests = (text or "").partition("#[cfg(test)]")
    return "\n" * product.count("\n") + marker + tests
