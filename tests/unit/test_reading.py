"""From a runner's events to each test's outcome."""

import json
from dataclasses import asdict

import pytest
from support.tables import table

from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.result import Outcome
from proofplane.rules.events import Case, StepOutput, check_size
from proofplane.rules.reading import ADAPTER_CASE, Ending, SideRun, discount_missing_files, read_step
from proofplane.workloads.runners.base import Runner

PLAIN, ADAPTER = Runner("plain"), Runner("adapter", reads_adapter_line=True)
IN_TEST, IN_PRODUCT = [{"file": "tests/t.py"}], [{"file": "tests/t.py"}, {"file": "product.py"}]
ASSERTION = {"types": ["AssertionError"], "frames": IN_TEST}
RAISED = {"types": ["ValueError"], "frames": IN_PRODUCT}
OWN_ERROR = {"types": ["ValueError"], "frames": IN_TEST}
MISSING = {"types": ["ModuleNotFoundError", "ImportError"], "message": "No module named 'new'", "frames": IN_TEST}
A = Case(id="a", file="tests/t.py", function="a")
CASES = {"event": "cases", "cases": [asdict(A)]}
TWO = {"event": "cases", "cases": [asdict(A), asdict(A) | {"id": "b"}]}
START, COLLECT = {"event": "start", "id": "a"}, {"event": "collect", "file": "tests/t.py"}
BEGUN = [COLLECT, CASES, START]


def end(outcome="passed", error=None):
    return {"event": "end", "id": "a", "outcome": outcome, "error": error}


def aside(error):
    return {"event": "aside", "error": error}


def broken(file, **fields):
    return {"event": "uncollectable", "file": file, "error": MISSING, **fields}


def imported(path):
    return {"event": "import", "package": "p", "path": path}


def read(events, runner=PLAIN, stage="test", code=0, stop="none", said=None, run=None):
    stdout = f'COUNTERPROOF_RESULT={{"verdict": "{said}"}}' if said else ""
    stream = "".join(json.dumps(each) + "\n" for each in events).encode()
    run = run or SideRun()
    goes_on = read_step(run, StepOutput(stage, code, stop, stdout, "", stream), runner, lambda file: "tests/" in file)
    return run, goes_on


