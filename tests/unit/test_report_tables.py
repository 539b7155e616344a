"""go test's JSON and JUnit XML, in the forms where a wrong reading would make a pass or a witness."""

import json
from base64 import b64encode

import pytest
from support.tables import table

from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.rules import events
from proofplane.rules.events import StepOutput
from proofplane.rules.reading import SideRun, read_step
from proofplane.rules.reports import go_source
from proofplane.workloads.runners import RUNNERS


def attached(kind, name, content):
    fields = {"tree": b"/tree", "name": name.encode(), "content": content.encode(errors="surrogateescape")}
    return {"event": "report", "kind": kind, **{key: b64encode(value).decode() for key, value in fields.items()}}


def read(lines, files=(), run=None):
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    run, output = run or SideRun(), StepOutput("test", 1, "none", "", "", text.encode(errors="surrogateescape"))
    return run, read_step(run, output, RUNNERS["junit"], lambda path: "test" in path.lower(), files)


def outcomes(run):
    found = {name.rpartition("::")[2]: run.ending(case).outcome for name, case in run.cases.items()}
    found |= {f"<{file}>": ending.outcome for file, ending in run.broken_files.items()}
    return run.fault.reason if run.fault else " ".join(f"{name}={outcome}" for name, outcome in found.items())


GO = [
    attached("go-module", "/tree", "m"),
    attached("go-source", "p/a_test.go", "func TestA() {}\nfunc TestB() {} //\udcff"),
]


def go(script, *more):
    """Steps such as `run A`, with `;` between them. `say A TEXT` is a test's output, and `print TEXT` the package's."""
    lines = []
    for step in script.split(";"):
        action, _, rest = step.strip(" ").partition(" ")
        test, _, text = ("", "", rest) if action == "print" else rest.partition(" ")
        line = {"Action": "output" if text else action, "Package": "m/p", "Test": test and f"Test{test}"}
        lines.append(line | {"Output": text and text + "\n"})
    return [*GO, *more, *lines]


def panic(*files, words="boom"):
    stack = "".join(f"f()\n\t{file}:1\n" for file in files)
    return f"print panic: {words}\n\ngoroutine 7 [running]:\n{stack}created by x\n\t/tree/p/z_test.go:1\n"


PASSED, FAILED = "print PASS; pass", "print FAIL; fail"
IN_PRODUCT, IN_TEST = ("/tree/p/a.go", "/tree/p/a_test.go"), ("/go/x.go", "/tree/p/a_test.go")
CAUGHT = panic(*IN_PRODUCT, words="boom [recovered]")
B_LEFT = " TestB=Deselected"


