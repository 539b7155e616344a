"""What each role may ask for, and what the operator refuses to do for one tenant in another's place."""

import hashlib
import json
import random
import time

import pytest
from support.chart import CHART, upgraded
from support.kube import BUSYBOX, FINISHED, SANDBOXES, SYSTEM, binding, eventually, resource
from support.lab import LAB, WORKER, custom, step
from support.replays import design, says
from support.repos import ADAPTER_BUG, ADAPTER_FIX, git, make_repo
from support.retention import PRUNE, Tenant
from support.tools import SERVE, candidate, deploy

from proofplane.adapters.git.checkout import Checkout
from proofplane.adapters.kube import rights
from proofplane.adapters.kube.rights import Right

RUNS, LETTERS = "proofruns causalreplays runbookruns", "stepclaims proposals toolcalls"
DECLARED = f"{RUNS} runbooks earnedtools"


def each(verbs, kinds, group=".proofplane.dev", part=""):
    return {(verb, f"{kind}{group}{part}") for verb in verbs.split() for kind in kinds.split()}


READ = each("get list watch", f"{DECLARED} {LETTERS} approvals") | each("get", "configmaps", "")
BROWSE = READ | each("list", "configmaps events", "")
APPROVE = each("approve", f"{RUNS} earnedtools") | each("create", "approvals")
ROLES = {
    "gate": READ,
    "viewer": BROWSE,
    "worker": READ | each("create", f"{RUNS} {LETTERS}"),
    "approver": BROWSE | APPROVE | each("get list watch", "holdoutreports"),
    "author": BROWSE | each("create update patch delete", DECLARED) | each("create", LETTERS),
    "break-glass": each("break-glass", "earnedtools"),
}
NOBODYS = each("update patch", DECLARED, part="/status") | each("create update", "sandboxprofiles holdoutreports")
NOBODYS |= each("update delete", f"{LETTERS} approvals") | each("create update delete", "configmaps", "")
NOBODYS |= each("get create", "secrets pods", "") | each("update", "deployments", ".apps")
ELSEWHERE = (
    each("get", "secrets configmaps pods", "") | each("get create", "proofruns") | each("create", "jobs", ".batch")
)

# Prints the status of a review sent to each path, then whether the isolation probe's port answers.
CALL = """
import http.client, json, socket, ssl, sys
address, review, *paths = sys.argv[1:]
for path in paths:
    connection = http.client.HTTPSConnection(address, 8443, context=ssl._create_unverified_context(), timeout=30)
    connection.request("POST", path, review)
    print(connection.getresponse().status)
try:
    socket.create_connection((address, 8081), timeout=0.5)
except OSError:
    print("closed")
"""
OPEN_PORTS = """
import socket, sys
for port in (8080, 8081, 8443, 8444):
    with socket.socket() as each:
        each.settimeout(1)
        if each.connect_ex((sys.argv[1], port)) == 0:
            print(port)
"""


@pytest.fixture
def tenant(kubectl, namespace, tmp_path):
    """Each role is held there by a user of its name."""
    found = Tenant(kubectl, namespace, tmp_path)
    bindings = [binding(f"proofplane-{name}", {"kind": "User", "name": f"tenant-{name}"}) for name in ROLES]
    found("create", body={"apiVersion": "v1", "kind": "List", "items": bindings})
    eventually(
        lambda: "yes" in kubectl.output("auth", "can-i", "get", "proofruns", "-n", namespace, "--as=tenant-author")
    )
    return found


def ended(kubectl, *listing):
    """Each run's status by its name, once all have ended."""

    def statuses():
        found = {each["metadata"]["name"]: each["status"] for each in kubectl.get(*listing)["items"]}
        return all(each["phase"] in FINISHED for each in found.values()) and found

    return eventually(statuses)


