"""The unittest reporter. It wraps TestSuite.run, which every runner built on unittest goes through."""

from __future__ import annotations

import os
import re
import sys
import unittest
from typing import Any, Callable, Iterator

import proofplane_unittest_loader as loader
from proofplane_events import OWNER, Ending, emit, locate, portable, request

_FIXTURE = re.compile(r"(setUp|tearDown)(?:Class|Module) \((.*)\)")


def _leaves(suite: Any) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from _leaves(test)
        elif test is not None:
            yield test


def _prune(suite: Any, kept: set[int]) -> None:
    """In place, because a project's own kind of suite may do work around its tests."""
    suite._tests = [test for test in suite._tests if isinstance(test, unittest.BaseTestSuite) or id(test) in kept]
    for test in suite._tests:
        if isinstance(test, unittest.BaseTestSuite):
            _prune(test, kept)


def _class_name(test: object) -> str:
    return f"{type(test).__module__}.{type(test).__qualname__}"


def _case(test: Any) -> dict[str, Any]:
    kind, method = type(test), getattr(test, "_testMethodName", "")
    file = portable(os.path.abspath(getattr(sys.modules.get(kind.__module__), "__file__", None) or "/"))
    function = f"{file}::{kind.__qualname__}::{method}"
    # Doctests and generated scenarios share a method, and differ in their own id.
    variant = "" if test.id() == f"{_class_name(test)}.{method}" else f"[{portable(test.id())}]"
    return {"id": function + variant, "file": file, "function": function, **locate(getattr(kind, method, None))}


class Reporter:
    """Hears what the runner's own result object is told, before it is."""

    def __init__(self, suite: Any) -> None:
        asked = request()
        only, skip = asked["only"], set(asked["skip"])
        self.tests: dict[int, tuple[Any, str]] = {}
        self.endings: dict[int, Ending] = {}
        self.ended: set[int] = set()
        cases = []
        for test in _leaves(suite):
            if type(test).__module__ == "unittest.loader":
                loader.report_unloadable(test._testMethodName, getattr(test, "_exception", unittest.SkipTest("")))
                continue
            case = _case(test)
            if only is None or case["function"] in only:
                cases.append(case)
                if case["id"] not in skip:
                    self.tests[id(test)] = test, case["id"]
        emit("cases", cases=cases)
        _prune(suite, set(self.tests))

    def listen(self, result: Any) -> None:
        def relay(ours: Callable[..., None], theirs: Callable[..., None]) -> Callable[..., None]:
            def both(*arguments: Any) -> None:
                ours(*arguments)
                theirs(*arguments)

            return both

        listeners: dict[str, Callable[..., None]] = {
            "startTest": self.start,
            "stopTest": self.stop,
            "addSuccess": lambda test: self.record(test, "passed"),
            "addFailure": lambda test, raised: self.record(test, "failed", raised[1]),
            "addError": lambda test, raised: self.record(test, "failed", raised[1]),
            "addSkip": lambda test, reason: self.record(test, "skipped", unittest.SkipTest(reason)),
            "addExpectedFailure": lambda test, raised: self.record(test, "xfailed", raised[1]),
            "addUnexpectedSuccess": lambda test: self.record(test, "error", AssertionError("unexpected success")),
            "addSubTest": self.record_subtest,
        }
        for name, listener in listeners.items():
            if hasattr(result, name):
                setattr(result, name, relay(listener, getattr(result, name)))
        result.failfast = False

    def start(self, test: object) -> None:
        key = id(test)
        if key in self.tests and key not in self.endings and key not in self.ended:
            self.endings[key] = Ending()
            emit("start", id=self.tests[key][1])

    def stop(self, test: object) -> None:
        ending = self.endings.pop(id(test), None)
        if ending is not None:
            self.ended.add(id(test))
            ending.report(self.tests[id(test)][1])

    def record_subtest(self, test: object, subtest: object, raised: Any) -> None:
        self.record(test, "failed" if raised else "passed", raised[1] if raised else None)

    def record(self, test: Any, outcome: str, error: BaseException | None = None) -> None:
        parent = self.endings.get(id(getattr(test, "test_case", None)))
        if id(test) in self.endings:
            self.endings[id(test)].record(outcome, error)
        elif parent is not None:
            parent.record(parent.outcome or outcome, error)  # A skipped subtest does not undo a pass.
        elif fixture := _FIXTURE.fullmatch(getattr(test, "description", "")):
            self.record_fixture(fixture[1], fixture[2], "skipped" if outcome == "skipped" else "error", error)

    def record_fixture(self, phase: str, owner: str, outcome: str, error: BaseException | None) -> None:
        """unittest reports a class's or a module's fixture once, and says nothing of the tests that it affects."""
        for key, (test, _) in self.tests.items():
            if owner in (_class_name(test), type(test).__module__) and (key in self.ended) == (phase == "tearDown"):
                self.endings[key] = Ending()
                self.endings[key].record(outcome, error)
                self.stop(test)


def install() -> None:
    suite: Any = unittest.TestSuite
    run, set_up_module = suite.run, suite._handleModuleFixture
    active: list[Reporter] = []

    def run_reported(self: Any, result: Any, debug: bool = False) -> Any:
        if active or OWNER in os.environ:
            return run(self, result, debug)
        os.environ[OWNER] = "1"
        reporter = Reporter(self)
        reporter.listen(result)
        active.append(reporter)
        try:
            run(self, result, debug)
        finally:
            active.clear()
            os.environ.pop(OWNER, None)
        # Django reports a failure of its own set-up without starting or stopping the test.
        for key in [key for key, ending in reporter.endings.items() if ending.outcome]:
            reporter.stop(reporter.tests[key][0])
        emit("finish")
        return result

    def start_before_fixtures(self: Any, test: object, result: object) -> None:
        """So that a fixture that hangs is charged to a test, which the next step can leave out."""
        for reporter in active:
            reporter.start(test)
        set_up_module(self, test, result)

    suite.run, suite._handleModuleFixture = run_reported, start_before_fixtures
    loader.install()
