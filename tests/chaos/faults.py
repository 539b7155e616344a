"""The faults. Each says what it hit, or returns nothing to be tried again, and puts back whatever it took away."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from signal import SIGCONT, SIGKILL, SIGSTOP

from chaos.load import Load
from chaos.node import Node
from chaos.stage import Stage
from chaos.tenant import insist
from support.kube import SANDBOXES, SYSTEM

from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.kube.client import LEASES, PODS, SERVICES, ApiError, Kind, Kube

QUOTAS = Kind("v1", "resourcequotas")
_QUOTA_REFUSALS = re.compile(
    r'^apiserver_admission_controller_\w+_count\{name="ResourceQuota".*rejected="true".* (\S+)$', re.M
)
# Of a hundred faults, how many are of each kind.
WEIGHTS = {
    "kill_leader": 7,
    "kill_all_replicas": 3,
    "delete_leader": 6,
    "pause_leader": 4,
    "restart_api_server": 4,
    "restart_kubelet": 5,
    "cut_streams": 18,
    "evict_pods": 18,
    "compact_etcd": 8,
    "exhaust_quota": 6,
    "take_git_away": 6,
    "remake_resources": 15,
}


@dataclass
class Faults:
    kube: Kube
    stage: Stage
    node: Node
    load: Load

    async def kill_leader(self, _):
        return await self._signal(await self._leader(), SIGKILL)

    async def kill_all_replicas(self, _):
        return [hit for pod in await self._replicas() if (hit := await self._signal(pod["metadata"]["name"], SIGKILL))]

    async def delete_leader(self, _):
        leader = await self._leader()
        if leader in (each["metadata"]["name"] for each in await self._replicas()):
            await insist(self.kube.delete, PODS.at(SYSTEM, leader))
            return leader
        return None

    async def pause_leader(self, random):
        """It returns once another has taken over, and has had a moment to move things on."""
        leader = await self._leader()
        if not (pid := await self._signal(leader, SIGSTOP)):
            return None
        try:
            while await self._leader() == leader and self.node.signal(pid, 0):
                await asyncio.sleep(0.5)
            await asyncio.sleep(random.uniform(0, 6))
        finally:
            self.node.signal(pid, SIGCONT)
        return pid

    async def restart_api_server(self, _):
        if pid := await self._restart("kube-apiserver"):
            await self._leader()
        return pid

    async def restart_kubelet(self, _):
        return await self._restart("kubelet")

    async def cut_streams(self, _):
        return await asyncio.to_thread(self.node.cut_streams)

    async def evict_pods(self, random):
        selector = {"labelSelector": f"proofplane.dev/profile={self.stage.name}"}
        pods = await insist(self.kube.list, PODS.at(SANDBOXES), **selector, fieldSelector="status.phase=Running")
        names = [each["metadata"]["name"] for each in pods if "deletionTimestamp" not in each["metadata"]]
        evicted = []
        for name in random.sample(names, min(len(names), 2)):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            with suppress(ApiError):
                await insist(self.kube.create, f"{PODS.at(SANDBOXES, name)}/eviction", eviction)
                evicted.append(name)
        return evicted

    async def compact_etcd(self, _):
        with suppress(ClusterError):  # Nothing has been written since the last time.
            return await asyncio.to_thread(self.node.compact)
        return None

    async def exhaust_quota(self, random):
        """That of the sandboxes' pods or Jobs, of the tenant's receipts, or of the capabilities' Secrets."""
        places = {"pods": SANDBOXES, "count/jobs.batch": SANDBOXES, "configmaps": self.stage.name}
        what, namespace = random.choice([*places.items(), ("secrets", self.stage.site("Execute"))])
        quota = {"metadata": {"name": self.stage.name, "namespace": namespace}, "spec": {"hard": {what: "0"}}}
        before = await self._quota_refusals()
        try:
            await insist(self.kube.create_or_get, QUOTAS, quota)
            await asyncio.sleep(random.uniform(3, 6))
        finally:
            await insist(self.kube.delete, QUOTAS.at(namespace, self.stage.name))
        return what if await self._quota_refusals() > before else None

    async def take_git_away(self, random):
        """It hits the ProofRuns that begin meanwhile, since each asks for its refs."""

        async def select(label):
            await insist(self.kube.patch, SERVICES.at("proofplane-dev", "git"), {"spec": {"selector": {"away": label}}})

        try:
            await select("true")
            earlier = len(self.load.lives)
            await asyncio.sleep(random.uniform(2, 5))
            return [each.name for each in self.load.lives[earlier:] if each.case.kind == "ProofRun"]
        finally:
            await select(None)

    async def remake_resources(self, random):
        return self.load.remake(random)

    async def replace_crashed(self):
        """The kubelet's back-off grows to five minutes, in which a replica would be out of the trial."""
        while True:
            await asyncio.sleep(2)
            for pod in await self._replicas():
                states = (each["state"] for each in pod["status"].get("containerStatuses", []))
                if any(each.get("waiting", {}).get("reason") == "CrashLoopBackOff" for each in states):
                    await insist(self.kube.delete, PODS.at(SYSTEM, pod["metadata"]["name"]))

    async def _quota_refusals(self):
        """As the API server has counted them since it started."""
        text = await asyncio.to_thread(self.stage.kubectl.output, "get", "--raw", "/metrics")
        return sum(map(float, _QUOTA_REFUSALS.findall(text)))

    async def _leader(self):
        return (await insist(self.kube.get, LEASES.at(SYSTEM, "proofplane")))["spec"]["holderIdentity"]

    async def _replicas(self):
        pods = await insist(self.kube.list, PODS.at(SYSTEM), labelSelector="app.kubernetes.io/name=proofplane")
        return [each for each in pods if "deletionTimestamp" not in each["metadata"]]

    async def _signal(self, pod, number):
        with suppress(AssertionError):  # It has no process at the moment.
            pid = await asyncio.to_thread(self.stage.kubectl.operator_process, pod) if pod else None
            return pid if pid and self.node.signal(pid, number) else None
        return None

    async def _restart(self, name):
        if not ((pid := self.node.component(name)) and self.node.signal(pid, SIGKILL)):
            return None
        while self.node.component(name) in (None, pid):
            await asyncio.sleep(0.5)
        return pid
