"""What the API server enforces from the generated CRDs."""

import json

import pytest
from support.kube import SANDBOXES, resource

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
