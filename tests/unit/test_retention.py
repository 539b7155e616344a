"""What is never pruned."""

from datetime import timedelta

import pytest
from support import earned
from support.claims import HEAD, MOVED, changed, proof
from support.replays import design
from support.runbooks import START, Driver, step

from proofplane.api.base import API_VERSION
from proofplane.api.runbook import RunbookSpec
from proofplane.receipts.replay import Replay
from proofplane.receipts.tool import Use
from proofplane.rules.replay import design as replay_design
from proofplane.rules.retention import gates, keeping
from proofplane.rules.retention.keeping import Finished, Letter, Standing
from proofplane.rules.runbook import plan
from proofplane.rules.tool.ledger import Ledger

NOW, CUTOFF = START + timedelta(days=40), START + timedelta(days=10)
OLD, NEW = "2030-01-01T00:00:00Z", "2030-02-01T00:00:00Z"
PINS = {"repository": "file:///absent/shop", "base": "main", "testCommand": "pytest {tests}"}
PLAIN = PINS | {"claims": []}
RUN = proof("fix-1", None, spec=PLAIN, result={"counts": {}})
TRACKING = proof("fix-1", None, spec=PLAIN | {"track": "Head"}, result={"counts": {}})
STALE = {"lifecycle": {"state": "Stale"}}


def demand(name="$(evidence.run)", wanted=(), **fields):
    return {"name": name, "proofRun": PINS | {"commit": "$(evidence.commit)"} | dict(wanted), **fields}


def gated(wanted):
    return step("proven", evidence=[{"name": "run"}, {"name": "commit"}], verifiers=[{"receipt": wanted}])


def resource(kind, spec=None, status=(), **metadata):
    metadata = {"name": "it", "uid": "run-uid", "creationTimestamp": OLD} | metadata
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec, "status": dict(status)}


def runbook(wanted):
    return resource("Runbook", {"steps": [gated(wanted)]})


def tool(**fields):
    status = fields.pop("status", {"phase": "AwaitingDecision"})
    return resource("EarnedTool", {"target": {"deployment": "web"}, **fields}, status)


def running(driver, phase="Running"):
    record = {"entries": driver.run.lines, "seal": ""}
    return resource("RunbookRun", status={"phase": phase, "record": record})


def finished(receipt):
    return Finished(receipt.statement.predicate.kind, receipt.statement.predicate.run, receipt)


