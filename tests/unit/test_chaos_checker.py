"""The checker of `make chaos`, on facts that a trial recorded: they break nothing, and each planted violation shows."""

import json
from copy import deepcopy
from pathlib import Path
from random import Random

import pytest
from chaos import cases, checker, faults, plants
from chaos.trial import Trial

SAMPLE = json.loads((Path(checker.__file__).parent / "sample.json").read_text())


def test_the_recorded_facts_break_nothing_and_each_property_has_a_plant():
    assert checker.check(SAMPLE) == {prop: [] for prop, *_ in plants.PLANTS}
    assert (checker.blind_spots(SAMPLE), checker.shortfalls(SAMPLE)) == ([], [])


@pytest.mark.parametrize(
    ("part", "key"), [("lives", "writes"), ("receipts", "writes"), (None, "ledger"), (None, "changes")]
)
def test_an_audit_log_that_lacks_one_kind_of_write_fails_the_trial(part, key):
    facts = deepcopy(SAMPLE)
    for subject in facts["subjects"]:
        for each in subject[part] if part else [subject]:
            each[key] = []
    assert checker.blind_spots(facts)


@pytest.mark.parametrize("index", range(len(SAMPLE["subjects"])))
def test_one_case_that_never_comes_true_fails_the_trial(index):
    facts = deepcopy(SAMPLE)
    status = facts["subjects"][index]["lives"][0]["status"]
    status |= {"steps": {"first": "Failed"}} if status["verdict"] == "NotVerified" else {"verdict": "Inconclusive"}
    assert len(checker.shortfalls(facts)) == 1


@pytest.mark.parametrize("plant", plants.PLANTS, ids=lambda plant: plant[2].__name__)
def test_a_planted_violation_is_caught(plant):
    assert plants.is_caught(SAMPLE, plant)


def test_a_seed_fixes_the_load_and_the_faults_and_leaves_none_out():
    def dealt(seed):
        trial = Trial(seed, runs=len(cases.CASES), faults=len(faults.WEIGHTS), weights=faults.WEIGHTS, seconds=1)
        return list(cases.plan(trial.runs, Random(seed)).values()), [n for _, each in trial.bursts() for _, n in each]

    assert dealt(1) == dealt(1) != dealt(2)
    assert tuple(map(set, dealt(1))) == (set(cases.CASES), set(faults.WEIGHTS))
