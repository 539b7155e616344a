"""Watches unittest import test files, so that one which fails or hangs is named, and the others still load."""

from __future__ import annotations

import os
import sys
import unittest
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, Iterator

from proofplane_events import OWNER, TREE, describe, emit, portable

_reported: set[str] = set()


def _file_of(module: str) -> str | None:
    for root in sys.path:
        stem = os.path.join(os.path.abspath(root), *module.split("."))
        for path in (os.path.join(stem, "__init__.py"), stem + ".py"):
            if path.startswith(TREE + os.sep) and os.path.isfile(path):
                return path
    return None


def report_unloadable(module: str, error: BaseException) -> None:
    file = portable(_file_of(module) or "")
    file = os.path.dirname(file) if os.path.basename(file) == "__init__.py" else file
    if file not in _reported:
        _reported.add(file)
        emit("uncollectable", file=file, skipped=isinstance(error, unittest.SkipTest), error=describe(error))


@contextmanager
def _importing(module: str) -> Iterator[None]:
    emit("collect", file=portable(_file_of(module) or ""))
    os.environ[OWNER] = "1"
    try:
        yield
    except BaseException as error:
        report_unloadable(module, error)
        raise
    finally:
        os.environ.pop(OWNER, None)
        emit("collect", file="")


def _importable(name: str, path: str) -> str:
    """Outside a package a test expects its neighbours on the path, as under `discover`."""
    folder, file = os.path.split(path)
    if os.path.exists(os.path.join(folder, "__init__.py")):
        return name
    sys.path.append(folder)
    # A plain folder named test loses to the standard library's package of that name.
    top = find_spec(name.partition(".")[0])
    shadowed = top is not None and top.has_location and not str(top.origin).startswith(TREE + os.sep)
    return file[: -len(".py")] if shadowed else name


def install() -> None:
    loader: Any = unittest.TestLoader
    by_name, by_discovery = loader.loadTestsFromName, loader._get_module_from_name

    def load_named(self: Any, name: str, module: object = None) -> Any:
        path = None if module or OWNER in os.environ else _file_of(name)
        if path is not None:
            name = _importable(name, path)
            try:
                with _importing(name):
                    __import__(name)
            except (Exception, SystemExit) as error:
                # unittest survives only an ImportError here. This is what it puts in such a file's place.
                return self.suiteClass([unittest.loader._FailedTest(name, error)])  # type: ignore[attr-defined]
        return by_name(self, name, module)

    def load_discovered(self: Any, name: str) -> Any:
        if OWNER in os.environ:
            return by_discovery(self, name)
        with _importing(name):
            return by_discovery(self, name)

    loader.loadTestsFromName, loader._get_module_from_name = load_named, load_discovered
