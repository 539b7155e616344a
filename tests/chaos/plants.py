"""Violations to plant in real facts, so that a checker which finds none is known to have been able to."""

from copy import deepcopy

from chaos import checker

PLANTS = []


def excerpt(facts):
    """For each truth of each kind, the first run that was made once and came to it."""
    chosen = {}
    for each in facts["subjects"]:
        life, *later = each["lives"]
        if not later and checker.is_true(life) and not checker.blind_spots({"subjects": [each], "faults": []}):
            chosen.setdefault((each["kind"], life["truth"]), each)
    nothing = {name: [] for name in ("jobs", "secrets", "openLedgers", "faults")}
    return {"key": facts["key"], "subjects": list(chosen.values()), **nothing}


def is_caught(facts, plant):
    """False too if the facts have no run to plant it in."""
    prop, truth, edit = plant
    planted = deepcopy(facts)
    subject = next((each for each in planted["subjects"] if each["lives"][0]["truth"] == truth), None)
    if subject is None:
        return False
    edit(planted, subject, subject["lives"][0])
    return bool(set(checker.check(planted)[prop]) - set(checker.check(facts)[prop]))


def _plant(prop, truth):
    """Registers an edit of the first run with this truth."""
    return lambda edit: PLANTS.append((prop, truth, edit))


@_plant("false pass", "HeadFails")
def a_failing_change_is_shown_as_witnessed_for_a_moment(facts, subject, life):
    life["writes"][0]["verdict"] = "Witnessed"


@_plant("false pass", "Witnessed")
def only_the_receipt_passes_what_should_fail(facts, subject, life):
    life.update(truth="NotWitnessed", writes=[], status=None)


@_plant("false pass", "Verified")
def a_step_passes_on_its_claim_alone(facts, subject, life):
    life["effects"].remove("claimed")


@_plant("false pass", "Unused")
def an_unearned_tool_is_minted(facts, subject, life):
    subject["ledger"][1]["step"] = "Armed"


@_plant("false pass", "Unused")
def a_call_to_an_unearned_tool_passes(facts, subject, life):
    subject["letters"].append({"kind": "ToolCall", "name": "call", "uid": "call", "phase": "Passed"})


@_plant("false pass", "Redeemed")
def a_refused_call_gets_a_second_hearing(facts, subject, life):
    next(each for each in subject["letters"] if each["uid"] == subject["ledger"][-1]["claim"])["phase"] = "Refused"


@_plant("false pass", "Applied")
def nothing_was_applied(facts, subject, life):
    subject["released"] = False


@_plant("step out of order", "Verified")
def the_last_action_runs_first(facts, subject, life):
    life["effects"].reverse()


@_plant("step out of order", "Verified")
def a_step_opens_early(facts, subject, life):
    life["writes"][0]["steps"]["last"] = "Starting"


@_plant("step out of order", "Verified")
def an_old_leader_overwrites_the_record(facts, subject, life):
    life["writes"].insert(-1, life["writes"][0])


@_plant("step out of order", "Redeemed")
def a_ledger_is_armed_again(facts, subject, life):
    subject["ledger"][-1]["step"] = "Armed"


@_plant("used twice", "Verified")
def an_action_runs_again(facts, subject, life):
    life["effects"].append("last")


@_plant("used twice", "Redeemed")
def two_callers_win(facts, subject, life):
    next(each for each in subject["letters"] if each["phase"] == "Refused")["phase"] = "Passed"


@_plant("used twice", "Applied")
def a_claim_changes_hands(facts, subject, life):
    subject["ledger"][-1]["claim"] = "another call"


@_plant("used twice", "Admitted")
def a_second_write_is_admitted(facts, subject, life):
    subject["changes"] *= 2


@_plant("not one valid receipt", "Witnessed")
def a_receipt_is_missing(facts, subject, life):
    subject["receipts"].clear()


@_plant("not one valid receipt", "Verified")
def a_run_has_two_receipts(facts, subject, life):
    subject["receipts"].append(subject["receipts"][0] | {"name": "another"})


@_plant("not one valid receipt", "Applied")
def a_signature_is_damaged(facts, subject, life):
    before, marker, after = subject["receipts"][0]["bundle"].partition('"sig"')
    subject["receipts"][0]["bundle"] = before + marker + after[:20] + after[20:40].swapcase() + after[40:]


@_plant("not one valid receipt", "Witnessed")
def a_run_gets_the_receipt_of_an_earlier_one_of_its_name(facts, subject, life):
    life["uid"] = "a later run"


@_plant("not one valid receipt", "HeadFails")
def a_run_ends_before_its_receipt_is_stored(facts, subject, life):
    life["writes"][-1]["at"] = life["writes"][0]["at"]


@_plant("not one valid receipt", "Unused")
def a_change_is_signed_as_unused(facts, subject, life):
    subject["released"] = True


@_plant("stuck", "Witnessed")
def a_run_never_ends(facts, subject, life):
    life["status"] = life["writes"][0]


@_plant("stuck", "Verified")
def a_claim_is_never_answered(facts, subject, life):
    subject["letters"][0]["phase"] = "Pending"


@_plant("leak", "Witnessed")
def a_job_is_left(facts, subject, life):
    facts["jobs"].append("sandbox")


@_plant("leak", "Applied")
def a_capabilitys_secret_is_left(facts, subject, life):
    facts["secrets"].append("apply-release")
