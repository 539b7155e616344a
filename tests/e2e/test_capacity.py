"""Limits, quotas, the pool, and where sandboxes are placed."""

import asyncio
import secrets
from contextlib import aclosing, contextmanager
from types import SimpleNamespace

import pytest
from support.chart import upgraded
from support.kube import BUSYBOX, SANDBOXES, SYSTEM, eventually, resource
from support.lab import LAB, step
from support.tools import SERVE, candidate, deploy

from proofplane.adapters import shim
from proofplane.adapters.kube.client import JOBS, Kube
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.kube.pod_watch import PodWatch
from proofplane.api.errors import QuotaFullError
from proofplane.api.profile import SandboxProfile
from proofplane.controllers import attempts
from proofplane.workloads import sandbox
from proofplane.workloads.step import Limits, Step

UNPROBED = {"network": {"allowUnisolated": True}}


def jobs(status):
    return {each["job"] for attempt in status["attempts"] for each in attempt["sandboxes"]}


def pooled(kubectl, name, count):
    eventually(lambda: f'proofplane_pool_ready{{profile="{name}"}} {count}.0' in kubectl.metrics())
    found = kubectl.get("jobs", "-n", SANDBOXES, "-l", f"proofplane.dev/profile={name}")["items"]
    return {each["metadata"]["name"] for each in found if each["metadata"]["labels"][sandbox.OWNER_LABEL][:4] == "pool"}


def test_a_pools_sandbox_serves_one_run_and_only_under_the_profile_that_started_it(kubectl, worker, quick, profile):
    name = profile(pool={"size": 2, "images": [BUSYBOX]}, **UNPROBED)
    once = quick | {"profile": name, "setupCommand": "mkdir /tmp/used"}
    first = pooled(kubectl, name, 2)
    farmed, status = worker.prove(**once, priority="Low"), worker.prove(**once)
    assert (status["verdict"], jobs(status), jobs(farmed) & first) == ("Witnessed", first, set())

    second = pooled(kubectl, name, 2)
    assert not first & second
    env = '{"spec": {"env": [{"name": "NEW", "value": "1"}]}}'
    kubectl("patch", "sandboxprofile", name, "--type=merge", "-p", env)
    status = worker.prove(**once | {"setupCommand": '[ "$NEW" = 1 ]'})
    assert (status["verdict"], jobs(status) & second) == ("Witnessed", set())
    eventually(lambda: not kubectl("get", "jobs", "-n", SANDBOXES, "--ignore-not-found", *first, *second))


