"""An action starts once, whatever happens to the operator, to its pod or to the stored record."""

import json

import pytest
from support.kube import PYTHON, SANDBOXES, SYSTEM, eventually
from support.lab import LAB, URL, WORKER, acting_as, action, step

AS_OPERATOR = f"--as=system:serviceaccount:{SYSTEM}:proofplane"
HELD = f'until wget -q -O - "{URL}/$ID/go" | grep -q \'"\'; do sleep 0.2; done'
SHIM_HALVES = "grep -l '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3 | sort -n"


def acting(lab, **fields):
    run = lab.run(
        step("a", action=action("a", after=f'{HELD}; echo "$DATABASE_URL"'), **fields), step("b", action=action("b"))
    )
    eventually(lambda: run.starts("a"))
    return run


def delete_action(lab, run):
    job = run.record("ActionStarted")[0]["job"]
    lab.kubectl("delete", "job", job, "-n", SANDBOXES, "--cascade=foreground")


def test_runs_carry_on_from_their_record_after_the_operator_is_killed(lab, kubectl):
    running, finished, lost, tampered = (acting(lab) for _ in range(4))
    waiting, torn = lab.run(step("a")), lab.run(step("a", action=action("a"), approval={}))
    waiting.until_step("a", "Waiting")
    queued = lab.start(waiting.id)
    queued.until(lambda status: status.get("reason") == "Queued")
    votes = torn.approval_body("alice"), torn.approval_body("bob", "Reject")

    secret = kubectl.get("secret", "lab", "-n", SANDBOXES) | {"metadata": {"name": "lab", "namespace": SANDBOXES}}
    kubectl("scale", "-n", SYSTEM, "deploy/proofplane", "--replicas=0")
    kubectl("delete", "pods", "-n", SYSTEM, "--all", "--force", "--grace-period=0")
    try:
        eventually(lambda: not kubectl.succeeds("apply", "--dry-run=server", body=lab.runbook(step("a"))))
        finished.do("go")
        kubectl("patch", "secret", "lab", "-n", SANDBOXES, "-p", json.dumps({"stringData": {"url": "rotated"}}))
        delete_action(lab, lost)
        body = tampered.get()
        body["status"]["record"]["entries"].pop()
        kubectl("replace", "--subresource=status", AS_OPERATOR, body=body)
        waiting.do("a")
        kubectl("create", f"--as={WORKER}", body=(claim := waiting.claim_body("a")))
        for vote in votes:
            kubectl("create", *acting_as(vote["spec"]["user"]), body=vote)
    finally:
        kubectl.scale_operator(1)

    assert running.states()["a"] == "Acting"
    running.do("go")
    for run in (running, finished):
        assert (run.finish()["verdict"], run.starts("a"), run.starts("b")) == ("Verified", 1, 1)
        assert run.record("ActionEnded")[0]["output"].startswith("*** (withheld")
    kubectl("replace", body=secret)
    assert (tampered.finish()["reason"], tampered.starts("a")) == ("RecordBroken", 1)
    assert (torn.finish()["reason"], torn.starts("a")) == ("Rejected", 0)
    assert waiting.answer(claim)["phase"] == "Passed"
    queued.until_step("a", "Waiting")
    assert queued.record("Admitted")[0]["at"] >= waiting.record("Ended")[0]["at"]

    lost.until_step("a", "Blocked", reason="OutcomeUnknown")
    assert lost.claim("a")["phase"] == "Passed"
    assert (lost.finish()["verdict"], lost.starts("a")) == ("Verified", 1)
    for run in (running, finished, lost, tampered):
        eventually(lambda run=run: not run.jobs(), 10)


def test_an_action_whose_pod_is_deleted_is_not_retried(lab):
    run = acting(lab, onFail="Retry", retryDelaySeconds=1)
    delete_action(lab, run)
    status = run.finish()
    assert (status["reason"], run.starts("a"), run.starts("b")) == ("OutcomeUnknown", 1, 0)


def test_a_run_is_not_finished_until_its_own_receipt_is_stored(lab, kubectl):
    run = lab.run(step("a"))
    run.until_step("a", "Waiting")
    name = f"{run.name}-receipt-{run.get()['metadata']['uid'][:13]}"
    kubectl("create", "configmap", name, "-n", LAB, f"--from-literal=bundle.json={json.dumps({})}")
    run.do("a")
    assert run.claim("a")["phase"] == "Passed"
    status = run.get()["status"]
    assert (status["phase"], status["reason"], status["conditions"][0]["status"]) == (
        "Running",
        "ReceiptRefused",
        "False",
    )
    kubectl("delete", "configmap", name, "-n", LAB)
    assert run.finish()["verdict"] == "Verified"


@pytest.mark.full
def test_an_action_on_record_is_withdrawn_if_its_evidence_goes_stale_before_it_begins(lab, kubectl, branch):
    """The half of the shim that runs steps is stopped, so the start is on record and nothing has begun."""
    kubectl.finish(proof := kubectl.start(LAB, **branch.spec), LAB)
    run = lab.run(branch.gate(), step("a", action=action("a", after=HELD)), step("b", action=action("b", image=PYTHON)))
    run.until_step("proven", "Waiting")
    assert run.claim("proven", evidence={"run": proof})["phase"] == "Passed"
    (job,) = eventually(
        lambda: [each for each in run.jobs() if each["spec"]["template"]["spec"]["containers"][0]["image"] == PYTHON]
    )
    inside = ("exec", "-n", SANDBOXES, f"job/{job['metadata']['name']}", "--", "sh", "-c")
    eventually(lambda: len(kubectl.output(*inside, SHIM_HALVES).split()) == 2)
    kubectl(*inside, f"kill -STOP $({SHIM_HALVES} | tail -1)")
    run.do("go")
    run.until_step("b", "Acting")
    kubectl.kill_operator()
    try:
        branch.push()
    finally:
        kubectl.scale_operator(1)
    run.until_step("b", "Pending", reason="EvidenceWithdrawn")
    assert run.cancel()["phase"] == "Cancelled"
    assert ([each.get("reason") for each in run.record("ActionEnded")], run.starts("b")) == ([None, "Withdrawn"], 0)
