"""The signing key's life: an administrator's own, rotated, revoked and lost."""

import json
import secrets
import subprocess

import pytest
from support.chart import CHART, upgraded
from support.kube import SYSTEM, eventually
from support.lab import LAB, step
from support.repos import ADAPTER_BUG, ADAPTER_FIX, cli, make_repo
from support.tools import candidate, deploy

from proofplane.receipts import envelope
from proofplane.receipts.keyring import fingerprint

PUBLISHED = ("configmap", "proofplane-public-key", "-n", SYSTEM)


@pytest.fixture
def own_key(kubectl):
    """A Secret's name and its key. The cluster then forgets every key that the test brought."""
    before, name, pem = kubectl.get(*PUBLISHED)["data"], f"own-{secrets.token_hex(4)}", envelope.new_key()
    kubectl("create", "secret", "generic", name, "-n", SYSTEM, f"--from-literal=key.pem={pem.decode()}")
    yield name, envelope.load_private_key(pem).public_key()
    kubectl.scale_operator(0)
    kubectl("delete", "secret", name, "proofplane-signing-key-2", "-n", SYSTEM, "--ignore-not-found")
    kubectl("patch", *PUBLISHED, "-p", json.dumps({"data": before}))
    kubectl.scale_operator(1)


@pytest.mark.full
def test_the_key_survives_an_upgrade(kubectl):
    key = kubectl.cli("receipt", "key").stdout
    with upgraded(kubectl, "logLevel=debug"):
        assert kubectl.cli("receipt", "key").stdout == key


@pytest.mark.full
def test_an_admins_own_key_signs_outlasts_a_rotation_and_opens_nothing_once_revoked(
    kubectl, lab, sites, quick, own_key, tmp_path
):
    def ready(runbook):
        return kubectl.get("runbook", runbook, "-n", LAB)["status"].get("conditions", [{}])[0]

    def states():
        return dict(line.split() for line in kubectl.cli("receipt", "key", "--list").stdout.splitlines())

    def printed(file, *arguments):
        (tmp_path / file).write_text(kubectl.cli("receipt", *arguments).stdout)
        return tmp_path / file

    def cosign(bundle, key):
        options = ("--key", key, "--bundle", bundle, "--type", "https://proofplane.dev/proofrun/v1")
        kubectl.tool("cosign", "verify-blob-attestation", *options, "--insecure-ignore-tlog", tmp_path / "commit")

    (secret, key), spec = own_key, quick | {"base": "main", "profile": "lab-closed", "gate": "Witness"}
    repo = make_repo(tmp_path / "repo", ADAPTER_BUG, ADAPTER_FIX)
    (tmp_path / "commit").write_bytes(subprocess.check_output(["git", "cat-file", "commit", "fix"], cwd=repo))
    spec["repository"] = kubectl.cluster.serve(repo, secret)
    with upgraded(kubectl, f"signing.existingSecret={secret}") as upgrade:
        pinned = {name: value for name, value in spec.items() if name != "head"}
        commit = kubectl.finish(name := kubectl.start(LAB, **spec), LAB)["source"]["head"]["commit"]
        demand = {"name": name, "proofRun": pinned | {"commit": commit}}
        gated = step("proven", verifiers=[{"receipt": demand}], awaitClaim=False)
        in_flight, on_change = lab.run(step("a")), lab.declare(gated, start="OnChange")
        in_flight.until_step("a", "Waiting")
        eventually(lambda: ready(on_change).get("status") == "True")
        old = printed("old.json", "get", name, "-n", LAB)
        assert printed("own.pub", "key", "--signer-of", old).read_text() == envelope.pem_of(key)

        upgrade("signing.existingSecret=", "signing.generation=2")
        assert states()[fingerprint(key)] == "Trusted"
        in_flight.do("a")
        assert (in_flight.claim("a")["phase"], in_flight.finish()["verdict"]) == ("Passed", "Verified")
        tool = sites().tool(evidence=[demand], candidates=[candidate(deploy())]).mint()
        kubectl.finish(later := kubectl.start(LAB, **spec | {"runs": 2}), LAB)
        new, ring = printed("new.json", "get", later, "-n", LAB), printed("ring.pub", "key")
        cli("receipt", "verify", old, "--key", ring)
        cli("receipt", "verify", new, "--key", tmp_path / "own.pub", expect=1)
        cosign(new, ring)
        cosign(old, tmp_path / "own.pub")

        upgrade(f"signing.revokedKeys={{{fingerprint(key)}}}")
        assert states()[fingerprint(key)] == "Revoked"
        assert (tool.call(), tool.ended()) == ("EvidenceStale", "Revoked Unused EvidenceStale")
        assert lab.run(gated).until_step("proven", "Blocked", reason="BadReceipt")
        eventually(lambda: ready(on_change)["reason"] == "KeyRevoked")
        assert "revoked" in kubectl.cli("logs", name, "-n", LAB, expect=1).stderr
        cli("receipt", "verify", old, "--key", printed("ring.pub", "key"), expect=1)
    assert states()[fingerprint(key)] == "Revoked"


