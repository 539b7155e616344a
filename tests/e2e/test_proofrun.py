"""The path from `kubectl apply` to a verdict."""

import json
import os
import re
from pathlib import Path

import pytest
from support.kube import BUSYBOX, SYSTEM, eventually, resource
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BUG, FIX, commit, git, make_repo

QUICKSTART = Path(__file__).parents[2] / "examples/proofrun/quickstart.yaml"
WITNESS = "tests/test_03_pathspec.py::PathSpecTest::test_01_match_file_3_unmatch"


def test_the_quickstart_is_witnessed_and_leaves_no_job(kubectl):
    kubectl("delete", "--ignore-not-found", "-f", QUICKSTART)
    kubectl("apply", "-f", QUICKSTART)
    kubectl("wait", "--for=condition=Ready", "proof/quickstart", "--timeout=120s")
    status = kubectl.status("quickstart")

    assert (status["phase"], status["verdict"], status["witnesses"]) == ("Succeeded", "Witnessed", [WITNESS])
    assert status["isolation"]["network"] == "Enforced"
    (attempt,) = status["attempts"]
    assert [box["role"] for box in attempt["sandboxes"]] == ["head", "base"]
    assert all(re.search("sha256:[0-9a-f]{64}", box["imageId"]) and box["podUid"] for box in attempt["sandboxes"])
    assert re.search(r"quickstart +Succeeded +Witnessed +Current +Assertion +1 ", kubectl("get", "proofruns"))
    eventually(lambda: "Witnessed" in kubectl("events", "--for", "proofrun/quickstart"))
    eventually(lambda: not kubectl.owned("jobs", "quickstart"), 10)
    assert "passed" in kubectl.cli("logs", "proofrun/quickstart").stdout


def test_the_demo_prints_the_witness_and_verifies_the_receipt(kubectl):
    output = kubectl.cli("demo").stdout
    assert "\nWitnessed: 1 of " in output
    assert WITNESS in output
    assert "isolation probed" in output
    assert "Witnessed: half_cent changes in BAD" in output
    assert "Verified: 3 of 3 step(s) verified" in output
    assert output.count("Receipt verified") == 2


def test_run_prints_the_finished_resource_and_never_reuses_an_old_run(kubectl, quick):
    body = json.dumps(resource("ProofRun", quick))
    first, second = (json.loads(kubectl.cli("run", "-f", "-", "-o", "json", input=body).stdout) for _ in range(2))
    assert first["status"]["verdict"] == second["status"]["verdict"] == "Witnessed"
    assert first["status"] == kubectl.status(first["metadata"]["name"]) | {"witnesses": first["status"]["witnesses"]}
    assert first["metadata"]["uid"] != second["metadata"]["uid"]


def test_run_takes_a_profile_and_a_run_from_one_file(kubectl, quick, profile):
    name = profile()
    spec = {"namespace": "proofplane-sandboxes", "allowedNamespaces": ["default"], "defaultImage": BUSYBOX}
    documents = [resource("SandboxProfile", spec, name, None), resource("ProofRun", quick | {"profile": name})]
    output = kubectl.cli("run", "-f", "-", input="\n---\n".join(map(json.dumps, documents)))
    assert f"sandboxprofile/{name}: Enforced" in output.stderr
    assert "Witnessed: 1 of 1" in output.stdout


def test_an_unproven_run_is_never_ready(kubectl, quick):
    always = 'echo \'COUNTERPROOF_RESULT={"verdict":"pass"}\' # {tests}'
    status = kubectl.prove(**quick | {"testCommand": always, "gate": "Advisory"})
    assert (status["phase"], status["verdict"], status["observedGeneration"]) == ("Succeeded", "NotWitnessed", 1)
    assert {each["type"]: each["status"] for each in status["conditions"]} == {"Ready": "False", "Stalled": "True"}


@pytest.fixture(scope="module")
def forked(cluster, tmp_path_factory):
    """main has moved on since the fix branched off it, and the fix is also a pull request and a tag."""
    repo = make_repo(tmp_path_factory.mktemp("forked"), ADAPTER_BUG, ADAPTER_FIX)
    head, fork = git(repo, "rev-parse", "HEAD", "HEAD~").split()
    git(repo, "tag", "--annotate", "--message", "v1", "v1")
    pull = commit(repo, {"notes": "only in the pull request"})
    git(repo, "update-ref", "refs/pull/7/head", pull)
    git(repo, "reset", "--quiet", "--hard", head)
    git(repo, "switch", "--quiet", "main")
    tip = commit(repo, {"state": "fixed"})
    return {"url": cluster.serve(repo, "forked"), "head": head, "fork": fork, "tip": tip, "pull": pull}


