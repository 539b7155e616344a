"""Receipts hold offline, in our verifier and in cosign."""

import base64
import hashlib
import json
import subprocess

import pytest
from support.kube import eventually
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BUG, FIX, cli, git, make_repo

from proofplane.receipts import envelope


@pytest.fixture(scope="module")
def proven(kubectl, cluster, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("receipt")
    repo = make_repo(folder / "repo", ADAPTER_BUG, ADAPTER_FIX)
    name = kubectl.start(**quick | {"repository": cluster.serve(repo, "receipts")})
    status = kubectl.finish(name)
    for commit in ("fix", "main"):
        (folder / commit).write_bytes(subprocess.check_output(["git", "cat-file", "commit", commit], cwd=repo))
    (folder / "bundle.json").write_text(kubectl.cli("receipt", "get", f"proofrun/{name}").stdout)
    (folder / "key.pem").write_text(kubectl.cli("receipt", "key").stdout)
    (folder / "other.pem").write_text(envelope.public_pem(envelope.load_private_key(envelope.new_key())))
    bundle = json.loads((folder / "bundle.json").read_text())
    payload = base64.b64decode(bundle["dsseEnvelope"]["payload"]).replace(b'"runs":1', b'"runs":5')
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(payload).decode()
    (folder / "altered.json").write_text(json.dumps(bundle))
    return folder, name, status


@pytest.mark.parametrize(
    ("bundle", "key", "subject", "holds"),
    [
        ("bundle.json", "key.pem", "fix", True),
        ("altered.json", "key.pem", "fix", False),
        ("bundle.json", "other.pem", "fix", False),
        ("bundle.json", "key.pem", "main", False),
    ],
)
def test_both_verifiers_agree(kubectl, proven, bundle, key, subject, holds):
    folder = proven[0]
    digest = hashlib.sha256((folder / subject).read_bytes()).hexdigest()
    cli("receipt", "verify", folder / bundle, "--key", folder / key, "--subject", digest, expect=0 if holds else 1)
    options = ["--key", folder / key, "--bundle", folder / bundle, "--type", "https://proofplane.dev/proofrun/v1"]
    kubectl.tool("cosign", "verify-blob-attestation", *options, "--insecure-ignore-tlog", folder / subject, ok=holds)


def test_the_receipt_pins_what_ran_and_the_status_repeats_it(proven):
    folder, _, status = proven
    verified = cli("receipt", "verify", folder / "bundle.json", "--key", folder / "key.pem", "-o", "json")
    statement = json.loads(verified.stdout)
    result = statement["predicate"]["result"]
    head, tree = git(folder / "repo", "rev-parse", "fix", "fix^{tree}").split()

    assert statement["subject"][0]["digest"]["gitCommit"] == head
    assert result["source"]["head"]["tree"] == tree
    assert (result["judge"]["command"], result["judge"]["overlay"]) == (
        "sh adapter.sh {tests}",
        ["tests/test_state.sh"],
    )
    assert result == {field: status[field] for field in result}


def test_a_receipt_is_immutable_and_outlives_its_run(kubectl, quick):
    name = kubectl.start(**quick)
    stored = kubectl.finish(name)["receipt"]["name"]
    before = kubectl.cli("receipt", "get", name).stdout
    assert "immutable" in kubectl("patch", "configmap", stored, "-p", '{"data": {"bundle.json": "{}"}}', ok=False)
    kubectl("delete", "proofrun", name)
    assert kubectl.cli("receipt", "get", name).stdout == before


def test_another_receipt_put_in_a_receipts_place_is_noticed(kubectl, quick, proven):
    name = kubectl.start(**quick | {"head": "absent"})
    stored = kubectl.finish(name)["receipt"]["name"]
    kubectl("delete", "configmap", stored)
    kubectl("create", "configmap", stored, f"--from-file={proven[0] / 'bundle.json'}")
    assert "no longer holds" in kubectl.cli("receipt", "get", name, expect=1).stderr


def test_a_receipt_planted_ahead_of_a_run_does_not_become_its_verdict(kubectl, slow, proven):
    name = kubectl.start(**slow)
    planted = f"{name}-receipt-{kubectl.get('proofrun', name)['metadata']['uid'][:13]}"
    kubectl("create", "configmap", planted, f"--from-file={proven[0] / 'bundle.json'}")
    kubectl.cli("cancel", name)
    status = kubectl.until(name, lambda status: "belongs to another run" in status.get("message", ""))
    assert "verdict" not in status
    eventually(lambda: not kubectl.owned("jobs", name), 10)
    kubectl("delete", "configmap", planted)
    assert kubectl.finish(name)["phase"] == "Cancelled"


def test_detail_too_large_for_one_config_map_is_chunked_and_comes_back_whole(kubectl, serve):
    tests = """
        import base64, hashlib, pytest, calc
        @pytest.mark.parametrize("n", range(4000))
        def test_many(n):
            pytest.skip(base64.b85encode(hashlib.shake_256(b"%d" % n).digest(200)).decode())
        def test_add():
            assert calc.add(2, 2) == 4
    """
    name = kubectl.start(repository=serve(BUG, FIX | {"tests/test_calc.py": tests}), head="fix", runs=1)
    status = kubectl.finish(name)
    assert (status["verdict"], status["counts"]["changed"]) == ("Witnessed", 4001)
    assert len(json.dumps(status)) < 4096
    assert kubectl.get("configmaps", "-l", f"proofplane.dev/proofrun-detail={name}")["items"]
    assert len(json.loads(kubectl.cli("receipt", "get", name, "--detail").stdout)["tests"]) == 4001