@pytest.mark.full
def test_with_two_replicas_a_rotation_keeps_runs_and_a_mistake_only_stalls_the_rollout(
    kubectl, worker, lab, quick, own_key, tmp_path
):
    def states():
        return dict(line.split() for line in kubectl.cli("receipt", "key", "--list").stdout.splitlines())

    def signer_of_a_new_run():
        name = worker.start(**quick)
        assert worker.finish(name)["verdict"] == "Witnessed"
        (tmp_path / "receipt").write_text(kubectl.cli("receipt", "get", name).stdout)
        pem = kubectl.cli("receipt", "key", "--signer-of", tmp_path / "receipt").stdout
        return fingerprint(envelope.load_public_key(pem.encode()))

    def settled():
        """A rollout is over while the last old pod, which may lead, is still ending."""
        eventually(lambda: len(kubectl.get("pods", *ours)["items"]) == 2)

    (secret, key), ours = own_key, ("-n", SYSTEM, "-l", "app.kubernetes.io/name=proofplane")
    with upgraded(kubectl, "replicas=2", f"signing.existingSecret={secret}") as upgrade:
        settled()
        assert signer_of_a_new_run() == fingerprint(key)
        in_flight = lab.run(step("a"))
        in_flight.until_step("a", "Waiting")

        upgrade("signing.existingSecret=", "signing.generation=2")
        settled()
        second = signer_of_a_new_run()
        assert (states()[fingerprint(key)], states()[second]) == ("Trusted", "Signing")
        in_flight.do("a")
        assert (in_flight.claim("a")["phase"], in_flight.finish()["verdict"]) == ("Passed", "Verified")

        mistyped = f"--set=signing.revokedKeys={{{'f' * 64}}}"
        kubectl.tool("helm", "upgrade", "proofplane", CHART, "-n", SYSTEM, "--reuse-values", mistyped)
        eventually(lambda: "no key of this installation" in kubectl.output("logs", *ours, "--ignore-errors"))
        assert signer_of_a_new_run() == second

        upgrade(f"signing.revokedKeys={{{fingerprint(key)}}}")
        settled()
        assert (signer_of_a_new_run(), states()[fingerprint(key)]) == (second, "Revoked")


def test_a_lost_key_stops_the_operator_rather_than_being_replaced(kubectl):
    def complains(*options):
        return "is missing: restore it" in kubectl.output("logs", "-n", SYSTEM, "deploy/proofplane", *options)

    secret = kubectl.get("secret", "-n", SYSTEM, "proofplane-signing-key")
    secret["metadata"] = {"name": "proofplane-signing-key", "namespace": SYSTEM}
    kubectl("delete", body=secret)
    try:
        eventually(lambda: complains() or complains("--previous"))
        kubectl("delete", "pod", "-n", SYSTEM, kubectl.operator()["metadata"]["name"], "--now")
        eventually(complains)
        assert not kubectl("get", "--ignore-not-found", body=secret)
    finally:
        kubectl.scale_operator(0)
        kubectl("create", body=secret)
        kubectl.scale_operator(1)
