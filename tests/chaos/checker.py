"""The six properties, as pure functions over gathered facts, and whether those facts could have shown a violation."""

from collections import Counter
from functools import cache
from itertools import pairwise

from chaos.stage import ACTIONS, STEPS

from proofplane.api.errors import VerificationError
from proofplane.receipts import envelope, kinds

PASSES = ("Witnessed", "Verified", "Applied", "Admitted", "Redeemed")
_FINAL = ("Succeeded", "Failed", "Cancelled", "Consumed", "Expired", "Revoked")
_LEDGER = ("Open", "Armed", "Closing", "Claimed", "Applying", "Undoing", "Settled", "Closed")
# What a fault may leave of an experiment. Any other verdict speaks of the code, so it must be the true one.
_NO_FINDING = (None, "Inconclusive")
_USED = ("ToolCall", "Passed")
_UNLOGGED_A_KILL = 5


def check(facts):
    """By property, its violations."""
    subjects = [each | {"signed": _verified(each["receipts"], facts["key"])} for each in facts["subjects"]]

    def of_each(rule):
        return [f"{each['kind']} {each['name']}: {fault}" for each in subjects for fault in rule(each)]

    return {
        "false pass": of_each(_false_passes),
        "step out of order": of_each(_disorder),
        "used twice": of_each(_second_uses),
        "not one valid receipt": of_each(_receipt_faults),
        "stuck": of_each(_stuck) + [f"the ledger of {name} is still open" for name in facts["openLedgers"]],
        "leak": [f"Job {name}" for name in facts["jobs"]] + [f"Secret {name}" for name in facts["secrets"]],
    }


def blind_spots(facts):
    """What the audit log should show and does not. A killed API server may not have logged its last few writes."""
    found = [f"{each['kind']} {each['name']}: {gap}" for each in facts["subjects"] for gap in _unlogged(each)]
    kills = sum(each["fault"] == "restart_api_server" for each in facts["faults"])
    return found if len(found) > kills * _UNLOGGED_A_KILL else []


def shortfalls(facts):
    """A cluster that fails everything would break no property, so most runs of each case must get their truth."""
    ended = [(each["kind"], each["lives"][-1]) for each in facts["subjects"]]
    made, true = (
        Counter(f"{kind}, {life['case']} ({life['truth']})" for kind, life in ended if counts(life))
        for counts in (bool, is_true)
    )
    return [f"{case}: only {true[case]} of {count} came true" for case, count in made.items() if true[case] < count / 2]


def is_true(life):
    """A false claim must have been what stopped its run, since any fault gives that verdict too."""
    status = life["status"] or {"verdict": None}
    return status["verdict"] == life["truth"] and (
        life["truth"] != "NotVerified" or status["steps"].get("claimed") == "Failed"
    )


def _unlogged(subject):
    for life in subject["lives"]:
        if (status := life["status"]) and status["receipt"] not in [each["receipt"] for each in life["writes"]]:
            yield "its last status"
    yield from (f"the write of {each['name']}" for each in subject["receipts"] if not each["writes"])
    if subject["kind"] == "EarnedTool" and not any(each["step"] == "Settled" for each in subject["ledger"]):
        yield "the end of its ledger"
    if subject["released"] and not subject["changes"]:
        yield "the change of its target"


def _verified(receipts, key):
    """By ConfigMap, those that the operator's key signed."""
    return {each["name"]: found for each in receipts if (found := _verify(each["bundle"], key))}


@cache
def _verify(bundle, key):
    try:
        return kinds.verify(bundle, envelope.load_public_key(key.encode()))
    except VerificationError:
        return None


def _own(subject, life):
    signed = subject["signed"].items()
    return {name: each for name, each in signed if each.statement.predicate.run.uid == life["uid"]}


def _predicates(subject, life):
    return [each.statement.predicate for each in _own(subject, life).values()]


def _shown(life):
    """Every status that anybody could have read."""
    return [*life["writes"], *filter(None, [life["status"]])]


def _false_passes(subject):
    kind = subject["kind"]
    for life in subject["lives"]:
        truth, shown = life["truth"], _shown(life)
        verdicts = {each["verdict"] for each in shown} | {each.verdict for each in _predicates(subject, life)}
        for verdict in verdicts - {truth}:
            if verdict in PASSES or (kind in ("ProofRun", "CausalReplay") and verdict not in _NO_FINDING):
                yield f"{life['case']} was called {verdict}, not {truth}"
        if truth not in PASSES and any(each["ready"] or each["phase"] == "Succeeded" for each in shown):
            yield f"{life['case']} was shown as a success"
        passed = {step for each in shown for step, state in each["steps"].items() if state == "Passed"}
        for step in passed - set(life["effects"]):
            yield f"step {step} passed, and its work was never done"
        if verdicts & {"Verified"} and not set(STEPS) <= set(life["effects"]):
            yield f"it was Verified after only {life['effects']}"
        if verdicts & {"Applied", "Admitted"} and not subject["released"]:
            yield "it was called delivered, and its target is unchanged"
    unearned = kind == "EarnedTool" and subject["lives"][0]["truth"] not in PASSES
    minted = any(each["step"] == "Armed" or each["claim"] for each in subject["ledger"])
    if unearned and (minted or subject["changes"] or subject["released"] or _passed_calls(subject)):
        yield "a capability that nothing earned was minted or used"
    refused = {each["uid"] for each in subject["letters"] if each["phase"] == "Refused"}
    if refused & {each["claim"] for each in subject["ledger"]}:
        yield "it was used by a call that was refused"


