"""Farms on the cluster: the window, resuming, retrying, and a dataset's labels."""

import json
import secrets
import signal
import subprocess

import pytest
from support.farms import instance_of, jsonl, rows
from support.kube import BUSYBOX, eventually, resource
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BIN, BUG, FIX, commit, make_repo

from proofplane.adapters.devcluster.home import read_tree
from proofplane.adapters.devcluster.images.definitions import CHECKOUTS, LAB
from proofplane.adapters.kube.client import ADMISSION


class Farm:
    def __init__(self, kubectl, folder):
        self.kubectl, self.folder, self.name = kubectl, folder, f"farm-{secrets.token_hex(4)}"
        self.selector = f"proofplane.dev/farm={self.name}"

    def __call__(self, command, *arguments, **options):
        return self.kubectl.cli("farm", command, self.name, *arguments, cwd=self.folder, **options)

    def report(self, *arguments, **options):
        return rows(self("report", *arguments, **options).stdout)

    def runs(self):
        return {run["metadata"]["name"]: run for run in self.kubectl.get("proofruns", "-l", self.selector)["items"]}

    def prune(self):
        self.kubectl("delete", "proofruns", "-l", self.selector)


@pytest.fixture
def farm(kubectl, tmp_path):
    yield (farm := Farm(kubectl, tmp_path))
    farm.prune()


@pytest.fixture
def commits(cluster, farm, tmp_path):
    repo = make_repo(tmp_path / "repo", ADAPTER_BUG, ADAPTER_FIX)
    commit(repo, {"README": "words"})
    source = ["--repo", repo, "--commits", "main..fix", "--repository", cluster.serve(repo, farm.name)]
    return [*source, "--image", BUSYBOX, "--test-command", "sh adapter.sh {tests}", "--runs", "1"]


def test_a_farm_resumes_and_retries_and_repeats_nothing(farm, commits, kubectl, profile, tmp_path):
    name = profile(allowedNamespaces=["nobody"])
    farm("submit", *commits, "--profile", name, "--detach", "--window", 1)
    [(first, run)] = farm.runs().items()
    assert run["spec"]["priority"] == "Low"
    assert kubectl.finish(first)["reason"] == "ProfileNotGranted"
    kubectl("patch", "sandboxprofile", name, "--type=merge", "-p", '{"spec": {"allowedNamespaces": ["default"]}}')
    unrelated = resource("ProofRun", run["spec"] | {"head": run["spec"]["base"]}, first.removesuffix("1") + "2")
    kubectl("create", body=unrelated)

    assert "2 of 2 done" in farm("submit", "--retry").stderr
    kubectl("delete", "proofrun", unrelated["metadata"]["name"])
    farm.prune()
    (tmp_path / f"{farm.name}.farm.jsonl").unlink()
    status = json.loads(farm("submit", *commits, "--profile", name, "--retry", "-o", "json").stdout)

    assert (status["verdicts"], farm.runs()) == ({"Witnessed": 1, "NoChangedTests": 1}, {})
    made = [(run["name"][-1], run["verdict"]) for run in farm.report()[0]["runs"]]
    assert made == [("1", "Inconclusive"), ("3", "Witnessed")]


@pytest.mark.full
def test_a_status_without_its_receipt_is_no_verdict(farm, commits, kubectl):
    farm("submit", *commits)
    run = farm.report()[0]["run"]
    kubectl("delete", "configmaps", "-l", f"proofplane.dev/proofrun={run}")
    row = farm.report(expect=1)[0]
    assert (kubectl.status(run)["verdict"], row["state"], row.get("verdict")) == ("Witnessed", "Unverified", None)


@pytest.mark.full
def test_after_ctrl_c_the_window_goes_on_and_is_taken_up(farm, commits, kubectl):
    farm("submit", *commits, "--setup-command", "sleep 200", "--dry-run")
    command = ["env", "--default-signal=INT", BIN / "proofplane", "farm", "submit", farm.name, "--window", "1"]
    with subprocess.Popen(command, env=kubectl.env, cwd=farm.folder, stderr=subprocess.PIPE, text=True) as process:
        [first] = eventually(farm.runs)
        kubectl.running_pods(first)
        process.send_signal(signal.SIGINT)
        assert "resumes" in process.communicate(timeout=30)[1]
    assert json.loads(farm("status", "-o", "json").stdout)["states"] == {"Unfinished": 1, "Waiting": 1}
    kubectl.cli("cancel", first)
    farm("submit")
    assert [[run["reason"] for run in row["runs"]] for row in farm.report()] == [["Cancelled"], ["NoChangedTests"]]


@pytest.mark.full
def test_a_farm_that_yields_no_evidence_stops(farm, cluster, tmp_path):
    repo = make_repo(tmp_path / "repo", BUG, FIX)
    for _ in range(29):
        commit(repo, {})
    source = ["--repo", repo, "--commits", "main..fix", "--repository", cluster.serve(repo, farm.name)]
    assert "ProfileNotFound" in farm("submit", *source, "--profile", "absent", "--window", 5, expect=2).stderr
    assert 20 <= len(farm.runs()) < 25