@table(
    ("script", "expected", "goes_on"),
    {
        "a pass and a skip": (f"run A; pass A; run B; skip B; {PASSED}", "TestA=Passed TestB=Skipped", False),
        "a failure": (f"run A; fail A; run B; pass B; {FAILED}", "TestA=Assertion TestB=Passed", False),
        "a test that is not in the source": (f"run X; pass X; pass A; {PASSED}", "TestA=Deselected" + B_LEFT, False),
        "a stub": (
            f"run A; say A     a_test.go:1: unimplemented; say A --- FAIL; fail A; {FAILED}",
            "TestA=MissingApi" + B_LEFT,
            False,
        ),
        "a stub that was only logged": (
            f"run A; say A  a.go:1: x\n a.go:2: unimplemented\n a.go:3: got 1; fail A; {FAILED}",
            "TestA=Assertion" + B_LEFT,
            False,
        ),
        "subtests": (
            f"run A; run A/x; run A/y/z; pass A/x; fail A/y/z; fail A; {FAILED}",
            "TestA/x=Passed TestA/y/z=Assertion" + B_LEFT,
            False,
        ),
        "a failure around a subtest": (
            f"run A; run A/x/y; pass A/x/y; fail A; {FAILED}",
            "TestA/x/y=Assertion" + B_LEFT,
            False,
        ),
        "a failure after the tests": ("run A; pass A; print PASS; fail", "TestA=SetupError" + B_LEFT, False),
        "a stop after the last test": ("run A; pass A; print PASS", "TestA=Passed" + B_LEFT, True),
        "an action of another kind": (f"run A; pass A; attr A; {PASSED}", "TestA=Passed" + B_LEFT, False),
        "a second run that does not end": ("run A; pass A; run A", "TestA=Crashed", True),
        "a test that never ends": (f"run A; {PASSED}", "TestB=Deselected", False),
        "a second run of the package": (
            f"run A; pass A; {PASSED}; start; run A; fail A; {FAILED}",
            "TestA=Flaky" + B_LEFT,
            False,
        ),
        "an exit in one test while another waits": ("run A; pause A; run B; run B/x; fail", "TestB/x=Crashed", True),
        "an exit in a resumed test": (
            "run A; pass A; run B; pause B; cont B; fail",
            "TestA=Passed TestB=Crashed",
            True,
        ),
        "the product's panic": (f"run A; {panic(*IN_PRODUCT)}; fail", "TestA=Exception", True),
        "the test's own": (f"run A; {panic(*IN_TEST)}; fail", "TestA=TestError", True),
        "its own after a child's": (
            f"run A; {panic(*IN_PRODUCT) * 2}; {panic(*IN_TEST)}; fail".replace("\nprint ", "\n"),
            "TestA=TestError",
            True,
        ),
        "a library's": (f"run A; {panic('/go/x.go')}; fail".replace("z_test", "z"), "TestA=TestError", True),
        "a time-out": (f"run A; {panic(*IN_PRODUCT, words='test timed out')}; fail", "TestA=TimedOut", True),
        "a panic that was only printed": (
            f"run A; {panic(*IN_PRODUCT)}; pass A; {PASSED}",
            "TestA=Passed" + B_LEFT,
            False,
        ),
        "one without a stack": ("run A; print panic: boom; fail", "TestA=Crashed", True),
        "a recovered one": (
            f"run B; fail B; run A; run A/x; pass A/x; run A/y; fail A/y; fail A; {CAUGHT}; fail",
            "TestB=Assertion TestA/x=Passed TestA/y=Exception",
            True,
        ),
        "one around a subtest": (
            f"run A; run A/x; pass A/x; fail A; {CAUGHT}; fail",
            "TestA=Exception TestA/x=Exception",
            True,
        ),
        "a panic before any test": (f"{panic(*IN_PRODUCT)}; fail", "<p/a_test.go>=CollectionError", True),
        "a package that does not build": ("print FAIL m/p [build failed]; fail", "<p>=CollectionError", True),
        "one that cannot be set up": ("print FAIL m/p [setup failed]; fail", "<p>=CollectionError", True),
        "a test that prints such a line": (
            f"run A; say A x [build failed]; pass A; {PASSED}",
            "TestA=Passed" + B_LEFT,
            False,
        ),
    },
)
def test_go_with(script, expected, goes_on):
    run, found = read(go(script))
    assert (outcomes(run), found) == (expected, goes_on)


@table(
    ("lines", "expected"),
    {
        "older go prints a failed build as text": (["FAIL\tm/p [build failed]", "FAIL"], "<p>=CollectionError"),
        "and names a folder that it cannot load": (["FAIL\t./q [setup failed]"], "<q>=CollectionError"),
        "newer go prints it as JSON": (
            [
                {"ImportPath": "x", "Action": "build-output"},
                {"Time": "", "Action": "fail", "Package": "m/p", "FailedBuild": "x"},
            ],
            "<p>=CollectionError",
        ),
        "a line is cut": (['{"Action": "pa'], "BadResult"),
        "a package has no source": ([{"Action": "pass", "Package": "m/q"}], "NoResult"),
    },
)
def test_gos_own_lines(lines, expected):
    assert outcomes(read([*GO, *lines])[0]) == expected


def test_one_package_that_was_cut_short_leaves_tests_to_run():
    whole = {"Action": "pass", "Package": "m/q"}
    assert [read(go(f"run A; {end}", whole))[1] for end in ("fail", f"pass A; {PASSED}")] == [True, False]


def test_a_failed_build_and_an_import_count_with_or_without_reports_beside_them():
    assert outcomes(read(["FAIL\t./q [setup failed]"])[0]) == "<q>=CollectionError"
    assert read(go(PASSED, {"event": "import", "package": "m", "path": "/elsewhere"}))[0].foreign


def test_a_go_module_outside_the_tree_is_foreign():
    assert read(go(PASSED, attached("go-foreign", "/tree/go.mod", "../other\udcff")))[0].foreign
    assert not read(go(PASSED))[0].foreign