@contextmanager
def quota(kubectl, hard, **spec):
    metadata = {"name": "few", "namespace": SANDBOXES}
    kubectl(
        "create",
        body={"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard, **spec}},
    )
    try:
        eventually(lambda: kubectl.get("resourcequota", "few", "-n", SANDBOXES)["status"])
        yield
    finally:
        kubectl("delete", "resourcequota", "few", "-n", SANDBOXES)


@pytest.mark.parametrize("hard", [{"pods": "1"}, pytest.param({"count/jobs.batch": "1"}, marks=pytest.mark.full)])
def test_a_run_waits_for_a_full_quota_and_holds_no_half_of_it(kubectl, quick, hard):
    with quota(kubectl, hard):
        name = kubectl.start(**quick)
        status = kubectl.until(name, lambda status: "quota: few" in status.get("message", ""))
        assert (status["phase"], status["reason"], status.get("attempts", [])) == ("Pending", "Queued", [])
    status = kubectl.finish(name)
    assert (status["verdict"], len(status["attempts"]), status["resumes"]) == ("Witnessed", 1, 0)


@pytest.mark.full
def test_runs_and_runbooks_all_get_through_a_quota_that_fits_one(kubectl, quick, lab):
    eventually(lambda: not kubectl.get("pods", "-n", SANDBOXES)["items"])
    with quota(kubectl, {"pods": "3"}):
        names = [kubectl.start(**quick, priority="Low") for _ in range(6)]
        run = lab.run(step("a", awaitClaim=False, settleSeconds=100), step("b", awaitClaim=False, settleSeconds=100))
        run.do("a"), run.do("b")
        assert run.finish()["verdict"] == "Verified"
        assert {kubectl.finish(name)["verdict"] for name in names} == {"Witnessed"}


@pytest.mark.full
def test_a_tools_evaluation_waits_for_a_full_quota(kubectl, sites):
    command = """echo 'PROOFPLANE_RESULT={"metrics": {"errors": 0}}'"""
    evaluator = {"profile": "lab-closed", "image": BUSYBOX, "command": command, "serveCommand": SERVE}
    site, refusals = sites(), ("events", "-n", SANDBOXES, "--field-selector=reason=FailedCreate")
    kubectl("delete", *refusals)
    with quota(kubectl, {"pods": "1"}):
        constraints = [{"metric": "errors", "max": 0}]
        tool = site.tool(evaluator=evaluator, constraints=constraints, candidates=[candidate(deploy())])
        eventually(lambda: "exceeded quota: few" in kubectl("get", *refusals))
        assert "verdict" not in tool.status
    assert tool.options("fate") == {"release": "Eligible"}


@pytest.mark.full
def test_a_run_that_fills_the_quota_is_not_started_anew_for_the_next_leaders_probe(kubectl, quick):
    held = "until [ -e /tmp/go ]; do sleep 0.2; done; sh adapter.sh {tests}"
    name = kubectl.start(**quick | {"testCommand": held, "testTimeoutSeconds": 200})
    pods = kubectl.running_pods(name)
    with quota(kubectl, {"pods": "2"}):
        kubectl.scale_operator(0)
        holder = kubectl.get("lease", "proofplane", "-n", SYSTEM)["spec"].get("holderIdentity")
        for pod in pods:
            kubectl("exec", "-n", SANDBOXES, pod, "--", "touch", "/tmp/go")
        kubectl.scale_operator(1)
        status = kubectl.until(name, lambda status: "verdict" in status or "voided" in status["attempts"][0])
    assert (status["verdict"], len(status["attempts"]), status["isolation"]["network"]) == ("Witnessed", 1, "Enforced")
    assert not holder
    eventually(lambda: kubectl.get("sandboxprofile", "default")["status"]["conditions"][0]["status"] == "True")


@pytest.mark.full
def test_a_grant_that_is_withdrawn_while_work_waits_for_its_turn_is_gone(kubectl, quick, slow, lab, profile):
    name = profile(allowedNamespaces=[LAB], usedFor=["Candidate", "Verifier"], defaultImage=BUSYBOX, **UNPROBED)
    passes = {"profile": name, "custom": {"command": """echo 'PROOFPLANE_RESULT={"verdict": "pass"}'"""}}
    with upgraded(kubectl, "concurrency.sandboxes=2", "concurrency.reservedPercent=0"):
        kubectl.running_pods(first := kubectl.start(**slow))
        proof, run = kubectl.start(LAB, **quick, profile=name), lab.run(step("a", awaitClaim=False, verifiers=[passes]))
        eventually(lambda: "proofplane_runs_waiting 2.0" in kubectl.metrics())
        kubectl("patch", "sandboxprofile", name, "--type=merge", "-p", '{"spec": {"allowedNamespaces": ["nobody"]}}')
        kubectl("delete", "proofrun", first)
        assert kubectl.finish(proof, LAB)["reason"] == "ProfileNotGranted"
        assert "verdict" not in run.until(lambda status: "verdict" in status or "ProfileNotGranted" in str(status))


def test_a_profile_places_its_sandboxes(kubectl, slow, profile):
    name = f"farm-{secrets.token_hex(4)}"
    kubectl("create", "priorityclass", name, "--value=-5")
    toleration = {"key": "farm", "operator": "Exists", "effect": "NoSchedule"}
    scheduling = {"nodeSelector": {"pool": "farm"}, "tolerations": [toleration], "priorityClassName": name}
    run = kubectl.start(**slow, profile=profile(scheduling=scheduling | {"queueName": "night"}, **UNPROBED))
    pod = eventually(lambda: kubectl.owned("pods", run))[0]["spec"]
    assert kubectl.owned("jobs", run)[0]["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "night"
    kubectl("delete", f"proofrun/{run}", f"priorityclass/{name}")
    assert (pod["nodeSelector"], pod["priority"], "nodeName" in pod) == ({"pool": "farm"}, -5, False)
    assert toleration in pod["tolerations"]


@pytest.mark.full
def test_a_job_that_a_queue_keeps_suspended_is_not_late(cluster):
    profile = SandboxProfile.model_validate(resource("SandboxProfile", {"namespace": SANDBOXES}, namespace=None))
    manifest = sandbox.job(sandbox.job_name(secrets.token_hex()), profile, BUSYBOX, shim.script(), {}, 60)
    manifest["spec"]["suspend"] = True

    async def scenario():
        async with (
            aclosing(await Kube.for_user(file=str(cluster.kubeconfig))) as kube,
            aclosing(PodWatch(kube)) as watch,
        ):
            box = await JobSandbox.create(watch, manifest, 5)
            started = asyncio.create_task(box.connect())
            assert not (await asyncio.wait([started], timeout=8))[0]
            await kube.patch(JOBS.at(SANDBOXES, box.name), {"spec": {"suspend": False}})
            await started
            await box.discard()

    asyncio.run(scenario())


@pytest.mark.full
@pytest.mark.parametrize("way", ["run", "prepare"])
def test_no_step_begins_before_the_pods_status_has_its_address(cluster, way):
    profile = SandboxProfile.model_validate(resource("SandboxProfile", {"namespace": SANDBOXES}, namespace=None))

    async def scenario():
        async with (
            aclosing(await Kube.for_user(file=str(cluster.kubeconfig))) as kube,
            aclosing(PodWatch(kube)) as watch,
        ):
            for _ in range(4):
                manifest = sandbox.job(sandbox.job_name(secrets.token_hex()), profile, BUSYBOX, shim.script(), {}, 60)
                box = await JobSandbox.create(watch, manifest, 60)
                await getattr(box, way)("first", Step("true", Limits(60, 60, 1024)))
                status = box.pod["status"]
                await box.discard()
                assert "podIP" in status

    asyncio.run(scenario())


@pytest.mark.full
def test_a_run_of_which_a_queue_admits_only_one_side_gives_it_back(cluster, monkeypatch):
    monkeypatch.setattr(attempts, "_HALF_ADMITTED_SECONDS", 3)
    spec = {"namespace": SANDBOXES, "scheduling": {"queueName": "night"}}
    profile, held = SandboxProfile.model_validate(resource("SandboxProfile", spec, namespace=None)), [False, True]

    async def scenario():
        async with (
            aclosing(await Kube.for_user(file=str(cluster.kubeconfig))) as kube,
            aclosing(PodWatch(kube)) as watch,
        ):

            async def launch(profile, name, image, *_, **__):
                manifest = sandbox.job(name, profile, image, shim.script(), {}, 60)
                manifest["spec"]["suspend"] = held.pop()
                return await JobSandbox.create(watch, manifest, 60)

            run = attempts.Attempts(kube, SimpleNamespace(launch=launch), secrets.token_hex(), [], urgent=False)
            with pytest.raises(QuotaFullError, match="quota: night"):
                await run.open(profile, dict.fromkeys(("head", "base"), attempts.Wanted(BUSYBOX)), 60)
            await run.withdraw()
            assert run.records == []

    asyncio.run(scenario())


@pytest.mark.full
def test_a_farm_waits_without_pods_while_a_runbook_and_a_proof_go_ahead(kubectl, quick, slow, lab):
    with upgraded(kubectl, "concurrency.sandboxes=6", "concurrency.reservedPercent=30"):
        first = kubectl.start(**slow, priority="Low")
        kubectl.running_pods(first)
        cancelled, last = (kubectl.start(**quick, priority="Low") for _ in range(2))
        for name in (cancelled, last):
            kubectl.until(name, lambda status: status.get("reason") == "Queued")
            assert not kubectl.owned("jobs", name)
        assert kubectl.prove(**quick)["verdict"] == "Witnessed"
        assert kubectl.prove(LAB, **quick, profile="lab-closed")["verdict"] == "Witnessed"
        run = lab.run(step("a", awaitClaim=False, settleSeconds=100))
        run.do("a")
        assert run.finish()["verdict"] == "Verified"

        kubectl.scale_operator(0)
        kubectl.scale_operator(1)
        kubectl.cli("cancel", cancelled)
        assert kubectl.finish(cancelled)["phase"] == "Cancelled"
        assert not kubectl.owned("jobs", last)
        kubectl("delete", "proofrun", first)
        assert (kubectl.finish(last)["verdict"], kubectl.status(last)["resumes"]) == ("Witnessed", 0)


@pytest.mark.full
def test_a_namespace_keeps_to_its_limit_and_takes_its_turn_before_a_longer_queue(kubectl, quick, slow, lab):
    def queued(namespace, spec):
        name = kubectl.start(namespace, **spec)
        kubectl.until(name, lambda status: status.get("reason") == "Queued", namespace)
        return name

    def started(name, namespace="default"):
        return kubectl.until(name, lambda status: status["phase"] == "Running", namespace)

    closed = {"profile": "lab-closed"}
    limits = "concurrency.sandboxes=4", "concurrency.reservedPercent=0", "concurrency.namespaces.default=2"
    with upgraded(kubectl, *limits):
        started(first := kubectl.start(**slow))
        second = queued("default", quick)
        # There is room for this one, which came later.
        started(other := kubectl.start(LAB, **slow | closed), LAB)
        assert not kubectl.owned("jobs", second)

        # Now the cluster is full. The lab's run is the older, but the lab already has sandboxes.
        kubectl("delete", "proofrun", second)
        older, younger = queued(LAB, quick | closed), queued("default", slow)
        kubectl("delete", "proofrun", first)
        started(younger)
        assert kubectl.status(older, LAB)["reason"] == "Queued"
        kubectl("delete", "proofrun", younger)
        assert kubectl.finish(older, LAB)["verdict"] == "Witnessed"
        kubectl("delete", "proofrun", other, "-n", LAB)
