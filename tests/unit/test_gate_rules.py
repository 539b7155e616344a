"""From a result to a gate and a status, and what may be believed of an oracle, a profile or a pod."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import product

import pytest
from support.runbooks import KEY, METADATA, START
from support.tables import table

from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.lifecycle import Lifecycle
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.result import Detail, Result, Verdict
from proofplane.api.runbook import People
from proofplane.api.submissions import Authored
from proofplane.api.vm import Guest
from proofplane.receipts import proofrun
from proofplane.rules import access, gate, identity, oracle, pods, result_line, status, vm
from proofplane.rules.events import StepOutput


def settled(policy="Strict", verdict="Witnessed", judge="Clean", said=None, declared=None, where="Job", **fields):
    spec = ProofRunSpec(head="fix", gate=policy, oracle={"command": "x"} if declared or said else None)
    result = Result(
        verdict=verdict,
        integrity=judge and {"status": judge, "weaker": 0, "findings": []},
        oracle=said and {"status": said, "message": ""},
        isolation=where and {"executor": where, "network": "None"},
        **{"phase": "Succeeded"} | fields,
    )
    return gate.settle(spec, result)


@table(
    ("given", "opens"),
    {
        "a witness under a clean judge opens all": ({}, "Strict Witness CleanIntegrity Advisory"),
        "so it does with an aligned oracle": ({"said": "Aligned"}, "Strict Witness CleanIntegrity Advisory"),
        "a changed judge needs review": ({"judge": "ReviewRequired"}, "Witness Advisory"),
        "a judge that was not inspected is not clean": ({"judge": None}, "Witness Advisory"),
        "an oracle that never ran is not aligned": ({"declared": True}, "CleanIntegrity Advisory"),
        "nor is one without a result": ({"said": "Unverified"}, "CleanIntegrity Advisory"),
        "nor one without its precondition": ({"said": "PreconditionMissing"}, "CleanIntegrity Advisory"),
        "a contradiction shuts all": ({"said": "Contradicted"}, ""),
        **{
            f"{verdict} is no witness": ({"verdict": verdict}, "CleanIntegrity Advisory")
            for verdict in (None, *Verdict)
            if verdict != "Witnessed"
        },
    },
)
def test_which_gates_open(given, opens):
    for policy in ("Strict", "Witness", "CleanIntegrity", "Advisory"):
        result = settled(policy, **given)
        opened = ("NotRequested" if policy == "Advisory" else "Passed", "Succeeded", False)
        expected = opened if policy in opens.split() else ("Failed", "Failed", True)
        assert (result.gate.status, result.phase, bool(result.gate.unmet)) == expected


def test_a_contradiction_takes_a_witness_away_and_leaves_other_verdicts():
    for verdict in Verdict:
        result = settled(verdict=verdict, said="Contradicted")
        proving = verdict in ("Witnessed", "SuiteDelta")
        assert (result.verdict, result.reason) == (
            ("NotWitnessed", "OracleContradicted") if proving else (verdict, None)
        )


def test_only_a_result_from_a_job_of_its_own_is_a_product_oracle():
    ways = product((None, "Aligned", "Contradicted", "Unverified", "PreconditionMissing"), ("Job", "Local", None))
    scopes = {way: settled(said=way[0], where=way[1]).scope for way in ways}
    assert {way: scope for way, scope in scopes.items() if scope != "SubmittedJudge"} == {
        ("Aligned", "Job"): "ProductOracle",
        ("Contradicted", "Job"): "ProductOracle",
    }
    assert settled().oracle.status == "Unverified"


@table(
    ("given", "true", "reason"),
    {
        "a witness that passed its gate is ready": ({}, "Ready", "Witnessed"),
        "one that failed its gate is not": ({"judge": None}, "Stalled", "GateFailed"),
        "success without a witness is not": ({"policy": "Advisory", "verdict": "SuiteDelta"}, "Stalled", "SuiteDelta"),
        "a cancelled run is not": ({"phase": "Cancelled", "verdict": None}, "Stalled", "Cancelled"),
        "an unfinished run is not": ({"phase": "Running"}, "Reconciling", "Witnessed"),
    },
)
def test_readiness(given, true, reason):
    run = ProofRun(metadata=METADATA, spec={"head": "fix"})
    receipt, _ = proofrun.issue(run, settled(**given), Detail(), KEY)
    found = status.final_status(run, receipt, "stored", "now")
    assert {each.type: each.status for each in found.conditions} == {"Ready": "False"} | {true: "True"}
    assert (found.conditions[0].reason, found.observed_generation, found.receipt.sha256) == (reason, 1, receipt.sha256)


def said(verdict, **fields):
    return replace(
        StepOutput("test", 0, "none", f'COUNTERPROOF_RESULT={{"verdict": "{verdict}"}}\n', "", b""), **fields
    )


@table(
    ("output", "expected"),
    {
        "a pass is aligned": (said("pass"), "Aligned"),
        "a failure contradicts": (said("fail"), "Contradicted"),
        "a pass before a crash is nothing": (said("pass", exit_code=1), "Unverified"),
        "a pass before a time-out is nothing": (said("pass", stopped_for="deadline"), "Unverified"),
        "another word is nothing": (said("fine"), "Unverified"),
        "silence is nothing": (said("pass", stdout=""), "Unverified"),
    },
)
def test_what_an_oracle_said(output, expected):
    assert oracle.from_output(output).status == expected


def test_a_precondition_holds_only_if_it_ran_and_exited_0():
    assert oracle.after_precondition(said("")) is None
    for output in (said("", exit_code=1), said("", stage="setup")):
        assert oracle.after_precondition(output).status == "PreconditionMissing"


def test_a_service_that_ended_gives_no_result():
    assert oracle.service_ended(said(""), was_ready=True).status == "Unverified"
    assert oracle.service_ended(said(""), was_ready=False).status == "PreconditionMissing"


@table(
    ("fields", "reason"),
    {
        "it ran to its end": ({}, None),
        "it ran out of time": ({"stopped_for": "deadline"}, "TimedOut"),
        "it ran out of memory": ({"stopped_for": "memory"}, "OutOfMemory"),
        "it printed too much": ({"stopped_for": "output"}, "OutputLimit"),
        "it was stopped otherwise": ({"stopped_for": "closed"}, "Interrupted"),
        "it never began": ({"stage": "unpack"}, "ImageUnfit"),
    },
)
def test_why_a_command_stopped(fields, reason):
    assert result_line.stop_reason(said("", **fields)) == reason


FULL = "PROOFPLANE_RESULT=".ljust(limits.OUTPUT_TAIL_BYTES, "x")


@table(
    ("stdout", "found"),
    {
        "the last line counts": ("a\nPROOFPLANE_RESULT=1\nPROOFPLANE_RESULT=a=b\n\n", "a=b"),
        "so does the only one": ("PROOFPLANE_RESULT=1", "1"),
        "an earlier line does not": ("PROOFPLANE_RESULT=1\nmore=2", None),
        "nor does the middle of a line": (" PROOFPLANE_RESULT=1", None),
        "nor what may be the rest of a longer line": (FULL, None),
        "a whole line after much output does": (f"{FULL}\nPROOFPLANE_RESULT=1", "1"),
    },
)
def test_which_line_is_the_result(stdout, found):
    assert result_line.find(said("", stdout=stdout)) == found


@pytest.mark.parametrize("text", ['{"a": 1, "a": 2}', '{"a": NaN}', "[]", "[" * 5000], ids=lambda text: text[:20])
def test_a_result_is_one_json_object_with_each_key_once(text):
    assert result_line.parse('{"a": {"b": 1}}') == {"a": {"b": 1}}
    with pytest.raises(ValueError, match=r"repeats|JSON|nested"):
        result_line.parse(text)


ACCOUNT = {"serviceAccountName": "deployer"}


@table(
    ("spec", "asked", "answer"),
    {
        "the default image needs no listing": ({}, ["team", None], "default"),
        "a listed image is allowed": ({}, ["team", "ours/a"], "ours/a"),
        "another is not": ({}, ["team", "theirs/a"], "ImageNotAllowed"),
        "there may be no image at all": ({"defaultImage": None}, ["team", None], "NoImage"),
        "another namespace gets nothing": ({}, ["other", None], "ProfileNotGranted"),
        "a profile without an account serves any use": ({}, ["team", None, "Action"], "default"),
        "one with an account serves candidates": (ACCOUNT, ["team", None], "default"),
        "but no action": (ACCOUNT, ["team", None, "Action"], "ProfileNotGranted"),
        "unless that is listed": (ACCOUNT | {"usedFor": ["Action"]}, ["team", None, "Action"], "default"),
        "a list leaves out the rest": ({"usedFor": ["Action"]}, ["team", None], "ProfileNotGranted"),
    },
)
def test_what_a_profile_grants(spec, asked, answer):
    granted = {"namespace": "s", "allowedNamespaces": ["team"], "defaultImage": "default", "allowedImages": ["ours/*"]}
    try:
        found = access.sandbox_image(SandboxProfile(metadata={"name": "p"}, spec=granted | spec), *asked)
    except NoEvidenceError as error:
        found = error.reason
    assert found == answer


@table(
    ("people", "among"),
    {
        "no list means anyone": ({}, True),
        "a user is named": ({"users": ["ann"]}, True),
        "a group is named": ({"groups": ["ops"]}, True),
        "only other users are named": ({"users": ["bob"]}, False),
        "only other groups are named": ({"groups": ["dev"]}, False),
    },
)
def test_who_is_among_the_people(people, among):
    assert identity.is_among(Authored(user="ann", groups=["ops"]), People(**people)) is among


MESH = {"name": "mesh", "imageID": "mesh@sha256:2", "state": {"terminated": {"exitCode": 0}}}


def pod(metadata=(), state=None, **status):
    containers = [{"name": "mesh"}, {"name": "sandbox", "image": "i", "resources": {"limits": {"memory": "1Gi"}}}]
    status |= {"containerStatuses": [MESH, {"name": "sandbox", "state": state}]} if state else {}
    return {"metadata": {"name": "p", **dict(metadata)}, "spec": {"containers": containers}, "status": status}


def ended(code, **fields):
    return pod(state={"terminated": {"exitCode": code, **fields}})


@table(
    ("found", "reason"),
    {
        "a running pod has none": (pod(state={"running": {}}), None),
        "nor has a new one": ({"metadata": {"name": "p"}}, None),
        "nor one that was spared": (pod(conditions=[{"type": "DisruptionTarget", "status": "False"}]), None),
        "the kubelet evicted it": (pod(reason="Evicted"), "Evicted"),
        "the API evicted it": (pod(conditions=[{"type": "DisruptionTarget", "status": "True"}]), "Evicted"),
        "it is being deleted": (pod({"deletionTimestamp": "now"}), "PodDeleted"),
        "it failed": (pod(phase="Failed"), "PodFailed"),
        "its image has no name": (pod(state={"waiting": {"reason": "InvalidImageName"}}), "ImageUnavailable"),
        "its image may not be pulled": (pod(state={"waiting": {"reason": "ErrImageNeverPull"}}), "ImageUnavailable"),
        "its Secret is missing": (pod(state={"waiting": {"reason": "CreateContainerConfigError"}}), "StartFailed"),
        "it cannot be run": (pod(state={"waiting": {"reason": "RunContainerError"}}), "StartFailed"),
        "it has no shell": (ended(128, reason="StartError", message='exec: "sh"'), "NoShell"),
        "it could not start": (ended(128, reason="StartError"), "SandboxExited"),
        "it was killed for memory": (ended(1, reason="OOMKilled"), "OutOfMemory"),
        "it was killed": (ended(137), "OutOfMemory"),
        "its image lacks a tool": (ended(70), "ImageUnfit"),
        "it exited well, but early": (ended(0), "SandboxExited"),
        "it names a reason that earns a retry": (ended(71, message="Evicted really"), "SandboxExited"),
    },
)
def test_a_pods_fault(found, reason):
    fault = pods.fault(found)
    assert (fault and fault.reason) == reason


def test_a_pod_runs_once_its_own_container_does_and_a_failed_pull_names_its_image():
    pulling = pod(state={"waiting": {"reason": "ErrImagePull"}})
    assert [pods.is_running(each) for each in (pod(state={"running": {}}), pulling, pod())] == [True, False, False]
    assert pods.pull_failure(pulling).message.startswith("image i could not")


def test_a_pod_that_is_gone_is_a_fault_and_the_image_that_ran_is_read_from_its_status():
    assert pods.fault(pod(), deleted=True).reason == "PodDeleted"
    assert pods.image_id(pod(containerStatuses=[MESH, {"name": "sandbox", "imageID": "i@sha256:1"}])) == "i@sha256:1"
    assert (
        pods.image_id(pod(containerStatuses=[MESH, {"name": "sandbox", "imageID": ""}])) is pods.image_id(pod()) is None
    )


def test_a_host_is_read_from_the_start_of_a_url_and_an_empty_prefix_grants_nothing():
    with pytest.raises(NoEvidenceError, match="host evil"):
        access.check_repository("https://evil.example/https://git.example", ["https"], ["git.example"])
    assert not access.credential_applies("/a", "team", prefix="", namespaces=["team"])


def test_the_guest_that_a_run_names_is_the_one_that_boots():
    theirs, mine = (Guest(disk={"path": f"/{each}", "sha256": each * 64}) for each in "ab")
    profile = SandboxProfile(metadata={"name": "p"}, spec={"namespace": "s", "vm": {"guest": theirs}})
    assert vm.settings(profile, None, mine).guest == mine


def test_a_result_that_no_gate_has_seen_has_a_status():
    run = ProofRun(metadata=METADATA, spec={"head": "fix"})
    found = status.with_lifecycle(
        status.run_status(run, Result(verdict="Witnessed"), "now"), Lifecycle(state="Stale"), "now"
    )
    assert [(each.type, each.status) for each in found.conditions] == [("Ready", "False"), ("Stalled", "True")]


def test_a_binding_that_is_narrowed_in_one_way_of_several_vouches_for_nothing():
    metadata = {"creationTimestamp": "2020-01-01T00:00:00Z", "generation": 1}
    narrowed = {"namespaceSelector": {}, "objectSelector": {"matchLabels": {"a": "b"}}}
    spec = {"policyName": identity.POLICY, "validationActions": ["Deny"], "matchResources": narrowed}
    policy = {"metadata": metadata, "spec": {"failurePolicy": "Fail"}}
    assert identity.unproven(policy, {"metadata": metadata, "spec": spec}, START)


@table(
    ("annotations", "namespace", "granted"),
    {
        "its own namespace has the listed targets": ({"targets": "deployment/a, service/*"}, "home", True),
        "another has not": ({"targets": "*"}, "team", False),
        "unless it is listed": ({"targets": "*", "namespaces": "team"}, "team", True),
        "each target must be listed": ({"targets": "deployment/a"}, "home", False),
        "none is by default": ({}, "home", False),
        "nor without an account": (None, "home", False),
    },
)
def test_what_an_executor_grants(annotations, namespace, granted):
    named = {f"proofplane.dev/{key}": value for key, value in (annotations or {}).items()}
    account = None if annotations is None else {"metadata": {"annotations": named}}
    with nullcontext() if granted else pytest.raises(NoEvidenceError):
        access.check_target(account, "home", namespace, ["deployment/a", "service/a"])
