"""What code in a sandbox can and cannot reach, and what a namespace is granted."""

import json

import pytest
from support.kube import BUSYBOX, PYTHON, SANDBOXES, SYSTEM, eventually, resource
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BUG, FIX, cli, make_repo

INSIDE = """
import os, socket, subprocess
from pathlib import Path
import pytest

@pytest.mark.parametrize("name", TARGETS)
def test_no_route(name):
    with pytest.raises(OSError):
        socket.create_connection(tuple(TARGETS[name]), timeout=1.5)

def test_no_token():
    assert not Path("/var/run/secrets").exists()

def test_no_history():
    assert subprocess.run(["git", "log"]).returncode == 128
    assert not list(Path("/tmp").rglob(".git"))

def test_no_privilege():
    status = Path("/proc/self/status").read_text()
    assert os.getuid() == 65532 and "CapEff:\\t0000000000000000" in status and "NoNewPrivs:\\t1" in status

def test_no_hint_of_its_side():
    seen = " ".join([socket.gethostname(), os.getcwd(), *os.environ.values()]).lower()
    assert "head" not in seen and "base" not in seen
"""


@pytest.fixture(scope="module")
def targets(kubectl, quick):
    """Addresses inside the development cluster, each with a listener that is known to be up."""
    name = kubectl.start(**quick | {"testCommand": "httpd -f -p 8000 # {tests}"})
    neighbour = kubectl.running_pods(name)[0]
    assert "LISTEN" in eventually(lambda: kubectl("exec", "-n", SANDBOXES, neighbour, "--", "netstat", "-tln"))
    api = kubectl.get("endpointslice", "kubernetes")
    operator = kubectl.operator()["status"]["podIP"]
    yield {
        "api-service": [kubectl.get("service", "kubernetes")["spec"]["clusterIP"], 443],
        "api-server": [api["endpoints"][0]["addresses"][0], api["ports"][0]["port"]],
        "operator": [operator, 8080],
        "probe-port": [operator, 8081],
        "sandbox": [kubectl.get("pod", "-n", SANDBOXES, neighbour)["status"]["podIP"], 8000],
    }
    kubectl("delete", "proofrun", name)


def outcomes(worker, serve, targets, **spec):
    url = serve(BUG, FIX | {"tests/test_calc.py": f"TARGETS = {targets}\n{INSIDE}"})
    name = worker.start(repository=url, head="fix", image=PYTHON, runs=1, **spec)
    status = worker.finish(name)
    tests = json.loads(worker.cli("receipt", "get", name, "--detail").stdout)["tests"]
    assert len(tests) == len(targets) + 4
    return status, {test["id"].partition("::")[2] for test in tests if {test["head"], test["base"]} != {"Passed"}}


def test_a_sandbox_has_no_token_no_history_and_no_route(worker, serve, targets):
    assert outcomes(worker, serve, targets)[1] == set()


def test_a_profile_opens_just_what_it_lists_and_the_receipt_says_so(worker, serve, targets, profile):
    address, port = targets["operator"]
    egress = [{"cidr": f"{address}/32", "ports": [port]}]
    wider = profile(network={"egress": egress}, serviceAccountName="default")
    status, failed = outcomes(worker, serve, targets, profile=wider)
    assert failed == {"test_no_route[operator]", "test_no_token"}
    assert (status["isolation"]["egress"], status["isolation"]["serviceAccountName"]) == (egress, "default")