def reason(receipt=RUN, *declared, status=(), others=(), deleted=False, cutoff=CUTOFF, **metadata):
    shown = {"phase": "Succeeded", "receipt": {"sha256": receipt.sha256}} | dict(status)
    standing = Standing()
    for each in others:
        standing.add(finished(each))
    live = [gate for each in declared if (gate := gates.of(each, NOW))]
    found = None if deleted else resource("ProofRun", status=shown, **metadata)
    kept = keeping.keep(finished(receipt), found, live, standing, cutoff, NOW)
    return kept and kept.reason


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, None),
        ({"deleted": True}, None),
        ({"cutoff": START - timedelta(seconds=1), "deleted": True}, "Recent"),
        ({"creationTimestamp": NEW}, "Recent"),
        ({"status": {"phase": "Running"}}, "Unfinished"),
        ({"status": {"phase": "Consumed", "temporary": [{"state": "Active"}]}}, "Unfinished"),
        ({"status": {"phase": "Consumed", "temporary": [{"state": "Undone"}]}}, None),
        ({"status": {"receipt": {"sha256": "other"}}}, "NoReceipt"),
        ({"status": {"lifecycle": {"state": "Conflicting", "watched": True}}}, "Watched"),
        ({"annotations": {"proofplane.dev/keep": ""}}, "Marked"),
        ({"finalizers": ["example.test/hold"]}, "Finalizer"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Managed"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "apps"}}, "Managed"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "apps"}}, "Managed"),
        ({"labels": {"argocd.argoproj.io/instance": "apps"}}, "Managed"),
        ({"annotations": {"meta.helm.sh/release-name": "apps"}}, "Managed"),
        ({"annotations": {"helm.sh/hook": "test"}}, "Managed"),
        ({"ownerReferences": [{"kind": "Pipeline", "name": "ci"}]}, None),
        ({"labels": {"app.kubernetes.io/instance": "apps"}}, "Managed"),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, "Managed"),
        ({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}, "Managed"),
        ({"managedFields": [{"manager": "kubectl", "operation": "Apply"}]}, "Managed"),
        ({"ownerReferences": [{"kind": "Pipeline", "name": "ci", "controller": True}]}, "Managed"),
        ({"managedFields": [{"operation": "Update"}, {"operation": "Apply", "subresource": "status"}]}, None),
        ({"labels": {"app.kubernetes.io/managed-by": "proofplane"}}, None),
    ],
    ids=str,
)
def test_what_the_resource_itself_says(given, expected):
    assert reason(**given) == expected


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        (runbook(demand()), "Acceptable"),
        (runbook(demand("fix-$(evidence.run)")), "Acceptable"),
        (runbook(demand(wanted={"commit": HEAD})), "Acceptable"),
        (runbook(demand("fix-1", {"base": "other"})), "Named"),
        (runbook(demand("fix-2")), None),
        (runbook(demand("deploy-$(evidence.run)")), None),
        (runbook(demand(wanted={"commit": MOVED})), None),
        (runbook(demand(wanted={"testCommand": "make"})), None),
        (runbook(demand(maxAgeSeconds=86400)), None),
        (runbook({"name": "fix-1", "earnedTool": {"deployment": "web"}}), None),
        (resource("Runbook", {"steps": [], "newer": True}), "GateUnreadable"),
        (resource("Runbook", {"steps": [step("a", undo={"verifiers": [{"receipt": demand()}]})]}), "Acceptable"),
        (running(Driver(gated(demand()))), "Acceptable"),
        (resource("RunbookRun", status={"phase": "Running", "record": {"entries": ["{"]}}), "GateUnreadable"),
        (resource("RunbookRun", status={"phase": "Pending"}), None),
        (resource("RunbookRun", status={"phase": "Pending", "record": {"entries": []}}), None),
        (running(Driver(gated(demand())), "Cancelled"), None),
        (tool(evidence=[demand()]), "Acceptable"),
        (tool(verifiers=[{"receipt": demand("fix-1")}]), "Named"),
        (tool(canaryVerifiers=[{"receipt": demand("fix-1")}]), "Named"),
        (tool(evidence=[demand()], status={"phase": "Consumed"}), "Acceptable"),
        (tool(evidence=[demand()], status={"phase": "Consumed", "receipt": {}}), None),
        (tool(evidence=[demand()], status={"phase": "Expired"}), None),
    ],
)
def test_what_a_gate_may_ask_for(gate, expected):
    assert reason(RUN, gate) == expected
    assert reason(RUN, gate, deleted=True) is None


def test_what_a_tool_has_accepted_stays_though_it_would_not_be_accepted_again():
    option = {"name": "a", "operations": [], "manifest": "0" * 64, "fate": "Eligible"}
    option["evidence"] = [{"run": "proofrun/fix-1", "receipt": RUN.sha256}]
    status = {"phase": "Minted", "offer": {"digest": "0" * 64, "revision": "0" * 64, "options": [option]}}
    assert reason(RUN, tool(evidence=[demand(maxAgeSeconds=1)], status=status)) == "ReliedOn"


def test_a_tracked_run_stays_until_it_has_left_current():
    gate = runbook(demand(wanted={"head": "$(evidence.commit)"}))
    assert gates.of(gate, NOW).could_accept(TRACKING.statement.predicate, NOW)
    assert reason(TRACKING) == "Current"
    assert reason(TRACKING, gate, status=STALE) is None


def test_a_result_stays_until_a_newer_one_supersedes_it_even_if_its_run_is_deleted():
    proven, against, again = proof("a"), proof("b", "Contradicted", 1), proof("c", second=2)
    assert reason(proven, others=[against]) == "ClaimStands"
    assert reason(against, others=[proven, again], deleted=True) == "ClaimStands"
    assert reason(proven, others=[against, again]) is None
    assert reason(again, others=[proven]) == "ClaimStands"


