"""What counts as a candidate's result, executed or supplied, and how a CausalReplay ends."""

import json
from dataclasses import replace
from typing import get_args

import pytest
from support.replays import design, rivals
from support.runbooks import KEY, METADATA
from support.tables import table

from proofplane.api.errors import InputError, NoEvidenceError, VerificationError
from proofplane.api.replay import CausalReplay, CausalReplaySpec, EvidenceFile
from proofplane.api.replay_result import ReplayResult
from proofplane.api.result import GatePolicy
from proofplane.receipts import replay
from proofplane.receipts.statement import sha256
from proofplane.rules.events import StepOutput
from proofplane.rules.reading import Fault
from proofplane.rules.replay import design as designs
from proofplane.rules.replay import readings, supplied, values, verdict
from proofplane.rules.replay.readings import Readings

GOOD = StepOutput("test", 0, "none", 'PROOFPLANE_RESULT={"seen": 1}', "", b"")
SIDES = ("control", "bad", "revert")
IMAGES = {name: {"image": name} for name in SIDES}
FILE = {"path": "a", "content": "1"}
OUTSIDE = {"outside": {}, "precondition": "true"}


def refusal(function, *arguments):
    try:
        function(*arguments)
    except NoEvidenceError as error:
        return error.reason
    return None


@table(
    ("fields", "result", "precondition"),
    {
        "it ran well": ({}, None, None),
        "it exited 1": ({"exit_code": 1}, "OracleFailed", "PreconditionMissing"),
        "it was stopped": ({"stopped_for": "deadline"}, "TimedOut", "PreconditionMissing"),
        "a pinned file changed": ({"events": b"\xff"}, "OracleChanged", "OracleChanged"),
        "it printed no result": ({"stdout": ""}, "NoResult", None),
        "it printed a broken one": ({"stdout": "PROOFPLANE_RESULT={"}, "BadResult", None),
    },
)
def test_an_oracles_step(fields, result, precondition):
    output = replace(GOOD, **fields)
    assert refusal(readings.result_of, output) == result
    assert refusal(readings.require_precondition, output) == precondition


def test_a_case_passes_or_fails_only_in_those_words():
    assert [readings.outcome({"verdict": each}) for each in ("pass", "fail")] == ['"pass"', '"fail"']
    assert refusal(readings.outcome, {"verdict": True}) == refusal(readings.outcome, {}) == "BadResult"


def test_an_observation_is_read_at_its_path_and_left_out_if_it_has_no_value():
    wanted = [{"name": "a", "path": "b"}, {"name": "c"}, {"name": "d"}]
    spec = CausalReplaySpec(observations=[each | {"control": 0, "bad": 1} for each in wanted])
    assert readings.observed(spec, {"a": 1, "b": 2, "c": 3, "d": None}) == {"a": "2", "c": "3"}


def given(**changes):
    own = {name: {"identity": name, "files": [{"path": name, "sha256": "0" * 64}]} for name in SIDES}
    return {"supplied": {"oracle": "o", **own} | changes, "observations": design()["observations"]}


def files(*paths):
    return {"identity": "bad", "files": [{"path": path, "sha256": "0" * 64} for path in paths]}


BAD = {"identity": "bad", "by": "o", "seen": True}


@table(
    ("bad", "changes", "reason"),
    {
        "each file names its candidate and oracle": ([BAD, BAD], {"oraclePath": "by"}, "Restored"),
        "no oracle need be named": ([BAD | {"by": "x"}], {}, "Restored"),
        "a file is another candidate's": ([BAD | {"identity": "control"}, BAD], {}, "IdentityMismatch"),
        "a file names none": ([BAD, {"seen": True}], {}, "IdentityMismatch"),
        "a file is another oracle's": ([BAD | {"by": "x"}], {"oraclePath": "by"}, "OraclesDiffer"),
        "a file is no object": ([BAD, []], {}, "BadResult"),
        "the files disagree": ([BAD, BAD | {"seen": False}], {}, "Unstable"),
    },
)
def test_supplied_results(bad, changes, reason):
    documents = {name: {"identity": name, "by": "o", "seen": False} for name in ("control", "revert")}
    documents |= {str(number): each for number, each in enumerate(bad)}
    spec = CausalReplaySpec(**given(bad=files(*map(str, range(len(bad)))), **changes))
    assert {each.path for each in supplied.files(spec)} == documents.keys()
    contents = {path: json.dumps(each).encode() for path, each in documents.items()}
    result = verdict.judge(spec, supplied.readings(spec, contents))
    assert (result.reason, result.verdict == "Witnessed") == (reason, reason == "Restored")