def test_a_go_package_belongs_to_its_nearest_module():
    inner = attached("go-module", "/tree/inner", "m/p")
    assert outcomes(read([*GO, inner, "FAIL\tm/p/X [build failed]"])[0]) == "<inner/X>=CollectionError"


def test_a_go_test_that_was_built_wins_over_its_excluded_namesake():
    excluded = attached("go-excluded", "p/z_test.go", "func TestA() {}\nfunc TestZ() {}")
    run, _ = read(go(f"run A; pass A; {PASSED}", excluded))
    found = {name: case.deselected for name, case in run.cases.items()}
    assert found == {"p/a_test.go::TestA": False, "p/a_test.go::TestB": True, "p/z_test.go::TestZ": True}


def test_a_go_function_whose_subtests_ran_in_an_earlier_step_is_no_case():
    run, _ = read(go("run A; run A/x; fail"))
    assert outcomes(read(go(f"run A; pass A; {PASSED}"), run=run)[0]) == "TestA/x=Crashed" + B_LEFT


def test_a_go_subtest_may_have_two_colons_in_its_name():
    run, _ = read(go("run A; run A/x::y; fail"))
    assert outcomes(read(go(f"run A; pass A; {PASSED}"), run=run)[0]) == "y=Crashed" + B_LEFT


def test_a_go_example_is_a_test_only_if_it_checks_its_output():
    source = (
        "\nfunc ExampleA() { // Output: 1\n}\nfunc ExampleB() {\n}\nfunc f() {\nfunc TestIn() {}\n}\nfunc ExampleC() {}"
    )
    assert [name for name, _ in go_source.functions("a_test.go", source)] == ["ExampleA"]
    source = "func ExampleA() {}\nfunc ExampleB() {\n}\nfunc ExampleC() { /* Output: 1 */ }"
    assert [name for name, _ in go_source.functions("a_test.go", source)] == ["ExampleC"]


def junit(body, files=()):
    return read([attached("junit", "a.xml", f"<testsuites>{body}</testsuites>")], files)[0]


def java(*frames):
    return "<error>Boom\n" + "".join(f"\tat {each}:1)\n" for each in frames) + "</error>"


OWN = "org.a.Spec.t(Spec.java"
PYTHON = '<failure message="{0}: no">&gt;   {1}\nE   {0}: no\ntests/t.py:1: in t\n{2}:2: {0}</failure>'