def test_a_runbook_run_stays_for_its_onchange_runbook_and_for_a_gate_with_open_parameters():
    driver = Driver(step("a"), parameters=[{"name": "size", "type": "Integer"}], given={"size": 3})
    driver.attempt("a")
    receipt, spec = driver.receipt(), {"steps": [step("a")], "start": "OnChange"}
    assert reason(receipt, resource("Runbook", spec, {"run": "run"})) == "OnChange"
    assert reason(receipt, resource("Runbook", spec, {"run": "later"})) is None
    assert reason(receipt, resource("Runbook", {"steps": [step("a")]}, {"run": "run"})) is None
    assert reason(RUN, resource("Runbook", spec, {"run": "fix-1"})) is None
    assert plan.on_change_name("it", plan.digest(RunbookSpec(**spec))) in gates.of(resource("Runbook", spec), NOW).shows
    for size, expected in (("$(evidence.commit)", "Acceptable"), ("4", None)):
        wanted = {"runbook": "book", "digest": driver.run.pinned.digest, "parameters": {"size": size}}
        assert reason(receipt, runbook({"name": "$(evidence.run)", "runbookRun": wanted})) == expected


def test_a_gate_may_ask_for_a_replay_with_an_open_hypothesis_and_for_a_tool():
    result = {"verdict": "Selected", "selected": "cache", "isolation": {"executor": "Job", "network": "Enforced"}}
    replay = Replay(run=earned.TOOL, spec=design(), result=result)
    for selected, expected in (("$(evidence.commit)", True), ("other", False)):
        wanted = {"design": replay_design.digest(replay.spec), "selected": selected}
        gate = gates.of(runbook({"name": "$(evidence.run)", "causalReplay": wanted}), NOW)
        assert (gate.reference, gate.could_accept(replay, NOW)) == ("runbook/it", expected)
    gate = gates.of(runbook({"name": "checkout", "earnedTool": {"deployment": "web"}}), NOW)
    used = Use(run=earned.TOOL, spec=earned.spec(), result={})
    assert (gate.names(used), gate.could_accept(used, NOW)) == (True, False)


def test_a_run_is_shown_by_its_own_resource_or_by_one_that_names_its_receipt():
    run = finished(RUN)
    shown = resource("ProofRun", uid=run.run.uid), resource("ProofRun", status={"receipt": {"sha256": RUN.sha256}})
    assert [run.is_shown_by(each) for each in (*shown, resource("ProofRun"))] == [True, True, False]


def test_a_lifecycle_receipt_that_is_left_alone_goes_only_once_its_run_has():
    left = Finished("ProofRun", finished(TRACKING).run, None, [changed(TRACKING, live={"fix": MOVED})])
    assert keeping.keep(left, None, [], Standing(), CUTOFF, NOW) is None
    assert keeping.keep(left, None, [], Standing(), START, NOW).reason == "Recent"
    run = resource("ProofRun", status={"phase": "Succeeded"})
    assert keeping.keep(left, run, [], Standing(), CUTOFF, NOW).reason == "NoReceipt"


@pytest.mark.parametrize(
    ("fields", "goes"),
    [
        ({}, True),
        ({"step": "Settled"}, False),
        ({"holdout_attempts": {"f" * 64: 1}}, False),
        ({"tool": earned.TOOL.model_copy(update={"uid": "later"})}, False),
    ],
)
def test_only_a_closed_ledger_that_counts_nothing_goes_with_its_tool(fields, goes):
    closed = {"tool": earned.TOOL, "spec": earned.spec(), "policy": "p", "deadline": NOW, "step": "Closed"}
    assert keeping.ledger_may_go(Ledger(**closed | fields), earned.TOOL) is goes


def test_only_old_answered_letters_to_this_very_run_go_with_it():
    run = Finished("RunbookRun", earned.TOOL, None)

    def goes(spec, phase="Passed", reused=False, **metadata):
        letter = Letter.of(resource("StepClaim", spec, {"phase": phase}, **metadata), CUTOFF)
        return letter in keeping.letters_to(run, name_reused=reused)

    to = {"run": "checkout"}
    assert goes(to)
    assert goes({"subject": {"kind": "RunbookRun", "name": "checkout", "uid": "tool-uid"}}, reused=True)
    assert not goes(to, reused=True)
    assert not goes(to | {"runUid": "later"})
    assert not goes({"tool": "checkout"})
    assert not goes(to, "Pending")
    assert not goes(to, ownerReferences=[{"kind": "RunbookRun", "name": "checkout"}])
    call = resource("ToolCall", {"tool": "checkout", "toolUid": "uid"}, {"phase": "Refused"})
    assert Letter.of(call, CUTOFF) == ("EarnedTool", "checkout", "uid")
    assert not goes(to, creationTimestamp=NEW)
    assert not goes(to, labels={"kustomize.toolkit.fluxcd.io/name": "apps"})
