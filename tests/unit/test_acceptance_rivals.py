"""Which checks a receipt of each kind gets, and which other runs a gate looks for."""

import pytest
from support import earned
from support.replays import design
from support.runbooks import START, Driver, step

from proofplane.api.proofrun import ProofRunSpec
from proofplane.api.verifier import ReceiptDemand
from proofplane.receipts.replay import Replay
from proofplane.receipts.tool import Use
from proofplane.rules import acceptance

PROOF, PINS = earned.proof(), earned.DEMAND["proofRun"]
REPLAY = Replay(run=earned.TOOL, spec=design(), result={"source": {"commit": "a" * 40, "tree": "a" * 40}})


def test_each_kind_of_receipt_is_checked_as_that_kind():
    driver = Driver(step("a"))
    driver.attempt("a")
    for wanted, predicate, fault in (
        ({"proofRun": PINS}, PROOF, "does not track"),
        ({"causalReplay": {"design": "0" * 64}}, REPLAY, "its design"),
        ({"earnedTool": {"deployment": "other"}}, Use(run=earned.TOOL, spec=earned.spec(), result={}), "its target"),
        ({"runbookRun": {"runbook": "other", "digest": "0" * 64}}, driver.receipt().statement.predicate, "it ran book"),
    ):
        assert fault in "; ".join(acceptance.faults(ReceiptDemand(name="run", **wanted), predicate, START))


def test_an_unfinished_run_is_a_rival_if_it_has_the_same_inputs():
    pairs = [(PROOF, PINS), (PROOF, PINS | {"testCommand": "true"}), (PROOF, PINS | {"patch": "+x"})]
    pairs += [(REPLAY, design()), (REPLAY, design(repeats=1))]
    found = [acceptance.is_rival(accepted, {"metadata": {"name": "other"}, "spec": spec}) for accepted, spec in pairs]
    assert found == [True, False, False, True, False]


def test_a_waiting_run_that_names_another_commit_holds_up_no_gate():
    heads = (PROOF.result.source.head.commit, PROOF.result.source.head.commit[:12], "9" * 40)
    found = [
        acceptance.is_rival(PROOF, {"metadata": {"name": "other"}, "spec": PINS | {"head": each}}) for each in heads
    ]
    assert found == [True, True, False]


def test_an_upload_may_be_of_any_commit_whatever_its_head_says():
    spec = {"upload": {"sha256": "0" * 64, "size": 1}, "head": "9" * 40}
    uploaded = PROOF.model_copy(update={"spec": ProofRunSpec(**spec)})
    assert acceptance.is_rival(uploaded, {"metadata": {"name": "other"}, "spec": spec})


@pytest.mark.parametrize(("gate", "missed"), [("Witness", ["Witness"]), ("Strict", ["Witness", "Strict"])])
def test_a_gate_looks_for_runs_that_missed_it_or_a_laxer_one(gate, missed):
    same = acceptance.inputs("shop", PROOF.spec, PROOF.result.source)
    demand = ReceiptDemand(name="run", proofRun=PINS | {"gate": gate})
    assert acceptance.misses(demand, PROOF) == [(*same, each) for each in missed]


def test_a_gate_looks_for_replays_of_the_same_design_and_source():
    demand = ReceiptDemand(name="run", causalReplay={"design": "0" * 64})
    assert acceptance.misses(demand, REPLAY) == [acceptance.replay_inputs("shop", REPLAY.spec, REPLAY.result.source)]