def test_a_role_can_do_its_part_and_no_more(tenant):
    asked = [Right(*right, tenant.namespace) for right in NOBODYS.union(*ROLES.values())]
    asked += [Right(*right, other) for right in ELSEWHERE for other in ("default", SYSTEM, SANDBOXES)]

    async def held(kube):
        return {role: set(await rights.held(kube.acting_as(f"tenant-{role}"), asked)) for role in ROLES}

    assert tenant.with_kube(held) == {
        role: {Right(*right, tenant.namespace) for right in allowed} for role, allowed in ROLES.items()
    }


def test_a_worker_reaches_no_profile_credential_or_host_that_its_namespace_lacks(kubectl, tenant, quick, profile):
    own = quick | {"profile": profile(allowedNamespaces=[tenant.namespace], allowedImages=[BUSYBOX])}
    asked = {
        "profile": (quick, "ProfileNotGranted"),
        "image": (own | {"image": "localhost/proofplane/python:dev"}, "ImageNotAllowed"),
        "secret": (own | {"credential": "proofplane-signing-key"}, "CredentialNotGranted"),
        "host": (own | {"repository": "http://other.invalid/a.git"}, "RepositoryNotAllowed"),
        "file": (own | {"repository": "file:///absent/a.git"}, "RepositoryNotAllowed"),
    }
    runs = [resource("ProofRun", spec, name, tenant.namespace) for name, (spec, _) in asked.items()]
    for name, (spec, _) in asked.items():
        environment = {key: spec[key] for key in spec.keys() & {"profile", "image", "repository", "credential"}}
        runs.append(resource("CausalReplay", design(environment=environment), name, tenant.namespace))
    tenant("create", "--as=tenant-worker", body={"apiVersion": "v1", "kind": "List", "items": runs})
    for kind in ("proofruns", "causalreplays"):
        statuses = ended(kubectl, kind, "-n", tenant.namespace)
        assert {name: each["reason"] for name, each in statuses.items()} == {name: asked[name][1] for name in asked}


def test_a_token_that_a_run_prints_stays_out_of_its_receipt(kubectl, tenant, quick, profile):
    own = profile(allowedNamespaces=[tenant.namespace], serviceAccountName="default", network={"allowUnisolated": True})
    token = "token=$(cat /var/run/secrets/*/*/token); echo got $token;"
    proof = quick | {"profile": own, "testCommand": f"{token} {quick['testCommand']}"}
    # An observed value is no part of a tail. This one is short enough to be shown whole.
    replay = design(command=token + says('\\"${token%%.*}.payload0.s\\"'), repeats=1)
    replay["environment"] = {"profile": own, "image": BUSYBOX}
    for kind, spec in {"ProofRun": proof, "CausalReplay": replay}.items():
        tenant("create", "--as=tenant-worker", body=resource(kind, spec, f"loud-{kind.lower()}", tenant.namespace))
    statuses = ended(kubectl, "proofruns,causalreplays", "-n", tenant.namespace)
    detail = kubectl.cli("receipt", "get", "loud-proofrun", "--detail", "-n", tenant.namespace).stdout
    for said in (json.dumps(statuses["loud-proofrun"]) + detail, json.dumps(statuses["loud-causalreplay"])):
        assert ("got ***" in said, "eyJ" in said) == (True, False), said
    assert statuses["loud-proofrun"]["verdict"] == "Witnessed"
    assert statuses["loud-causalreplay"]["rows"][0]["cells"][0]["seen"] == ['"***"']