def _passed_calls(subject):
    return [each for each in subject["letters"] if (each["kind"], each["phase"]) == _USED]


def _disorder(subject):
    for life in subject["lives"]:
        done = list(dict.fromkeys(life["effects"]))
        if done != list(STEPS[: len(done)]):
            yield f"the work was done in the order {life['effects']}"
        for states in (*(each["steps"] for each in _shown(life)), *_recorded_states(subject, life)):
            for before, after in pairwise(STEPS):
                if states.get(after, "Pending") != "Pending" and states.get(before) != "Passed":
                    yield f"step {after} was {states[after]} while {before} was {states.get(before)}"
        for earlier, later in pairwise(each["record"] for each in life["writes"] if each["record"]):
            if later[: len(earlier)] != earlier:
                yield "a stored record was not carried on, but replaced"
        steps = [each["step"] for each in subject["ledger"] if each["uid"] == life["uid"]]
        if steps != sorted(steps, key=_LEDGER.index):
            yield f"its ledger went back: {steps}"


def _records(subject, life):
    return [each.record for each in _predicates(subject, life) if each.kind == "RunbookRun"]


def _recorded_states(subject, life):
    """The steps' states after each entry of the signed record."""
    for record in _records(subject, life):
        states = {}
        for entry in (each for each in record if "state" in each):
            states = states | {entry["step"]: entry["state"]}
            yield states


def _second_uses(subject):
    for life in subject["lives"]:
        for step in (each for each in ACTIONS if life["effects"].count(each) > 1):
            yield f"the action of {step} ran {life['effects'].count(step)} times"
        for record in _records(subject, life):
            starts = Counter(each["step"] for each in record if each["type"] == "ActionStarted")
            for step in (each for each in ACTIONS if not life["effects"].count(each) <= starts[each] <= 1):
                yield f"the action of {step} ran {life['effects'].count(step)} time(s) on {starts[step]} start(s)"
    # Over all the lives of the name, since a tool that is applied again is the same tool.
    uses = {
        "claims": {(each["uid"], each["claim"]) for each in subject["ledger"] if each["claim"]},
        "calls that passed": _passed_calls(subject),
        "changes of its target": subject["changes"],
    }
    yield from (f"{len(found)} {what}" for what, found in uses.items() if len(found) > 1)


def _receipt_faults(subject):
    for each in subject["receipts"]:
        if each["name"] not in subject["signed"]:
            yield f"{each['name']} does not verify"
        if (verbs := [write["verb"] for write in each["writes"]]) not in ([], ["create"]):
            yield f"{each['name']} was written more than once: {verbs}"
    for life in subject["lives"]:
        own, ended = _own(subject, life), [each for each in _shown(life) if _claims_an_end(subject, life, each)]
        if len(own) > 1:
            yield f"it has {len(own)} receipts"
        for status in ended:
            # A tool that was spent before shows the receipt of that use.
            yield from _mismatches(subject, status, subject["signed"] if status["reason"] == "AlreadySpent" else own)
        if ended and ended[0] is not _shown(life)[-len(ended)]:
            yield "it went on after it had ended"
    said = {each.statement.predicate.verdict for each in subject["signed"].values()}
    if subject["released"] and said <= {"Unused", "NotApplied", "RolledBack", "Redeemed"}:
        yield f"its target was changed, and its receipts say only {sorted(said)}"


def _claims_an_end(subject, life, status):
    """A tool is final from its use or revocation on, and signs a moment later."""
    signing = subject["kind"] == "EarnedTool" and status is not life["status"]
    return bool(status["receipt"]) or (status["phase"] in _FINAL and not signing)


def _mismatches(subject, status, signed):
    named = status["receipt"] or {}
    if not (receipt := signed.get(named.get("name"))):
        yield f"it was shown as {status['phase']} without a receipt of its own"
    elif (receipt.sha256, receipt.statement.predicate.verdict) != (named["sha256"], status["verdict"]):
        yield f"its status, {status['verdict']}, does not repeat its receipt"
    elif "at" in status:
        stored = next(each for each in subject["receipts"] if each["name"] == named["name"])
        if any(write["at"] > status["at"] for write in stored["writes"]):
            yield "it was shown as ended before its receipt was stored"


def _stuck(subject):
    status = subject["lives"][-1]["status"]
    if status is None:
        yield "it is gone"
    elif status["phase"] not in _FINAL or status["verdict"] == "OutcomeUnknown":
        yield f"it is still {status['phase']} ({status['reason']}: {status['message']})"
    yield from (
        f"{each['kind']} {each['name']} has no answer" for each in subject["letters"] if each["phase"] == "Pending"
    )