def test_a_supplied_file_must_match_its_pin():
    pinned = EvidenceFile(path="a", sha256=sha256(b"1"))
    supplied.check_pin(pinned, b"1")
    with pytest.raises(VerificationError):
        supplied.check_pin(pinned, b"2")


TWO = rivals(one="main", other="")
REPOSITORY = {"repository": "https://git.example/a"}
PIN = {"pins": [{"path": "a", "sha256": "0" * 64}]}
GUEST = {"disk": {"path": "/a", "sha256": "0" * 64}}
SEEN = design()["observations"]
ONE = TWO["hypotheses"][0]


@table(
    ("spec", "cause"),
    {
        "supplied files": (given(), None),
        "as many as repeats": (given() | {"repeats": 1}, None),
        "fewer than repeats": (given(bad=files("a", "b")) | {"repeats": 2}, "another number of files"),
        "one identity twice": (given(bad=files("bad") | {"identity": "control"}), "same identity"),
        "one file twice": (given(bad=files("control")), "declared twice"),
        "a file from anywhere": (given(bad=files("/a")), "must be relative"),
        "supplied files and an oracle": (given() | {"oracle": {"command": "x"}}, "runs nothing"),
        "supplied files and a reboot": (given() | {"reboot": True}, "runs nothing"),
        "supplied files and an environment": (given() | {"environment": {"image": "a"}}, "runs nothing"),
        "an intervention": (design(), None),
        "an invariant beside it": (design(observations=[*SEEN, {"name": "b", "control": 0, "bad": 0}]), None),
        "one observation twice": (design(observations=SEEN * 2), "declared twice"),
        "cases without hypotheses": (design(cases=TWO["cases"]), "cases go with"),
        "a huge number beside a small one": (design(control={"a": 1, "b": 2.0**53}), "would round"),
        "no oracle": (design() | {"oracle": None}, "no oracle"),
        "an oracle's file twice": (design(oracle={"files": [FILE] * 2}), "declared twice"),
        "an oracle's file anywhere": (design(oracle={"files": [FILE | {"path": "/a"}]}), "must be relative"),
        "an oracle's own file": (design(oracle={"files": [FILE]}), None),
        "an unfinished undo": (design({"apply": "a", "undo": "# TODO"}), "still says"),
        "a ref of nothing": (design(environment={"ref": "a"}), "need a repository"),
        "tracking nothing": (design(environment={"track": True}), "need a repository"),
        "images and a guest": (design(None, images=IMAGES, environment={"guest": GUEST}), "no image or guest"),
        "a credential for nothing": (design(environment={"credential": "a"}), "need a repository"),
        "an omission from nothing": (design(environment={"omit": ["a"]}), "need a repository"),
        "a commit of a repository": (design({"commit": "a"}, environment=REPOSITORY | {"ref": "a"}), None),
        "a patch of a repository": (design({"patch": "a"}, environment=REPOSITORY), None),
        "a patch of files": (design({"patch": "a"}, environment={"files": [FILE]}), None),
        "a patch of nothing": (design({"patch": "a"}), "nothing to apply"),
        "a removal": (design({"remove": ["b"]}, oracle=PIN, environment={"image": "a"}), None),
        "one new file of two": (design({"files": [FILE, FILE | {"path": "b"}]}, environment={"files": [FILE]}), None),
        "an environment's file twice": (design(environment={"files": [FILE] * 2}), "declared twice"),
        "a file that an outside oracle pins": (design({"files": [FILE]}, oracle=PIN | OUTSIDE), None),
        "images": (design(None, images=IMAGES), None),
        "images and an image": (design(None, images=IMAGES, environment={"image": "a"}), "no image or guest"),
        "images and an oracle without one": (design(None, images=IMAGES, oracle=OUTSIDE), "image of its own"),
        "or with one": (design(None, images=IMAGES, oracle=OUTSIDE | {"outside": {"image": "o"}}), None),
        "hypotheses": (TWO, None),
        "hypotheses and observations": (TWO | {"observations": SEEN}, "observations go with"),
        "one case twice": (TWO | {"cases": TWO["cases"] * 2}, "declared twice"),
        "a hypothesis without undo": (
            TWO | {"hypotheses": [ONE, ONE | {"name": "b", "intervention": {"apply": "a"}}]},
            None,
        ),
    },
)
def test_a_design_with(spec, cause):
    found = "; ".join(designs.faults(CausalReplaySpec(**spec)))
    assert cause in found if cause else not found


