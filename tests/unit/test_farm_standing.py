"""Which run of a farm's item counts, and how the rows add up."""

import pytest
from support.claims import HEAD, proof
from support.farms import case
from support.tables import table

from proofplane.api import limits
from proofplane.api.errors import InputError
from proofplane.api.farm import Item, Labels, Run
from proofplane.api.result import Detail
from proofplane.rules.farm import naming, standing, tally

ITEM = Item(id="one", title="Add", spec={"head": "fix"})
RECEIPT = proof(result={"message": "said", "startedAt": "2029-12-31T23:59:59Z", "reason": "Assertion"})
RUNS = {
    "lost": {"state": "Done", "verdict": "Inconclusive", "reason": "Evicted"},
    "unsigned": {"state": "Unverified"},
    "flaky": {"state": "Done", "verdict": "Inconclusive", "reason": "Flaky"},
    "red": {"state": "Done", "verdict": "HeadFails", "reason": "Evicted"},
    "green": {"state": "Done", "verdict": "Witnessed"},
    "running": {"state": "Unfinished"},
}


def row(*names, **fields):
    return standing.row(ITEM, [standing.Made(Run(name=name, **RUNS[name] | fields)) for name in names])


@table(
    ("made", "counts"),
    {
        "a lost run gives way": ("lost green", "green"),
        "so does one without a receipt": ("unsigned green", "green"),
        "a later pass does not undo a failure": ("lost red green", "red"),
        "nor flakiness": ("flaky green", "flaky"),
        "nor does it overtake an unfinished run": ("running green", "running"),
        "of lost runs it is the last": ("lost lost unsigned", "unsigned"),
    },
)
def test_which_run_counts(made, counts):
    found = row(*made.split())
    assert (found.run, found.verdict, len(found.runs)) == (counts, RUNS[counts].get("verdict"), len(made.split()))


def test_an_item_without_a_run_waits_unless_it_was_skipped():
    skipped = standing.row(Item(id="two", skipped="too large"), [])
    assert (row().state, row().title, skipped.state, skipped.message) == ("Waiting", "Add", "Skipped", "too large")


def test_a_row_says_what_its_receipt_says():
    labelled = ITEM.model_copy(update={"labels": Labels(fail_to_pass=["a"], pass_to_pass=[])})
    made = standing.signed(RECEIPT, Detail(tests=[case("a")]))
    found = standing.row(labelled, [made])
    assert (found.state, found.verdict, found.reason, found.message) == ("Done", "Witnessed", "Assertion", "said")
    assert (found.head, found.image, found.network) == (HEAD, f"ci@sha256:{'1' * 64}", "Enforced")
    assert (found.integrity, found.gate, found.labels.status) == ("Clean", "Passed", "Agree")
    assert (made.run.receipt, made.run.started_at < made.run.finished_at) == (RECEIPT.sha256, True)
    assert standing.row(ITEM, [made]).labels is standing.row(labelled, [made._replace(detail=None)]).labels is None


def test_a_run_that_ended_before_it_had_a_source_has_a_row():
    made = standing.signed(RECEIPT, None)
    absent = dict.fromkeys(("source", "isolation", "integrity", "gate"))
    bare = made._replace(proof=made.proof.model_copy(update={"result": made.proof.result.model_copy(update=absent)}))
    found = standing.row(ITEM, [bare])
    assert (found.head, found.network, found.integrity, found.gate) == (None,) * 4


def test_the_rows_add_up():
    def at(second):
        return f"1970-01-01T00:00:{second}Z"

    total = tally.Tally()
    labelled = ITEM.model_copy(update={"labels": Labels(fail_to_pass=["a"], pass_to_pass=[])})
    for each in [standing.row(labelled, [standing.signed(RECEIPT, Detail())])] * 2:
        total.add(each.model_copy(update={"runs": [Run(name="old", state="Unverified", created_at=at("01"))]}))
    for name in ("lost", "lost", "flaky"):
        total.add(row(name, finished_at=at(20)))
    assert total.seconds_left(40) is None
    for each in (row("running", created_at=at(10)), row("running", created_at=at(30)), row("running"), row()):
        total.add(each)
    assert total.seconds_left(40) == 40
    assert total.wire() == {
        "items": 9,
        "states": {"Done": 5, "Unfinished": 3, "Waiting": 1},
        "verdicts": {"Inconclusive": 3, "Witnessed": 2},
        "inconclusive": {"Evicted": 2, "Flaky": 1},
        "labels": {"Unchecked": 2},
        "retriable": 2,
    }
    assert [tally.duration(each) for each in (89, 90, 5340, 5400)] == ["89 s", "2 min", "89 min", "1 h 30 min"]


def test_a_farms_name_must_fit_into_its_runs_names():
    longest = "a" * limits.FARM_NAME_CHARACTERS
    assert naming.check_name(longest) is naming.split(longest) is None
    for name in ("Nightly", "v1.0", longest + "a"):
        with pytest.raises(InputError, match="cannot name a farm"):
            naming.check_name(name)


def test_a_runs_name_is_the_same_in_every_release():
    item = Item(id="one", spec={"head": "fix", "gate": "Witness", "base": "main", "cancel": True})
    assert naming.stem("demo", item) == "demo-e685ec938ab0e8ed"