def test_an_author_reaches_no_evidence_profile_or_target_of_another_namespace(kubectl, tenant, proven):
    def create(kind, name="theirs", **spec):
        tenant("create", "--as=tenant-author", body=resource(kind, spec, name, tenant.namespace))

    def status(kind, name="theirs"):
        return kubectl.get(kind, name, "-n", tenant.namespace)["status"]

    create("Runbook", "profile", steps=[step("a", verifiers=[custom("true")])])
    create("RunbookRun", "profile", runbook="profile")
    create("Runbook", steps=[step("a", verifiers=[{"receipt": proven[BUSYBOX]}], awaitClaim=False)])
    create("RunbookRun", runbook="theirs")
    target, consumers = {"namespace": LAB, "deployment": "store"}, {"users": [WORKER]}
    create(
        "EarnedTool", target=target, consumers=consumers, evidence=[proven[BUSYBOX]], candidates=[candidate(deploy())]
    )
    assert eventually(lambda: status("runbookrun").get("steps", [{}])[0].get("reason")) == "NoSuchRun"
    eventually(lambda: status("runbookrun", "profile").get("reason") == "ProfileNotGranted", 30)
    eventually(lambda: status("earnedtool").get("reason") == "TargetNotGranted", 30)


def test_a_pod_cannot_pass_for_the_api_server_or_for_a_probe(kubectl, lab):
    note = {"name": "store", "annotations": {"proofplane.dev/break-glass": "nobody: made up"}}
    request = {"uid": "1", "operation": "UPDATE", "name": "store", "namespace": LAB, "dryRun": True}
    request["object"] = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": note}
    review = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    hooks = kubectl.get("validatingwebhookconfiguration", "proofplane")["webhooks"]
    paths = {hook["name"].partition(".")[0]: hook["clientConfig"]["service"]["path"] for hook in hooks}
    assert len(set(paths.values())) == len(paths)

    address, tried = kubectl.operator()["status"]["podIP"], (paths["break-glass"], "/break-glass", "/record", "/")
    said = kubectl("exec", "-n", LAB, "deploy/store", "--", "python3", "-c", CALL, address, review, *tried)
    assert said.split() == ["200", "404", "404", "404", "closed"]
    assert "Forbidden" in kubectl("get", "validatingwebhookconfiguration", "proofplane", f"--as={WORKER}", ok=False)


def test_a_profile_takes_no_login_where_a_receipt_could_repeat_it(kubectl):
    def create(url, ok):
        spec = {"namespace": SANDBOXES, "env": [{"name": "HTTPS_PROXY", "value": url}]}
        return kubectl("create", "--dry-run=server", body=resource("SandboxProfile", spec, namespace=None), ok=ok)

    create("http://proxy.invalid:3128/a@b", ok=True)
    assert "would reach receipts" in create("http://me:word@proxy.invalid:3128", ok=False)


def test_a_run_that_cannot_be_pruned_does_not_end_the_pass(tenant):
    tenant.fill(2)
    fates = tenant.export("--key", tenant.key, *PRUNE, "--as", "tenant-viewer", expect=1)
    assert (list(fates.values()), len(tenant.config_maps())) == (["Refused NotDeleted"] * 2, 2)


@pytest.mark.full
def test_the_doctor_finds_a_rule_that_is_not_the_charts(kubectl):
    change = [{"op": "replace", "path": "/webhooks/0/rules/0/resources", "value": ["nothing"]}]
    kubectl("patch", "validatingwebhookconfiguration", "proofplane", "--type=json", "-p", json.dumps(change))
    try:
        found = json.loads(kubectl.cli("doctor", "-o", "json", expect=1).stdout)["checks"]
    finally:
        # As the doctor advises. Patching it back would leave the field kubectl's, and fail every later upgrade.
        kubectl.tool("helm", "upgrade", "proofplane", CHART, "-n", SYSTEM, "--reuse-values", "--force-conflicts")
    (broken,) = (check for check in found if check["status"] == "Broken")
    assert "webhooks[0].rules[0].resources[0]" in broken["message"]
    kubectl.cli("doctor")