@table(
    ("inside", "outcome"),
    {
        **{f"its status is {each}": (f'status="{each}">', "Passed") for each in ("run", "Passed", "pass", "success")},
        **{f"its result is {each}": (f'result="{each}">', "Passed") for each in ("successful", "ok", "completed")},
        "its result is another": ('result="suppressed">', "Skipped"),
        "it is an error": ('result="error">', "SetupError"),
        "it names a failure": ('failure="no">', "SetupError"),
        "it was run again": ("><rerunError/>", "Flaky"),
        "it is expected to fail": ('><skipped type="pytest.xfail"/>', "ExpectedFailure"),
        "it is to do, and fails": ('><skipped type="todo"/><failure/>', "ExpectedFailure"),
        "it is skipped, and fails": ("><skipped/><failure/>", "Assertion"),
        "its failure has a prefix": ('><x:failure xmlns:x="x"/>', "Assertion"),
        "its message has colours": ("><failure>not\x1b[1m implemented</failure>", "MissingApi"),
        "its hook failed": ('><failure type="hookFailed"/>', "SetupError"),
        "its set-up did": ("><failure>x\n  in setUp</failure>", "SetupError"),
        "only the message names the error": ('><failure message="TypeError: no"/>', "TestError"),
        "only the text does": ('><failure type="odd">TypeError: no</failure>', "TestError"),
        "only node's cause does": ("><failure>failureType: 'x',\n cause: TypeError</failure>", "TestError"),
        "only pytest's last line does": ("><failure>tests/t.py:1: KeyError</failure>", "MissingApi"),
        "the declared type goes first": ('><failure type="TypeError">AssertionError: no</failure>', "TestError"),
        "node's word for any failure says nothing": ('><error type="testCodeFailure"/>', "TestError"),
        "the cause is at the end of much text": (
            "><failure>" + "x\n" * 11_000 + "is not a function</failure>",
            "MissingApi",
        ),
        "pytest shows the source too": ("><failure>  raises(ImportError)\nE   assert 1</failure>", "Assertion"),
        "Python's product raised": (">" + PYTHON.format("ValueError", "f()", "product.py"), "Exception"),
        "Python's library did": (">" + PYTHON.format("ValueError", "f()", "env/site-packages/a.py"), "TestError"),
        "one outside the tree did": (">" + PYTHON.format("ValueError", "f()", "../a.py"), "TestError"),
        "Python probed for a name": (">" + PYTHON.format("AssertionError", "signature(f)", "tests/t.py"), "MissingApi"),
        "Python's own stack": ('><error>Boom\n  File "/tree/product.py", line 1, in f</error>', "Exception"),
        "a hook refused a name": (
            '><error type="AttributeError">x\n  File "a.py", line 1, in __getattr__</error>',
            "MissingApi",
        ),
        "pytest shows such a hook": ('><error type="AttributeError">a.py:1: in __getattr__</error>', "MissingApi"),
        "node's product raised": ("><error>at f (file:///tree/a.js:1:1)\nat t (a.test.js:1:1)</error>", "Exception"),
        "node itself did": ("><error>at f (node:fs:1:1)\nat t (a.test.js:1:1)</error>", "TestError"),
        "a dependency did": ("><error>at f (node_modules/a.js:1:1)\nat t (a.test.js:1:1)</error>", "TestError"),
        "Java's product raised": (">" + java("org.a.b.A.f(A.java", OWN), "Exception"),
        "its product in a deeper package did": (
            ">" + java("org.a.A.f(A.java", "org.a.b.ATest.t(ATest.java"),
            "Exception",
        ),
        "another project's did": (">" + java("org.b.A.f(A.java", OWN), "TestError"),
        "the test's inner class did": (">" + java("org.a.Spec$1$2.f(Spec.java", OWN), "TestError"),
        "its helper did": (">" + java("org.a.TestKit.f(TestKit.java", OWN), "TestError"),
        "only a cause is the product's": (
            "><error>Boom\n\tat x.B.f(B.java:1)\nCaused by: x\n\tat org.a.A.f(A.java:1)</error>",
            "TestError",
        ),
    },
)
def test_a_junit_case_when(inside, outcome):
    assert outcomes(junit(f'<testcase classname="org.a.Spec" name="t" {inside}</testcase>')) == f"t={outcome}"


BROKEN = "<>=CollectionError"


@table(
    ("body", "expected"),
    {
        "a suite failed by itself": ('<testsuite name="s"><error/></testsuite>', BROKEN),
        "unittest could not load a module": ('<testcase classname="_FailedTest" name="a"><error/></testcase>', BROKEN),
        "it skipped one": ('<testcase classname="ModuleSkipped" name="a"><skipped/></testcase>', "<>=Skipped"),
        "pytest could not": (
            '<testcase name="a"><system-out/><error message="collection failure"/></testcase>',
            BROKEN,
        ),
        "node lists an empty file": ('<testcase name="a.test.js"/><testcase name=""/><testcase name="t"/>', "t=Passed"),
        "a test only has such a name": ('<testcase name="classMethod"/>', "classMethod=Passed"),
        "a case lies in another element": (
            '<system-out><testcase name="a"/></system-out><testcase name="t"/>',
            "t=Passed",
        ),
        "namesakes lie in two suites": (
            "".join(f'<testsuite name="{each}"><testcase classname="c" name="t"/></testsuite>' for each in "ab"),
            "t=Passed",
        ),
        "many cases lie side by side": ("<a/>" * 2 * limits.XML_DEPTH + '<testcase name="t"/>', "t=Passed"),
    },
)
def test_a_junit_report_in_which(body, expected):
    assert outcomes(junit(body)) == expected


FILES = ["src/a/ATest.java", "src/b/ATest.java", "t/c.js"]


