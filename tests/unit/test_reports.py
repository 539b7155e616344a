"""The readers of JUnit XML and of go test's JSON."""

import json
import subprocess
from xml.sax.saxutils import quoteattr

import pytest
from fuzz.shapes import attached
from hypothesis import given
from hypothesis import strategies as st

from proofplane.rules.events import StepOutput
from proofplane.rules.reading import SideRun, read_step
from proofplane.rules.reports import go_source
from proofplane.workloads.runners import RUNNERS


def read(*lines, stopped_for="none"):
    run, events = SideRun(), "".join(json.dumps(line) + "\n" for line in lines).encode()
    read_step(run, StepOutput("test", 1, stopped_for, "", "", events), RUNNERS["junit"], lambda path: "Test" in path)
    return run


def junit(*documents, **options):
    return read(*(attached("junit", f"{n}.xml", content) for n, content in enumerate(documents)), **options)


def outcomes(run):
    return {name: run.ending(case).outcome for name, case in run.cases.items()}


def suite(body):
    return f"<testsuite>{body}</testsuite>".encode()


JAVA = "java.lang.IllegalStateException\n\tat {}\n\tat org.a.ATest.t(ATest.java:1)"


@pytest.mark.parametrize(
    ("inside", "outcome"),
    [
        ("><system-out>AssertionError</system-out>", "Passed"),
        ('><failure message="1 is not 2"/>', "Assertion"),
        ('><failure type="org.opentest4j.AssertionFailedError"/><rerunFailure/>', "Assertion"),
        ("><error/>", "TestError"),
        ('><failure type="TypeError"/>', "TestError"),
        (f"><error>{JAVA.format('org.a.A.f(A.java:1)')}</error>", "Exception"),
        (f"><error>{JAVA.format('java.base/java.io.File.f(File.java:1)')}</error>", "TestError"),
        ('><failure type="java.lang.NoSuchMethodError"/>', "MissingApi"),
        ("><failure>calc.fresh is not a function</failure>", "MissingApi"),
        ("><failure>undefined method `fresh'</failure>", "MissingApi"),
        ("><failure>Unresolved compilation problem</failure>", "CollectionError"),
        ("><failure>test timed out after 5 ms</failure>", "TimedOut"),
        ('><failure/><error message="failed on teardown"/>', "SetupError"),
        ("><skipped/>", "Skipped"),
        ('status="notrun">', "Skipped"),
        ('status="failed">', "SetupError"),
        ("><flakyFailure/>", "Flaky"),
    ],
)
def test_each_form_of_result_gets_its_outcome(inside, outcome):
    run = junit(suite(f'<testcase classname="org.a.ATest" name="t" {inside}</testcase>'))
    assert outcomes(run) == {"org.a.ATest::t": outcome}


def test_namesakes_stay_apart_across_suites_and_files():
    case = '<testcase classname="c" name="t"/>'
    nested = suite(f'<testsuite name="a"><testsuite name="b">{case}</testsuite>{case}</testsuite>')
    assert list(junit(nested, suite(case), suite(case)).cases) == [
        "c::a::b::t",
        "c::a::t",
        "c::t (1 of 2)",
        "c::t (2 of 2)",
    ]


@pytest.mark.parametrize("name", ["initializationError", "", "/tree/a.test.js", "[build failed]"])
def test_an_entry_for_a_whole_file_is_no_test(name):
    run = junit(suite(f'<testcase name="{name}"><failure/></testcase>'))
    assert (run.cases, run.broken_files[""].outcome) == ({}, "CollectionError")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@given(name=st.text("aé \"'<&\\[]", min_size=1))
def test_names_stay_whole_in_any_form_of_unicode(encoding, name):
    text = f'<?xml version="1.0" encoding="{encoding}"?><testsuite><testcase name={quoteattr(name)}/></testsuite>'
    assert outcomes(junit(text.encode(encoding))) == {name: "Passed"}


@pytest.mark.parametrize("declared", [b"iso-8859-1", b"zlib", b"unicode_escape"])
def test_neither_a_declaration_nor_stray_bytes_in_the_output_change_a_result(declared):
    case = b'<testcase name="a"><system-out>\xe9 \\u003cb</system-out></testcase>'
    report = b'<?xml version="1.0" encoding="%s"?><testsuite>%s</testsuite>' % (declared, case)
    assert outcomes(junit(report)) == {"a": "Passed"}


WHOLE = suite('<testcase name="a"/><testcase name="b"><failure>x</failure></testcase>')


@given(st.integers(0, len(WHOLE) - 1).map(lambda size: WHOLE[:size]) | st.binary(max_size=60))
def test_one_cut_or_junk_report_voids_the_others(content):
    run = junit(WHOLE, content)
    assert (run.fault.reason, run.endings) == ("BadResult", {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><testsuite>&y;</testsuite>', "document type"),
        (b"<testsuite>" * 100_000, "deep"),
        (b"<project/>", "root"),
    ],
    ids=["entities", "depth", "root"],
)
def test_unsafe_or_foreign_xml_is_refused(content, cause):
    assert cause in junit(content).fault.message


def test_reports_of_a_stopped_command_are_not_read():
    assert junit(WHOLE, stopped_for="deadline").fault.reason == "TimedOut"


@pytest.mark.parametrize("word", ["-o={junit}", "'-o={junit}'", '"-o={junit}"', "-o='{junit}'"])
def test_the_report_path_is_one_word_in_any_quotes(word):
    command = RUNNERS["junit"].rewrite(f"printf '%s|' {word}")
    assert subprocess.check_output(["/bin/sh", "-c", command], env={"PROOFPLANE_JUNIT": "/a b"}) == b"-o=/a b|"


@given(st.lists(st.sampled_from(['"}"', "'}'", "`}\nfunc TestNo() {`", "/* }\n */", "// }", '"\\"{"', "{\n}"])))
def test_a_go_function_ends_at_its_own_brace(parts):
    body = "\n".join(["func TestA(t *testing.T) {", *parts, "}"])
    source = f"package a\n{body}\nfunc Testify() {{}}\nfunc ExampleSilent() {{}}\nfunc TestMain(m *testing.M) {{}}\n"
    found = [(name, case.first, case.last) for name, case in go_source.functions("a_test.go", source)]
    assert found == [("TestA", 2, 2 + body.count("\n"))]


ACTIONS = st.sampled_from(["run", "pause", "cont", "pass", "fail", "skip", "output"])


@given(st.lists(st.tuples(ACTIONS, st.sampled_from(["", "TestA", "TestA/x", "TestB", "TestUnknown"]))))
def test_a_go_test_passes_only_if_go_said_so_and_never_that_it_failed(actions):
    source = attached("go-source", "a_test.go", b"func TestA() {}\nfunc TestB() {}")
    begun = [("run", name) for name in ("TestA", "TestB")]
    lines = [{"Action": action, "Package": "m", "Test": name} for action, name in (*begun, *actions)]
    for test, outcome in outcomes(read(attached("go-module", "/tree", b"m"), source, *lines)).items():
        name = test.partition("::")[2]
        since = actions[actions.index(("run", name)) :] if "/" in name else actions
        assert outcome != "Passed" or (("pass", name) in since and ("fail", name) not in since)
