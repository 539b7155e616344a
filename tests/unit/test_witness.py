"""The verdict rules, on outcomes given as tables."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofplane.api.plan import FileChange, Plan
from proofplane.api.result import Judge, Outcome, Revision, Source
from proofplane.rules.events import Case
from proofplane.rules.reading import Ending, Fault, SideRun
from proofplane.rules.rounds import BEHAVIOURAL, Observed, Round
from proofplane.rules.verdict import decide

FILE = "tests/test_x.py"
LETTERS = {
    "P": Outcome.PASSED,
    "F": Outcome.ASSERTION,
    "M": Outcome.MISSING_API,
    "S": Outcome.SKIPPED,
    "T": Outcome.TIMED_OUT,
    "E": Outcome.SETUP_ERROR,
}
REVISION = Revision(commit="a" * 40, tree="a" * 40, sha256="a" * 64)


def plan(selection="Changed", product_changed=True):
    """Line 1 changed; a test named old... is on line 9."""
    return Plan(
        source=Source(origin="Local", head=REVISION, base=REVISION),
        judge=Judge(runner="pytest", command="", selection=selection, test_files=[], overlay=[]),
        test_files=[FILE],
        changes={FILE: FileChange(added=False, lines=[(1, 1)])},
        overlay=[FILE],
        product_changed=product_changed,
        test_folders=["tests"],
        old_test_files=[FILE],
        old_overlay_tree="a" * 40,
        import_roots=["."],
        packages=[],
    )


def side(outcomes):
    run = SideRun()
    for name, outcome in outcomes.items():
        line = 9 if name.startswith("old") else 1
        run.cases[name] = Case(id=name, file=FILE, function=name.partition("[")[0], first=line, last=line)
        run.endings[name] = Ending(LETTERS.get(outcome, outcome))
    return run


def rounds(tests):
    """Each test is HEAD's and BASE's letter per round, as in "PF PF PP"."""
    pairs = {name: text.split() for name, text in tests.items()}
    return [
        Round(*(side({name: own[min(number, len(own) - 1)][index] for name, own in pairs.items()}) for index in (0, 1)))
        for number in range(max(map(len, pairs.values())))
    ]


def verdict(tests, old=None, runs=None, **options):
    made = rounds(tests)
    result, _ = decide(plan(**options), Observed(made, runs or len(made), old and side(old)), [])
    return result


@pytest.mark.parametrize(
    ("tests", "expected", "reason"),
    [
        ({"a": "PF PF", "b": "PP"}, "Witnessed", "Assertion"),
        ({"a": "PF PF", "b": "PT"}, "Witnessed", "Assertion"),
        ({"a": "PF PF", "b": "TP"}, "Witnessed", "Assertion"),
        ({"a": "PF PF", "b": "FF"}, "HeadFails", "Assertion"),
        ({"a": "PF PF", "b": "EP"}, "HeadFails", "SetupError"),
        ({"a": "PF PF", "old": "FF"}, "Witnessed", "Assertion"),
        ({"a": "PF PF", "old": "FP FP"}, "HeadFails", "Assertion"),
        ({"a": "PF PF", "old": "FP PP"}, "Witnessed", "Assertion"),
        ({"a": "PP", "old": "PF PP"}, "NotWitnessed", "PassesOnBoth"),
        ({"a": "PP", "b": "SS"}, "NotWitnessed", "PassesOnBoth"),
        ({"a": "SS"}, "Inconclusive", "Skipped"),
        ({"a": "SF"}, "Inconclusive", "Skipped"),
        ({"a": "PM", "b": "PP"}, "Inconclusive", "MissingApi"),
        ({"a": "PE"}, "Inconclusive", "SetupError"),
        ({"a": "PT"}, "Inconclusive", "TimedOut"),
        ({"a": "PF PP"}, "Inconclusive", "Flaky"),
        ({"a": "PF FF"}, "Inconclusive", "Flaky"),
        ({"a": "FP PP"}, "Inconclusive", "Flaky"),
        ({"a": "FP FF"}, "HeadFails", "Assertion"),
        ({"a": "PF PT"}, "Inconclusive", "Unconfirmed"),
        ({"a[1]": "PF PP", "a[2]": "PP PF"}, "Witnessed", "Assertion"),
        ({"a[1]": "PF PP", "a[2]": "PP PF", "a[3]": "PP FP"}, "Inconclusive", "Flaky"),
        ({"a": "PF PP", "b": "PP PF"}, "Inconclusive", "Flaky"),
    ],
    ids=str,
)
def test_the_first_verdict_that_applies(tests, expected, reason):
    result = verdict(tests)
    assert (result.verdict, result.reason) == (expected, reason)


def test_a_flaky_case_does_not_ride_on_its_steady_sibling():
    assert verdict({"a[1]": "PF PF", "a[2]": "PF PP"}).witnesses == ["a[1]"]


def test_many_flaky_tests_raise_the_bar_and_one_that_fails_on_head_needs_review():
    flaky = {f"f{n}": "FP PP" for n in range(16)}
    assert verdict({"a": "PF PF PF", **flaky}, runs=2).witnesses == []
    result = verdict({"a": "PF PF PF PF", **flaky}, runs=2)
    assert (result.witnesses, [finding.code for finding in result.integrity.findings]) == (["a"], ["FlakyTest"])


def test_a_changed_test_that_never_ran_needs_review_unless_it_never_did():
    assert verdict({"a": "PF", "b": "SS"}).integrity.findings[0].code == "NeverRan"
    assert verdict({"a": "PF", "b": "EE"}).integrity.status == "ReviewRequired"
    assert verdict({"a": "PF", "b": "SS"}, old={"b": "S"}).integrity.status == "Clean"


def test_a_test_that_head_had_no_time_to_collect_is_no_failure():
    one = Round(side({"a": "P"}), side({"a": "P", "b": "P"}))
    assert decide(plan(), Observed([one], 1), [])[0].reason == "CollectsOnlyOnBase"
    one.head.cut_short = True
    assert decide(plan(), Observed([one], 1), [])[0].verdict == "Inconclusive"


def test_too_few_runs_identical_code_or_a_whole_suite_give_no_witness():
    assert verdict({"a": "PF PF"}, runs=5).reason == "Unconfirmed"
    assert verdict({"a": "PF PF"}, product_changed=False).verdict == "NotWitnessed"
    assert verdict({"a": "PF PF"}, selection="Suite").verdict == "SuiteDelta"


def test_an_unedited_test_that_a_changed_helper_breaks_fails_on_head():
    assert verdict({"a": "PF", "old": "FF"}, old={"old": "P"}).verdict == "HeadFails"
    assert verdict({"a": "PF", "old": "FF"}, old={"old": "F"}).verdict == "Witnessed"


def test_rewritten_expectations_are_the_old_tests_that_only_now_fail():
    result = verdict({"a": "PF", "old": "FF", "old2": "PP"}, old={"a": "F", "gone": "M", "old": "F", "old2": "P"})
    assert result.counts.rewritten == 2


def test_a_side_without_results_is_never_a_failure_or_a_pass():
    ran, silent = side({"a": "P"}), SideRun(fault=Fault("NoResult", "nothing"))
    for one in (Round(ran, silent), Round(silent, ran), Round(silent, silent)):
        assert decide(plan(), Observed([one], 1), [0])[0].verdict == "Inconclusive"


def test_source_from_elsewhere_voids_even_a_witness():
    made = rounds({"a": "PF PF"})
    made[1].base.foreign = "the tests imported x from /elsewhere"
    result, detail = decide(plan(), Observed(made, 2), [0, 1])
    assert (result.reason, result.witnesses, detail.tests[0].verdict) == ("ForeignSource", [], "Inconclusive")
    assert detail.tests[0].reason == "ForeignSource"


def test_a_coin_flip_is_witnessed_in_one_of_1024_ways_under_five_runs():
    ways = [" ".join(flips) for flips in itertools.product(["PP", "PF", "FP", "FF"], repeat=5)]
    assert [way for way in ways if verdict({"a": way}).verdict == "Witnessed"] == ["PF PF PF PF PF"]


PAIRS = st.tuples(
    st.sampled_from([*Outcome, *[Outcome.PASSED] * 12]), st.sampled_from([*Outcome, *[Outcome.ASSERTION] * 8])
)


@given(st.lists(st.fixed_dictionaries(dict.fromkeys(["a[1]", "a[2]", "b", "old"], PAIRS)), min_size=1, max_size=3))
def test_a_witness_passed_on_head_every_time_and_its_function_failed_on_base_every_time(table):
    made = [Round(*(side({name: pair[index] for name, pair in row.items()}) for index in (0, 1))) for row in table]
    result, _ = decide(plan(), Observed(made, len(made)), range(3))
    assert result.witnesses or result.verdict != "Witnessed"
    for name, row in itertools.product(result.witnesses, table):
        assert row[name][0] == Outcome.PASSED
        assert any(base in BEHAVIOURAL for other, (_, base) in row.items() if other[0] == name[0])


def test_a_test_that_the_change_makes_hang_or_skip_needs_review():
    for outcome in "TS":
        assert (
            verdict({"a": "PF", "old": f"{outcome}P"}, old={"old": Outcome.ABSENT}).integrity.status == "ReviewRequired"
        )


def test_many_flaky_cases_of_one_function_raise_the_bar_too():
    assert verdict({"a[0]": "PF PF PF", **{f"a[{n}]": "PF FP" for n in range(1, 17)}}, runs=2).witnesses == []
