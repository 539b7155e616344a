"""What the API server enforces from the generated CRDs."""

import json

import pytest
from support.kube import SANDBOXES, resource

from proofplane.api import limits

SPEC = {"repository": "https://example.invalid/r.git", "head": "fix"}


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"head": "fix"}, "either repository or upload"),
        (SPEC | {"upload": {"sha256": "0" * 64, "size": 1}}, "either repository or upload"),
        (SPEC | {"repository": "https://user:token@example.invalid/r.git"}, "spec.repository"),
        (SPEC | {"repository": "--upload-pack=id"}, "spec.repository"),
        (SPEC | {"repository": "ext::sh -c id"}, "spec.repository"),
        (SPEC | {"head": "--output=x"}, "spec.head"),
        (SPEC | {"base": "--upload-pack=id"}, "spec.base"),
        (SPEC | {"head": "a:b"}, "spec.head"),
        (SPEC | {"baseMode": "Exact"}, "needs a base"),
        (SPEC | {"runner": "json-v1"}, "needs a testCommand"),
        (SPEC | {"runs": 0}, "spec.runs"),
        (SPEC | {"testComand": "x"}, "unknown field"),
    ],
)
def test_a_bad_spec_is_refused(worker, spec, complaint):
    assert complaint in worker("create", "--dry-run=server", body=resource("ProofRun", spec), ok=False)


def test_a_bad_profile_or_a_long_name_is_refused(kubectl):
    spec = {"namespace": SANDBOXES, "network": {"egress": [{"cidr": "everywhere", "ports": [443]}]}}
    assert "CIDR" in kubectl("create", body=resource("SandboxProfile", spec, namespace=None), ok=False)
    assert "63 characters" in kubectl("create", body=resource("ProofRun", SPEC, "n" * 64), ok=False)
    long = resource("SandboxProfile", {"namespace": SANDBOXES}, "n" * 64, None)
    assert "63 characters" in kubectl("create", body=long, ok=False)


@pytest.mark.parametrize(
    ("kind", "spec", "note", "complaint"),
    [
        ("ProofRun", SPEC | {"patch": "é" * (limits.RESOURCE_BYTES // 2)}, "", "more than 1 MiB"),
        pytest.param(
            "ProofRun",
            SPEC | {"patch": '"' * (limits.RESOURCE_BYTES // 2)},
            "",
            "more than 1 MiB",
            marks=pytest.mark.full,
        ),
        pytest.param(
            "ProofRun",
            SPEC | {"patch": "\x01" * (limits.RESOURCE_BYTES // 6)},
            "",
            "more than 1 MiB",
            marks=pytest.mark.full,
        ),
        ("ProofRun", SPEC | {"tests": ["é" * 512] * (limits.PROOF_BYTES // 1024)}, "", "more than 128 KiB"),
        pytest.param(
            "RunbookRun",
            {"runbook": "any"},
            "<" * (limits.RESOURCE_BYTES // 6),
            "more than 1 MiB",
            marks=pytest.mark.full,
        ),
    ],
    ids=["not ASCII", "quotes", "control characters", "paths", "an annotation"],
)
def test_what_would_leave_no_room_for_a_status_or_a_receipt_is_refused(kubectl, kind, spec, note, complaint):
    body = resource(kind, spec)
    body["metadata"]["annotations"] = {"note": note}
    body = json.dumps(body, ensure_ascii=False)
    assert complaint in kubectl.tool("kubectl", "create", "--dry-run=server", "-f", "-", stdin=body, ok=False)


def test_a_value_of_any_type_can_be_measured(kubectl):
    """The size policy comes before the operator's webhook, and an error in it would deny."""
    odd = [{"name": "a", "choices": [1, 0.5, 1e300, True, [], {"key": None}]}]
    body = resource(
        "Runbook", {"parameters": odd, "steps": [{"name": "a", "verifiers": [{"custom": {"command": ":"}}]}]}
    )
    assert "validate.proofplane.dev" in kubectl("create", "--dry-run=server", body=body, ok=False)


def test_the_largest_run_gets_its_status_and_its_receipt(kubectl, quick):
    paths = ["é" * 500] * (limits.PROOF_BYTES // 1024)
    patch = "é" * ((limits.RESOURCE_BYTES - limits.PROOF_BYTES) // 2)
    name = kubectl.start(**quick, patch=patch, supportFiles=paths)
    assert (kubectl.finish(name)["reason"], len(kubectl.receipts(name))) == ("PatchFailed", 1)
    kubectl("delete", "proofrun", name)


def test_only_cancel_can_change_and_only_one_way(kubectl, slow):
    name = kubectl.start(**slow)

    def patch(ok=False, **spec):
        return kubectl("patch", "proofrun", name, "--type=merge", "-p", json.dumps({"spec": spec}), ok=ok)

    assert "head cannot change" in patch(head="main")
    assert "image cannot change" in patch(image=None)
    assert "setupCommand cannot change" in patch(setupCommand="true")
    patch(cancel=True, ok=True)
    assert "cannot be taken back" in patch(cancel=False)


def test_a_finished_run_cannot_be_cancelled(kubectl, quick):
    kubectl.finish(name := kubectl.start(**quick))
    assert "already ended" in kubectl.cli("cancel", name, expect=2).stderr


def test_a_status_sent_with_a_new_run_is_dropped(worker):
    forged = resource("ProofRun", SPEC) | {"status": {"phase": "Succeeded", "verdict": "Witnessed"}}
    worker("create", body=forged)
    assert worker.finish(forged["metadata"]["name"])["reason"] == "RepositoryNotAllowed"


def test_kubectl_explains_the_fields(kubectl):
    assert "{tests} stands for" in " ".join(kubectl("explain", "proofrun.spec.testCommand").split())