@pytest.mark.full
def test_a_holdout_of_fixed_length_takes_that_long_and_fails_what_is_slower(sites):
    command = """[ $PROOFPLANE_SET = holdout ] && grep -q '"canaryPercent": 10' "$PROOFPLANE_CANDIDATE" && sleep 200
    echo 'PROOFPLANE_RESULT={"metrics": {"errors": 0}}'"""
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "proofplane.dev/holdout", "metadata": {"name": "holdout"}}
    holdout = {"secret": "holdout", "sha256": hashlib.sha256(b"hidden").hexdigest(), "seconds": 10}
    evaluator = {"profile": "lab-closed", "image": BUSYBOX, "command": command, "holdout": holdout}
    tool = sites(secret | {"stringData": {"fixtures": "hidden"}}).tool(
        evaluator=evaluator | {"serveCommand": SERVE}, constraints=[{"metric": "errors", "max": 0}]
    )
    began = time.monotonic()
    tool.propose(candidate(deploy(canaryPercent=20), name="quick"))
    assert (tool.options("holdout"), time.monotonic() - began > 10) == ({"quick": "Passed"}, True)
    tool.propose(candidate(deploy(canaryPercent=10), name="slow"))
    assert tool.options("holdout") == {"slow": "Failed"}


@pytest.mark.full
def test_each_port_admits_only_its_own_peers(kubectl, worker, lab, sites, quick):
    def open_to(namespace, deployment):
        kubectl("rollout", "status", "-n", namespace, deployment, "--timeout=120s")
        address = kubectl.operator()["status"]["podIP"]
        return kubectl("exec", "-n", namespace, deployment, "--", "python3", "-c", OPEN_PORTS, address).split()

    peers = {name: sites().namespace for name in ("apiServer", "metrics", "consumers")}
    label = r"namespaceSelector.matchLabels.kubernetes\.io/metadata\.name"
    settings = [f"networkPolicy.{name}[0].{label}={namespace}" for name, namespace in peers.items()]
    (address,) = kubectl.get("endpointslice", "kubernetes")["endpoints"][0]["addresses"]
    wanted = {"apiServer": ["8080", "8443"], "metrics": ["8080"], "consumers": ["8444"]}
    with upgraded(kubectl, *settings, f"networkPolicy.apiServer[1].ipBlock.cidr={address}/32"):
        eventually(lambda: open_to(LAB, "deploy/store") == [], 30)
        assert {name: open_to(namespace, "deploy/web") for name, namespace in peers.items()} == wanted
        twice = lab.runbook(step("a"), step("a"))
        assert "declared twice" in kubectl("create", "--dry-run=server", body=twice, ok=False)
        assert worker.prove(**quick)["isolation"]["network"] == "Enforced"
    eventually(lambda: open_to(LAB, "deploy/store") == ["8080", "8443", "8444"], 30)


@pytest.mark.full
def test_a_workers_uploads_fill_only_its_namespaces_share_of_the_git_cache(
    kubectl, worker, namespace, profile, serve, quick, slow, tmp_path
):
    large = ADAPTER_BUG | {"data": random.Random(0).randbytes(2_500_000)}
    repo, pack = make_repo(tmp_path / "repo", large, ADAPTER_FIX), tmp_path / "pack"
    base, head = git(repo, "rev-parse", "main", "fix").split()
    spec = {key: value for key, value in slow.items() if key != "repository"} | {"base": base, "head": head}
    spec["upload"] = Checkout.open(repo).pack((base, head), pack).wire()
    spec["profile"], greedy = profile(allowedNamespaces=[namespace]), kubectl.holding("worker", namespace)

    def upload(ok):
        name = greedy.start(namespace, **spec)
        greedy.until(name, lambda status: status.get("reason") == "AwaitingUpload", namespace)
        uid = greedy.get("proofrun", name, "-n", namespace)["metadata"]["uid"]
        path = f"/api/v1/namespaces/{SYSTEM}/services/proofplane:http/proxy/uploads/{uid}"
        return greedy("replace", "--raw", path, "-f", pack, ok=ok)

    with upgraded(kubectl, "git.cacheSize=8Mi"):
        upload(ok=True)
        assert "BadRequest" in upload(ok=False)
        assert worker.prove(**quick | {"repository": serve(large, ADAPTER_FIX)})["verdict"] == "Witnessed"
        kubectl("delete", "proofruns", "--all", "-n", namespace)