@pytest.mark.parametrize("ref", ["fix", "v1", "refs/pull/7/head", "{head}", "{head:.9}"])
def test_head_is_any_kind_of_ref_and_base_is_the_merge_base(kubectl, quick, forked, ref):
    status = kubectl.prove(**quick | {"repository": forked["url"], "head": ref.format(**forked)})
    assert status["source"]["head"]["commit"] == forked["pull" if "pull" in ref else "head"]
    assert (status["source"]["base"]["commit"], status["verdict"]) == (forked["fork"], "Witnessed")


def test_an_exact_base_is_taken_as_it_is(kubectl, quick, forked):
    status = kubectl.prove(**quick | {"repository": forked["url"], "base": "main", "baseMode": "Exact"})
    assert (status["source"]["base"]["commit"], status["verdict"]) == (forked["tip"], "NotWitnessed")


def test_set_up_runs_once_a_side_and_every_run_starts_from_what_it_left(kubectl, quick):
    command = '[ "$(cat /tmp/count)" = x ] && [ -e built ] && [ ! -e dirty ] && touch dirty && sh adapter.sh {tests}'
    status = kubectl.prove(
        **quick | {"setupCommand": "echo x >>/tmp/count; touch built", "testCommand": command, "runs": 3}
    )
    assert (status["verdict"], len(status["judge"]["seeds"])) == ("Witnessed", 3)


def test_a_change_without_tests_runs_nothing(kubectl, quick, serve):
    status = kubectl.prove(**quick | {"repository": serve(ADAPTER_BUG, {"state": "fixed"}), "gate": "Advisory"})
    assert (status["phase"], status["verdict"]) == ("Succeeded", "NoChangedTests")


def test_check_sends_a_local_repository_to_the_cluster(kubectl, tmp_path):
    repo = make_repo(tmp_path, BUG | {"blob": os.urandom(20_000_000)}, FIX)
    result = json.loads(kubectl.cli("check", "--repo", repo, "--cluster", "-o", "json").stdout)
    assert (result["verdict"], result["source"]["origin"], result["isolation"]["network"]) == (
        "Witnessed",
        "Upload",
        "Enforced",
    )
    assert [test["id"] for test in result["tests"]] == ["tests/test_calc.py::test_add"]


def test_an_upload_other_than_the_one_named_is_refused(kubectl, worker, tmp_path):
    name = worker.start(upload={"sha256": "0" * 64, "size": 5}, head="a" * 40, base="b" * 40)
    kubectl.until(name, lambda status: status.get("reason") == "AwaitingUpload")
    (tmp_path / "pack").write_text("other")
    uid = kubectl.get("proofrun", name)["metadata"]["uid"]
    path = f"/api/v1/namespaces/{SYSTEM}/services/proofplane:http/proxy/uploads/{uid}"
    assert "BadRequest" in worker("replace", "--raw", path, "-f", tmp_path / "pack", ok=False)
    assert kubectl.status(name)["reason"] == "AwaitingUpload"
    kubectl.cli("cancel", name)
    assert kubectl.finish(name)["phase"] == "Cancelled"


def test_metrics_count_verdicts_and_logs_are_json(kubectl, quick):
    def witnessed():
        text = kubectl.metrics()
        assert 'proofplane_isolation_enforced{profile="default"} 1.0' in text
        return float(re.search(r'proofplane_runs_total{kind="ProofRun",verdict="Witnessed"} (\S+)', text)[1])

    kubectl.prove(**quick)
    before = witnessed()
    kubectl.finish(name := kubectl.start(**quick))
    assert witnessed() == before + 1
    records = [json.loads(line) for line in kubectl("logs", "-n", SYSTEM, "deploy/proofplane").splitlines()]
    assert {"Started", "Witnessed"} == {r["message"] for r in records if r.get("resource", {}).get("name") == name}
    assert not [record for record in records if record["level"] in ("ERROR", "CRITICAL")]


@pytest.mark.parametrize(
    ("command", "runner"), [("python3 -m unittest {tests}", "unittest"), ("pytest --junitxml={junit} {tests}", "junit")]
)
def test_other_runners_work_in_a_pod(kubectl, serve, command, runner):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self): assert calc.add(2, 2) == 4\n"
    status = kubectl.prove(
        repository=serve(BUG, FIX | {"tests/test_calc.py": test}), head="fix", testCommand=command, runs=2
    )
    assert (status["verdict"], status["judge"]["runner"], status["gate"]["status"]) == ("Witnessed", runner, "Passed")
