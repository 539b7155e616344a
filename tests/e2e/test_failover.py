"""Two replicas: one works, and the other takes over its Lease and its runs."""

import asyncio
import os
import signal
from contextlib import aclosing

import aiohttp
import pytest
from chaos.node import Node
from support.kube import BUSYBOX, SYSTEM, eventually
from support.lab import step

from proofplane.adapters.kube.client import PROFILES, Kube

# Passes only if no step was run twice, and ends only once it is let go.
HELD = "echo ran >>/tmp/count; until [ -e /tmp/go ]; do sleep 0.2; done;"
HELD += " [ $(wc -l </tmp/count) = 1 ] && sh adapter.sh {tests}"
RUNNING = "\nproofplane_runs_running "


@pytest.fixture
def pair(kubectl):
    kubectl.scale_operator(2)
    yield
    standby = next(each for each in replicas(kubectl) if each != kubectl.leader())
    kubectl("annotate", "pod", "-n", SYSTEM, standby, "controller.kubernetes.io/pod-deletion-cost=-1")
    kubectl.scale_operator(1)
    eventually(lambda: len(kubectl.get("pods", "-n", SYSTEM, "-l", "app.kubernetes.io/name=proofplane")["items"]) == 1)


def replicas(kubectl, selector="app.kubernetes.io/name=proofplane"):
    pods = kubectl.get("pods", "-n", SYSTEM, "-l", selector)["items"]
    return [each["metadata"]["name"] for each in pods if "deletionTimestamp" not in each["metadata"]]


def scraped(kubectl, pod):
    return kubectl("get", "--raw", f"/api/v1/namespaces/{SYSTEM}/pods/{pod}:8080/proxy/metrics")


def await_successor(kubectl, old, lab):
    eventually(
        lambda: kubectl.leader() not in (old, "") and replicas(kubectl, "proofplane.dev/leader") == [kubectl.leader()]
    )
    eventually(lambda: kubectl.succeeds("create", "--dry-run=server", body=lab.runbook(step("a"))))


def let_go(kubectl, name, pods):
    for pod in pods:
        kubectl("exec", "-n", "proofplane-sandboxes", pod, "--", "touch", "/tmp/go")
    status = kubectl.finish(name)
    assert (status["verdict"], len(status["attempts"]), len(kubectl.receipts(name))) == ("Witnessed", 1, 1)


def test_the_standby_carries_on_a_run_of_a_leader_that_is_deleted(kubectl, quick, lab, pair):
    name = kubectl.start(**quick | {"testCommand": HELD, "testTimeoutSeconds": 200})
    pods, old = kubectl.running_pods(name), kubectl.leader()
    (standby,) = set(replicas(kubectl)) - {old}
    assert not kubectl("logs", "-n", SYSTEM, standby)
    # It is up to a scrape, and adds to no sum. Nor does it hide from ProofplaneMetricsAbsent that nobody leads.
    assert (scraped(kubectl, standby), RUNNING in scraped(kubectl, old)) == ("", True)
    kubectl("delete", "pod", "-n", SYSTEM, old, "--wait=false")
    await_successor(kubectl, old, lab)
    eventually(lambda: RUNNING in scraped(kubectl, kubectl.leader()))
    let_go(kubectl, name, pods)


@pytest.mark.full
def test_a_paused_leader_is_replaced_and_does_nothing_when_it_returns(kubectl, quick, lab, pair, profile):
    pooled = profile(pool={"size": 1, "images": [BUSYBOX]}, network={"allowUnisolated": True})
    eventually(lambda: f'proofplane_pool_ready{{profile="{pooled}"}} 1.0' in kubectl.metrics())  # It cannot clean up.
    name = kubectl.start(**quick | {"testCommand": HELD, "testTimeoutSeconds": 200})
    pods, old = kubectl.running_pods(name), kubectl.leader()
    process = kubectl.operator_process(old)
    os.kill(process, signal.SIGSTOP)
    try:
        await_successor(kubectl, old, lab)
        let_go(kubectl, name, pods)
        done = kubectl.get("proofrun", name)
    finally:
        os.kill(process, signal.SIGCONT)
    eventually(lambda: "is now held by" in kubectl.output("logs", "-n", SYSTEM, old, "--previous"))
    assert (kubectl.get("proofrun", name), kubectl.owned("jobs", name)) == (done, [])


@pytest.mark.full
@pytest.mark.own_node
def test_an_api_server_that_restarts_is_away_and_never_seems_to_refuse(kubectl, cluster, quick):
    async def ask_throughout():
        async with aclosing(await Kube.for_user(file=str(cluster.kubeconfig))) as admin, asyncio.timeout(90):
            operator, failures, answers = admin.acting_as(f"system:serviceaccount:{SYSTEM}:proofplane"), 0, 0
            while answers < 50:
                try:
                    await operator.get(PROFILES.at(name="default"))
                    answers += bool(failures)
                except (aiohttp.ClientError, TimeoutError):
                    failures += 1
                await asyncio.sleep(0.01)

    node = Node(cluster.home)
    assert node.signal(node.component("kube-apiserver"), signal.SIGKILL)
    asyncio.run(ask_throughout())
    assert kubectl.prove(**quick)["verdict"] == "Witnessed"