def test_a_cluster_takes_no_supplied_evidence():
    assert designs.runnable(design()).intervention
    with pytest.raises(InputError, match="supplied"):
        designs.runnable(given())


def test_only_bad_and_revert_get_the_intervention_and_only_revert_loses_it():
    arms = designs.arms(CausalReplaySpec(**design()))
    assert [(arm.change, bool(arm.intervention), arm.reverts) for arm in arms] == [
        ("CONTROL", False, False),
        ("BAD", True, False),
        ("BAD", True, True),
    ]
    assert len({arm.identity for arm in arms}) == 3
    assert [arm.identity for arm in designs.arms(CausalReplaySpec(images=IMAGES))] == list(SIDES)


def test_a_digest_follows_the_design_and_not_its_spelling():
    def digest(**fields):
        return designs.digest(CausalReplaySpec(**design(**{"control": 0, "bad": 1} | fields)))

    assert digest() == digest(control=0.0, bad=1.0, cancel=True, priority="Low", repeats=3)
    reverts = ([{"name": "a", "control": 0, "bad": 1, "revert": each}] for each in (0, 0.0))
    assert len({digest(observations=each) for each in reverts}) == 1
    assert len({digest(), digest(control=False), digest(bad=True), digest(repeats=1)}) == 4


@pytest.mark.parametrize("value", [{1: 1}, [float("nan")], json.loads('{"a":' * 17 + "1" + "}" * 17)], ids=repr)
def test_what_is_no_json_or_too_deep_has_no_value(value):
    assert values.spelled(value) is None


def seen(name, value, **fields):
    return Readings(name, "", 1, [{"seen": value}], **fields)


def test_without_a_discriminating_observation_nothing_is_witnessed():
    spec = CausalReplaySpec(**design(None, images=IMAGES, bad=False))
    result = verdict.judge(spec, [seen(name, "false") for name in designs.TRIAD])
    assert (result.verdict, result.reason) == ("NotWitnessed", "NoEffect")


def test_a_rival_with_a_fault_is_not_falsified_and_a_diagnostic_failure_needs_no_explaining():
    def tried(*candidates, **fields):
        found = [Readings(name, "", 1, [{"main": f'"{main}"', "side": '"fail"'}]) for name, main in candidates]
        found[-1] = replace(found[-1], **fields)
        return verdict.judge(CausalReplaySpec(**TWO), found)

    course = ("BASELINE", "fail"), ("one", "pass"), ("other", "fail")
    assert tried(*course).selected == "one"
    assert tried(*course, fault=Fault("GuestPanic", "")).verdict == "Ambiguous"
    assert tried(("BASELINE", "pass"), *course[1:]).reason == "NotReproduced"


@table(
    ("spec", "result", "ending"),
    {
        "a witness": (design(), {"verdict": "Witnessed"}, "Executed Succeeded Ready"),
        "a selection": (TWO, {"verdict": "Selected"}, "Executed Succeeded Ready"),
        "no selection": (TWO, {"verdict": "Ambiguous"}, "Executed Failed Stalled"),
        "no witness": (design(None, images=IMAGES), {"verdict": "NotWitnessed"}, "Prebuilt Failed Stalled"),
        "no demand": (given() | {"gate": "Advisory"}, {"verdict": "NotWitnessed"}, "Supplied Succeeded Stalled"),
        "a cancellation": (design(), {"reason": "Cancelled"}, "Executed Cancelled Stalled"),
    },
)
def test_how_a_replay_ends_with(spec, result, ending):
    run = CausalReplay(metadata=METADATA, spec=spec)
    receipt = replay.issue(run, "d", verdict.settle(run.spec, ReplayResult(**result)), KEY)
    status = verdict.final_status(run, receipt, "stored", "now")
    (true,) = (each.type for each in status.conditions if each.status == "True")
    assert (f"{status.evidence} {status.phase} {true}", status.observed_generation) == (ending, 1)