@table(
    ("events", "how", "outcome"),
    {
        "it passed": ([*BEGUN, end()], {}, "Passed"),
        "an assertion failed": ([*BEGUN, end("failed", ASSERTION)], {"code": 1}, "Assertion"),
        "the product raised": ([*BEGUN, end("failed", RAISED)], {}, "Exception"),
        "its set-up failed": ([*BEGUN, end("error", ASSERTION)], {}, "SetupError"),
        "it was skipped": ([*BEGUN, end("skipped")], {}, "Skipped"),
        "it was meant to fail": ([*BEGUN, end("xfailed", ASSERTION)], {}, "ExpectedFailure"),
        "the runner tried it again": ([*BEGUN, end("flaky", ASSERTION)], {}, "Flaky"),
        "it passed, then failed": ([*BEGUN, end(), START, end("failed", ASSERTION)], {}, "Flaky"),
        "it passed, then could not be set up": ([*BEGUN, end(), START, end("error")], {}, "Flaky"),
        "it ended twice in one start": ([*BEGUN, end("failed", ASSERTION), end()], {}, "Flaky"),
        "a tear-down failed after its pass": ([*BEGUN, end(), end("error")], {}, "SetupError"),
        "or after its failure": ([*BEGUN, end("failed", ASSERTION), end("error")], {}, "Assertion"),
        "a child lacked a module": ([*BEGUN, aside(MISSING), end("failed", ASSERTION)], {}, "MissingApi"),
        "and the test tripped on that": ([*BEGUN, aside(MISSING), end("failed", OWN_ERROR)], {}, "MissingApi"),
        "an earlier test's child did": ([CASES, aside(MISSING), START, end("failed", ASSERTION)], {}, "Assertion"),
        "the product raised in a child": ([*BEGUN, aside(RAISED), end("failed", OWN_ERROR)], {}, "Exception"),
        "that does not excuse a set-up": ([*BEGUN, aside(MISSING), end("error")], {}, "SetupError"),
        "nor replace an assertion": ([*BEGUN, aside(RAISED), end("failed", ASSERTION)], {}, "Assertion"),
        "a child's assertion is not the test's": (
            [*BEGUN, aside(ASSERTION), end("failed", OWN_ERROR)],
            {},
            "TestError",
        ),
        "the runner died in it": (BEGUN, {"code": 1}, "Crashed"),
        "the runner died in its second run": ([*BEGUN, end(), START], {}, "Crashed"),
        "it was killed": (BEGUN, {"code": 137}, "OutOfMemory"),
        "it hung": (BEGUN, {"stop": "stalled", "code": 137}, "TimedOut"),
        "time ran out": (BEGUN, {"stop": "deadline"}, "TimedOut"),
        "memory ran out": (BEGUN, {"stop": "memory"}, "OutOfMemory"),
        "it printed too much": (BEGUN, {"stop": "output"}, "OutputLimit"),
        "it never began": ([CASES], {}, "Absent"),
        "it was deselected": ([CASES | {"cases": [asdict(A) | {"deselected": True}]}], {}, "Deselected"),
        "its file does not import": ([COLLECT, broken("tests/t.py")], {}, "CollectionError"),
        "its folder does not": ([broken("tests")], {}, "CollectionError"),
        "something outside the tree does not": ([broken("/plugin.py")], {}, "CollectionError"),
        "another file does not": ([broken("tests/t")], {}, "Absent"),
        "its file was skipped": ([broken("tests/t.py", skipped=True)], {}, "Skipped"),
        "its file hung": ([COLLECT], {"stop": "stalled"}, "TimedOut"),
        "the set-up command wrote the report": ([*BEGUN, end()], {"stage": "setup"}, "Absent"),
        "the adapter agrees": ([*BEGUN, end()], {"runner": ADAPTER, "said": "pass"}, "Passed"),
        "with a skip too": ([*BEGUN, end("skipped")], {"runner": ADAPTER, "said": "pass"}, "Skipped"),
        "and an expected failure": ([*BEGUN, end("xfailed")], {"runner": ADAPTER, "said": "pass"}, "ExpectedFailure"),
        "the adapter says fail": ([*BEGUN, end()], {"runner": ADAPTER, "said": "fail"}, "Absent"),
        "it passes a broken file": ([*BEGUN, end(), broken("b")], {"runner": ADAPTER, "said": "pass"}, "Absent"),
        "it says nothing": ([*BEGUN, end()], {"runner": ADAPTER}, "Passed"),
        "a line that nobody asked for is ignored": ([*BEGUN, end()], {"said": "fail"}, "Passed"),
    },
)
def test_a_tests_outcome(events, how, outcome):
    run, _ = read(events, **how)
    assert run.ending(A).outcome == outcome


@table(
    ("events", "how", "expected"),
    {
        "a pass counts": ([], {"said": "pass"}, "Passed"),
        "a failure counts": ([imported("p"), aside(RAISED)], {"said": "fail"}, "Assertion"),
        "not with another exit code": ([], {"said": "fail", "code": 1}, "NoResult"),
        "not from another runner": ([], {"said": "pass", "runner": PLAIN}, "NoResult"),
        "not from the set-up": ([], {"said": "pass", "stage": "setup"}, "SetupFailed"),
        "not in other words": ([], {"said": "fine"}, "BadResult"),
        "an exit code alone is nothing": ([], {}, "NoResult"),
        "the command is missing": ([], {"code": 127}, "CommandNotFound"),
        "the command cannot be run": ([], {"code": 126}, "CommandNotFound"),
        "the set-up timed out": ([], {"stage": "setup", "stop": "deadline"}, "TimedOut"),
        "the runner failed before any test": ([{"event": "finish"}], {"code": 2}, "NoResult"),
        "or was stopped": ([{"event": "finish"}], {"stop": "memory"}, "OutOfMemory"),
        "it found none": ([{"event": "finish"}], {"code": 5}, None),
        "it found none and is content": ([{"event": "finish"}], {}, None),
        "it found a failure": ([*BEGUN, end("failed")], {"code": 1}, None),
        "it found a broken file": ([broken("a")], {"code": 2}, None),
    },
)
def test_a_side_without_tests_of_its_own(events, how, expected):
    run, goes_on = read(events, **{"runner": ADAPTER} | how)
    own = run.endings[ADAPTER_CASE].outcome if ADAPTER_CASE in run.cases else None
    assert (run.fault.reason if run.fault else own) == expected
    assert goes_on is (events == [broken("a")])