@pytest.mark.full
@pytest.mark.parametrize("reason", ["Invalid", "Forbidden"])
def test_an_item_that_the_cluster_refuses_holds_up_no_other(farm, commits, kubectl, tmp_path, reason):
    farm("submit", *commits, "--dry-run")
    first = json.loads((tmp_path / f"{farm.name}.farm.jsonl").read_text().splitlines()[1])
    rule = {"apiGroups": ["proofplane.dev"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["proofruns"]}
    check = {"expression": f"object.spec.head != '{first['spec']['head']}'", "message": "not that", "reason": reason}
    specs = {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        "ValidatingAdmissionPolicyBinding": {"policyName": farm.name, "validationActions": ["Deny"]},
    }
    try:
        for kind, spec in specs.items():
            kubectl("create", body=resource(kind, spec, farm.name, None) | {"apiVersion": ADMISSION})
        eventually(lambda: not kubectl.succeeds("create", "--dry-run=server", body=resource("ProofRun", first["spec"])))
        ended = farm("submit", "-o", "json", expect=2)
    finally:
        kubectl("delete", ",".join(specs), farm.name, "--ignore-not-found")
    assert json.loads(ended.stdout)["states"] == {"Done": 1, "Refused": 1}
    assert any(f"Refused: {first['id']}: " in line and "not that" in line for line in ended.stderr.splitlines())
    eventually(lambda: kubectl.succeeds("create", "--dry-run=server", body=resource("ProofRun", first["spec"])))
    assert json.loads(farm("submit", "-o", "json").stdout)["states"] == {"Done": 2}


def test_a_wrong_label_in_a_dataset_is_found(farm, cluster, tmp_path):
    old = {"tests/test_calc.py": "import calc\n\ndef test_zero():\n    assert calc.add(0, 0) == 0\n"}
    new = old["tests/test_calc.py"] + "\ndef test_add():\n    assert calc.add(2, 2) == 4\n"
    repo = make_repo(tmp_path / "repo", BUG | old, FIX | {"tests/test_calc.py": new})
    add, zero = "tests/test_calc.py::test_add", "tests/test_calc.py::test_zero"
    instances = [instance_of(repo, "fix", "right", [add], [zero]), instance_of(repo, "fix", "wrong", [add, zero], [])]
    dataset = jsonl(tmp_path / "data.jsonl", instances)
    farm("submit", "--swe-bench", dataset, "--repository", cluster.serve(repo, farm.name), "--runs", 1)

    right, wrong = farm.report()
    assert right["labels"] == {"status": "Agree", "labelled": 2, "agreed": 2, "findings": []}
    assert [(each["test"], each["reason"]) for each in wrong["labels"]["findings"]] == [(zero, "PassedBefore")]


@pytest.mark.full
def test_an_instance_runs_in_the_checkout_of_its_own_image(farm, cluster, tmp_path):
    held = read_tree(LAB / "app")
    test = """
        import pathlib, unittest

        class Copy(unittest.TestCase):
            def test_fixed(self):
                self.assertIn("# fixed", pathlib.Path("bridge.py").read_text())

            def test_built(self):
                self.assertTrue(pathlib.Path("build.json").exists())
    """
    repo = make_repo(
        tmp_path / "repo", held, {"bridge.py": held["bridge.py"] + b"# fixed\n", "tests/test_copy.py": test}
    )
    labels = ["test_fixed (test_copy.Copy)"], ["test_built (test_copy.Copy.test_built)"]
    dataset = jsonl(tmp_path / "data.jsonl", [instance_of(repo, "fix", "Current", *labels)])
    image = ("--image", CHECKOUTS["current"].replace("current", "{docker_id}"), "--checkout", "/app")
    source = ("--swe-bench", dataset, "--repository", cluster.serve(repo, farm.name))
    farm("submit", *source, *image, "--test-command", "python3 -m unittest {tests}", "--runs", 1)
    [row] = farm.report()
    assert (row["verdict"], row["labels"]["status"]) == ("Witnessed", "Agree"), row


@pytest.mark.full
def test_a_full_quota_holds_the_farm_and_an_archive_keeps_its_results(farm, commits, kubectl, namespace, tmp_path):
    here, kept = ("-n", namespace), tmp_path / "kept"
    kubectl("create", "quota", "runs", *here, "--hard=count/proofruns.proofplane.dev=1")
    eventually(lambda: kubectl.get("quota", "runs", *here)["status"].get("used"))
    kept.mkdir()
    assert "exceeded quota" in farm("submit", *commits, *here, "--archive", kept, "--detach").stderr
    kubectl("delete", "quota", "runs", *here)
    farm("submit")
    before = farm.report()

    def pruned():
        kubectl.cli("receipt", "export", "--to", kept, *here, "--prune", "--older-than", "0s")
        return not kubectl.get("configmaps", *here, "-l", "proofplane.dev/proofrun")["items"]

    eventually(pruned)
    farm("submit")
    assert (farm.report(), kubectl.get("proofruns", *here)["items"]) == (before, [])
    assert [row["state"] for row in before] == ["Done", "Done"]