def test_an_unfinished_replay_is_not_ready_and_an_oracle_that_read_nothing_is_no_product_oracle():
    run = CausalReplay(metadata=METADATA, spec=design(oracle=OUTSIDE))
    result = ReplayResult(verdict="Witnessed", isolation={"executor": "Job", "network": "Enforced"})
    assert [each.type for each in verdict.status(run, result, "now").conditions if each.status == "True"] == [
        "Reconciling"
    ]
    assert verdict.settle(run.spec, result).scope == "SubmittedJudge"


def test_a_voided_table_keeps_no_conclusion():
    candidates = [seen("one", "1").candidate().model_copy(update={"standing": each}) for each in (None, "Survived")]
    result = verdict.without_evidence(
        "Evicted", "", ReplayResult(verdict="Selected", selected="one", candidates=candidates)
    )
    assert (result.verdict, result.reason, result.selected) == ("Inconclusive", "Evicted", None)
    assert [each.standing for each in result.candidates] == [None, "Inconclusive"]
    assert verdict.without_evidence("Evicted", "").candidates == []


def test_the_table_that_gates_and_claims_read():
    wanted = [*SEEN, {"name": "same", "control": 0, "bad": 0}]
    spec = CausalReplaySpec(**design(None, images=IMAGES, observations=wanted))
    repeats = [[{"seen": "false"}] * 2, [{"seen": "false"}] * 2, [{"seen": "false"}, {"seen": "true"}]]
    result = verdict.judge(spec, [Readings(name, name, 2, each) for name, each in zip(SIDES, repeats, strict=True)])
    assert [(row.role, [cell.state for cell in row.cells]) for row in result.rows] == [
        ("Discriminating", ["Met", "Unmet", "Unstable"]),
        ("Invariant", ["Missing"] * 3),
    ]
    assert [(each.identity, each.repeats) for each in result.candidates] == [(name, 2) for name in SIDES]
    result = verdict.judge(CausalReplaySpec(**TWO), [Readings("a", "", 1, [{"main": '"fail"'}])] * 3)
    assert [cell.state for cell in result.rows[0].cells] == ["Seen", "Unmet", "Unmet"]


def test_values_that_differ_stay_apart_and_a_path_leads_only_through_objects_and_lists():
    assert values.spelled(0.5) != values.spelled(0)
    assert not values.is_storable(2**63)
    assert [values.at({"a": "xy", "b": {"0": 1, "1": 2}}, path) for path in ("a.x", "a.0", "b.0.0")] == [None] * 3


@table(
    ("spec", "repeats", "caveats"),
    {
        "an outside oracle, repeated": (design(oracle=OUTSIDE), [2, 2], set()),
        "an inside one": (design(), [2, 2], {"forged"}),
        "one repeat": (design(oracle=OUTSIDE), [2, 1], {"chance"}),
        "images": (design(None, images=IMAGES, oracle=OUTSIDE), [2], {"built elsewhere"}),
        "supplied results": (given(), [2], {"supplied"}),
    },
)
def test_a_receipt_owns_up_to_its_weaknesses_with(spec, repeats, caveats):
    result = ReplayResult(
        isolation={"executor": "Job", "network": "Enforced"},
        rows=[{"name": "a", "role": "Other", "cells": []}],
        candidates=[{"name": "a", "identity": "", "repeats": each} for each in repeats],
    )
    said = verdict.settle(CausalReplaySpec(**spec), result).caveat
    assert {word for word in ("forged", "chance", "built elsewhere", "supplied") if word in said} == caveats


@table(
    ("fields", "gates"),
    {
        "a witness": ({"verdict": "Witnessed", "evidence": "Executed"}, ["Witness", "Advisory"]),
        "a supplied one": ({"verdict": "Witnessed", "evidence": "Supplied"}, ["Advisory"]),
        "no witness": ({"verdict": "Ambiguous", "evidence": "Executed"}, ["Advisory"]),
    },
)
def test_the_gates_that_are_met_by(fields, gates):
    assert [each for each in get_args(GatePolicy) if verdict.meets(each, ReplayResult(**fields))] == gates