@table(
    ("events", "how", "goes_on", "cut_short"),
    {
        "all ended": ([*BEGUN, end()], {"code": 128}, False, False),
        "one hung and one is left": ([TWO, START], {"stop": "stalled"}, True, True),
        "one crashed and one is left": ([TWO, START], {"code": 129}, True, True),
        "the last one hung": (BEGUN, {"stop": "stalled"}, False, True),
        "files may be left": (BEGUN, {"runner": Runner("", collects_file_by_file=True)}, True, False),
        "a file hung": ([CASES, START, end(), COLLECT], {"stop": "stalled"}, True, True),
        "the runner left one out": ([TWO, START, end()], {}, False, False),
        "the one left is deselected": (
            [CASES | {"cases": [asdict(A), asdict(A) | {"id": "b", "deselected": True}]}, START],
            {},
            False,
            False,
        ),
        "the runner gave up at a broken file": ([COLLECT, broken("a")], {}, True, False),
        "it finished beside one": ([COLLECT, broken("a"), {"event": "finish"}], {}, False, False),
        "time is up": ([TWO, START], {"stop": "deadline"}, False, True),
        "nobody listens": ([TWO, START], {"stop": "closed"}, False, True),
    },
)
def test_whether_the_rest_is_run(events, how, goes_on, cut_short):
    run, found = read(events, **how)
    assert (found, run.cut_short) == (goes_on, cut_short)


def test_a_step_adds_to_the_earlier_ones_and_must_advance():
    run, _ = read([TWO, START, broken("x")])
    assert read([TWO, START], run=run)[1] is False
    assert read([broken("y")], run=run)[1] is False
    assert list(run.broken_files) == ["x", "y"]
    read([CASES], run=run)
    assert (list(run.cases), list(run.endings)) == (["a", "b"], ["a"])


def test_a_package_from_outside_the_tree_is_foreign():
    assert read([*BEGUN, imported("src/p")])[0].foreign is None
    assert read([*BEGUN, imported("src/p"), imported("/lib/p"), imported("src/p")])[0].foreign


@table(
    ("outer", "listed", "outcome"),
    {
        "it shares the failure of the test around it": (Outcome.ASSERTION, False, "Assertion"),
        "but never its pass": (Outcome.PASSED, False, "Absent"),
        "nor anything once it is listed itself": (Outcome.ASSERTION, True, "Absent"),
    },
)
def test_a_subtest_without_a_result(outer, listed, outcome):
    case = Case(id="pkg/T/x/y", file="f", function="pkg/T")
    run = SideRun({case.id: case} if listed else {}, {"pkg/T": Ending(outer), "pkg": Ending(Outcome.EXCEPTION)})
    assert run.ending(case).outcome == outcome


@table(
    ("outcome", "message", "expected"),
    {
        "the shell lacks it": ("Assertion", "sh: new.sh: not found", "MissingApi"),
        "Python lacks it": ("Exception", "No such file or directory: 'data/new.sh'", "MissingApi"),
        "Node lacks it": ("Exception", "ENOENT: open new.sh", "MissingApi"),
        "another file is missing": ("Exception", "ENOENT: open old.sh", "Exception"),
        "it is only named": ("Assertion", "new.sh is wrong", "Assertion"),
        "the test was skipped": ("Skipped", "new.sh not found", "Skipped"),
    },
)
def test_a_file_that_the_change_adds_is_no_fault_of_base(outcome, message, expected):
    base = SideRun(endings={"a": Ending(Outcome(outcome), message)})
    discount_missing_files(base, {"new.sh"})
    assert base.endings["a"].outcome == expected


def test_an_adapters_one_case_is_in_no_file_so_it_always_counts_as_changed():
    assert read([], ADAPTER, said="pass")[0].cases[ADAPTER_CASE].file == ""


@pytest.mark.parametrize(("limit", "stream"), [("EVENT_OBJECTS", b"\n\n\n"), ("EVENT_VALUES", b"[1,2,3,4]")])
def test_a_report_past_a_limit_is_no_result(monkeypatch, limit, stream):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(NoEvidenceError, match="more than 2"):
        check_size(stream)
