"""One ProofRun with a no-op adapter, from creation to stored receipt, against two plain parallel Jobs."""

import asyncio
import os
import random
import secrets
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

from support.kube import BUSYBOX, SANDBOXES, Kubectl, resource
from support.repos import make_repo

from proofplane.adapters.devcluster.cluster import up
from proofplane.adapters.kube.client import JOBS, PODS, RUNS, Kube

SAMPLES = 15
NO_OP = """echo 'COUNTERPROOF_RESULT={"verdict":"pass","metrics":{}}' # {tests}"""


def measure():
    cluster = up(lambda _: None)
    os.environ.update(cluster.environment)
    with tempfile.TemporaryDirectory() as folder:
        url = cluster.serve(make_repo(Path(folder), {"state": "a"}, {"state": "b", "test_a.sh": ""}), "bench")
    spec = {"repository": url, "head": "fix", "image": BUSYBOX, "testCommand": NO_OP}
    Kubectl(cluster).prove(**spec)
    return asyncio.run(_in_turns(spec))


async def _in_turns(spec):
    samples = [], []
    async with aclosing(await Kube.for_user("proofplane-dev")) as kube:
        for _ in range(SAMPLES):
            for times, work in zip(samples, (_proof_run, _plain_jobs), strict=True):
                await _until(kube, PODS.at(SANDBOXES), "", lambda pods: not pods)
                # The kubelet and the Job controller tick once a second: start anywhere between ticks.
                await asyncio.sleep(1 + random.random())
                times.append(await work(kube, spec))
    return samples


async def _until(kube, path, selector, condition):
    async with aclosing(kube.follow(path, labelSelector=selector)) as snapshots, asyncio.timeout(120):
        while not condition(found := list((await anext(snapshots)).values())):
            pass
        return found


async def _proof_run(kube, spec):
    body, label = resource("ProofRun", spec), secrets.token_hex(4)
    body["metadata"]["labels"] = {"bench": label}
    began = time.monotonic()
    await kube.create(RUNS.at("default"), body)
    (run,) = await _until(kube, RUNS.at("default"), f"bench={label}", lambda runs: "receipt" in runs[0]["status"])
    seconds = time.monotonic() - began
    assert (run["status"]["verdict"], run["status"]["counts"]["changed"]) == ("NotWitnessed", 1), run["status"]
    return seconds


async def _plain_jobs(kube, spec):
    label = secrets.token_hex(4)
    restricted = {
        "runAsNonRoot": True,
        "runAsUser": 65532,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "main", "image": spec["image"], "command": ["sh", "-c", NO_OP], "securityContext": restricted}
    pod = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [container]}
    job = {"metadata": {"generateName": "plain-", "labels": {"bench": label}}, "spec": {"template": {"spec": pod}}}

    def complete(jobs):
        return sum(each["type"] == "Complete" for job in jobs for each in job["status"].get("conditions", [])) == 2

    began = time.monotonic()
    await asyncio.gather(kube.create(JOBS.at(SANDBOXES), job), kube.create(JOBS.at(SANDBOXES), job))
    await _until(kube, JOBS.at(SANDBOXES), f"bench={label}", complete)
    seconds = time.monotonic() - began
    await kube.delete(JOBS.at(SANDBOXES), labelSelector=f"bench={label}")
    return seconds