def test_no_code_runs_while_isolation_does_not_hold_unless_an_admin_opts_out(kubectl, worker, quick, profile):
    assert worker.prove(**quick)["isolation"]["network"] == "Enforced"
    hole = {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": "hole", "namespace": SANDBOXES},
        "spec": {"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]},
    }
    kubectl("create", body=hole)
    try:
        refused = worker.prove(**quick)
        waived = worker.prove(**quick, profile=profile(network={"allowUnisolated": True}))
    finally:
        kubectl("delete", body=hole)
    assert (refused["verdict"], refused["reason"]) == ("Inconclusive", "IsolationNotEnforced")
    assert "counts" not in refused
    assert "isolation" not in refused
    assert (waived["verdict"], waived["isolation"]["network"]) == ("Witnessed", "Waived")
    assert worker.prove(**quick)["isolation"]["network"] == "Enforced"


def test_a_route_opened_in_mid_run_voids_the_attempt_so_that_the_receipt_is_true(kubectl, quick, profile):
    own = profile()
    name = kubectl.start(**quick | {"testCommand": "sleep 5; sh adapter.sh {tests}", "profile": own})
    kubectl.running_pods(name)
    kubectl("patch", "sbp", own, "--type=merge", "-p", json.dumps({"spec": {"network": {"dns": True}}}))
    status = kubectl.finish(name)
    assert (status["isolation"]["dns"], status["attempts"][0]["voided"]) == (True, "Interrupted")


def test_a_profile_serves_only_its_namespaces_and_images(kubectl, quick, profile, namespace):
    assert kubectl.prove(namespace, **quick)["reason"] == "ProfileNotGranted"
    assert kubectl.prove(**quick, profile=profile(allowedImages=[PYTHON]))["reason"] == "ImageNotAllowed"
    assert kubectl.prove(**quick, profile=profile(namespace="default"))["reason"] == "NamespaceNotPrepared"
    granted = profile(allowedNamespaces=["tenant-*"], allowedImages=[], defaultImage=BUSYBOX)
    assert kubectl.prove(namespace, **quick, profile=granted)["verdict"] == "Witnessed"


def test_a_private_repository_needs_a_credential_granted_to_the_namespace(
    kubectl, worker, quick, serve, profile, namespace
):
    private = quick | {"repository": serve(ADAPTER_BUG, ADAPTER_FIX, private=True)}
    private["profile"] = profile(allowedNamespaces=["*"])
    grant = {
        "proofplane.dev/namespaces": "default",
        "proofplane.dev/url-prefix": "http://git.proofplane-dev.svc/private",
    }
    metadata = {"name": "private-git", "namespace": SYSTEM, "annotations": grant}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
    kubectl("apply", body=secret | {"stringData": {"username": "dev", "password": "dev"}})

    allowed = worker.prove(**private, credential="private-git")
    assert allowed["verdict"] == "Witnessed"
    cached = private | {"head": allowed["source"]["head"]["commit"], "base": allowed["source"]["base"]["commit"]}
    assert worker.prove(**cached)["reason"] == "RepositoryUnreachable"
    assert (
        kubectl.holding("worker", namespace).prove(namespace, **cached, credential="private-git")["reason"]
        == "CredentialNotGranted"
    )
    assert worker.prove(**quick, credential="private-git")["reason"] == "CredentialNotGranted"
    assert worker.prove(**private, credential="proofplane-signing-key")["reason"] == "CredentialNotGranted"
    kubectl("apply", body=secret | {"stringData": {"username": "dev", "password": "revoked"}})
    assert worker.prove(**cached, credential="private-git")["reason"] == "RepositoryUnreachable"


def test_the_git_container_has_no_token(kubectl):
    look = ("exec", "-n", SYSTEM, "deploy/proofplane", "-c")
    assert "token" in kubectl(*look, "operator", "--", "ls", "/var/run/secrets/kubernetes.io/serviceaccount")
    assert "No such file" in kubectl(*look, "git", "--", "ls", "/var/run/secrets", ok=False)


def test_a_worker_can_check_on_the_cluster_with_that_role_alone(kubectl, tmp_path):
    kubectl("apply", body={"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "agent"}})
    kubectl("delete", "rolebinding", "agent", "--ignore-not-found")
    kubectl("create", "rolebinding", "agent", "--clusterrole=proofplane-worker", "--serviceaccount=default:agent")
    config = json.loads(kubectl("config", "view", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", "agent").strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    repo = make_repo(tmp_path / "repo", BUG, FIX)
    env = {"KUBECONFIG": str(tmp_path / "kubeconfig")}
    assert cli("check", "--repo", repo, "--cluster", "--runs", "1", env=env).stdout.startswith("Witnessed")
    body = json.dumps(resource("SandboxProfile", {"namespace": SANDBOXES}, namespace=None))
    assert "forbidden" in cli("run", "-f", "-", input=body, env=env, expect=2).stderr


@pytest.mark.parametrize(
    "action",
    [
        "get secrets -n default",
        "list secrets -n " + SYSTEM,
        "create jobs -n default",
        "list pods -A",
        "delete configmaps",
    ],
)
def test_the_operator_has_no_wider_rights(kubectl, action):
    kubectl("auth", "can-i", *action.split(), f"--as=system:serviceaccount:{SYSTEM}:proofplane", ok=False)