@table(
    ("body", "files", "homes"),
    {
        "its class": ('<testcase classname="b.ATest$In" name="t"/>', FILES, ["src/b/ATest.java"]),
        "its file": ('<testcase file="/tree/src/a/ATest.java" name="t"/>', FILES, ["src/a/ATest.java"]),
        "its suite's file": ('<testsuite filepath="t/c.js"><testcase name="t"/></testsuite>', FILES, ["t/c.js"]),
        "its suite's name": ('<testsuite name="c"><testcase classname="x" name="t"/></testsuite>', FILES, ["t/c.js"]),
        "its whole path": ('<testcase file="a.ts" name="t"/>', ["a.js", "a.ts"], ["a.ts"]),
        "nothing that fits two": ('<testcase classname="ATest" name="t"/>', FILES, [""]),
        "the only file": ('<testcase name="t"/>', ["t/c.js"], ["t/c.js"]),
        "its own words, where others are known": (
            '<testcase classname="c" name="t"/><testcase classname="d" name="t"/><testcase file="e" name="u"/>',
            ["t/c.js"],
            ["t/c.js", "d", "e"],
        ),
        "a broken file's name": ('<testcase name="t/c.js"><error/></testcase>', FILES, ["", "t/c.js"]),
        "that alone, where tests are known": (
            '<testcase name="t/c.js"><error/></testcase><testcase classname="a.ATest" name="t"/>',
            FILES,
            ["src/a/ATest.java", "t/c.js"],
        ),
    },
)
def test_a_junit_case_is_placed_by(body, files, homes):
    run = junit(body, files)
    assert [*(case.file for case in run.cases.values()), *sorted(run.broken_files)] == homes


def test_only_the_cases_of_one_junit_function_stand_in_for_each_other():
    run = junit('<testsuite name="s"><testcase name="t[a[1]]"/><testcase name="u"/></testsuite>')
    assert [case.function for case in run.cases.values()] == ["s::t", "s::u"]


def test_a_frame_is_cut_at_its_sizes():
    assert events.parse_output(b"test 1 none 2 1\na\n\xffrest") == StepOutput(
        "test", 1, "none", "a\n", "\ufffd", b"rest"
    )


@pytest.mark.parametrize("frame", [b"", b"test 0 none 1\n", b"test x none 0 0\n"])
def test_a_malformed_frame_is_no_result(frame):
    with pytest.raises(NoEvidenceError):
        events.parse_output(frame)


def test_a_torn_event_is_dropped_and_a_malformed_one_voids_the_report():
    assert len(list(events.Events(b'{"event": "finish"}\n' * 2 + b'{"ev'))) == 2
    assert outcomes(read([{"event": "finish"}, {"event": "other"}])[0]) == "BadResult"
    with pytest.raises(NoEvidenceError, match="more than"):
        events.check_size(b"{" * (limits.EVENT_OBJECTS + 1))


def test_an_adapters_last_result_counts():
    lines = 'COUNTERPROOF_RESULT={"verdict": "pass"}\n EVOPR_RESULT={"verdict": "fail", "observations": ["a=b"]}\nbye'
    assert events.parse_adapter_line(lines).verdict == "fail"


@pytest.mark.parametrize(("limit", "most"), [("XML_TAGS", 2), ("XML_ATTRIBUTES", 0), ("REPORT_EXPANSION_BYTES", 100)])
def test_a_report_past_a_limit_is_refused(monkeypatch, limit, most):
    monkeypatch.setattr(limits, limit, most)
    assert outcomes(junit('<testcase name="t"/>')) == "BadResult"


def test_an_equals_sign_in_a_tests_output_is_no_attribute(monkeypatch):
    monkeypatch.setattr(limits, "XML_ATTRIBUTES", 1)
    assert outcomes(junit('<testcase name="t"><system-out>a=1 b=2</system-out></testcase>')) == "t=Passed"


def test_a_java_test_is_test_code_under_any_name():
    def is_test_code(path):
        return path.endswith("/Test.java")

    for test_class, frame in (
        ("org.a.b.Spec$In", "org.a.b.Spec.f(Spec.java"),
        ("org.a.Spec", "org.a.TestKit.f(TestKit.java"),
    ):
        body = f'<testsuite><testcase classname="{test_class}" name="t">{java(frame)}</testcase></testsuite>'
        run, stream = SideRun(), (json.dumps(attached("junit", "a.xml", body)) + "\n").encode()
        read_step(run, StepOutput("test", 1, "none", "", "", stream), RUNNERS["junit"], is_test_code)
        assert outcomes(run) == "t=TestError"
