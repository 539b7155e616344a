"""One trial: the load, the faults that are dealt over it, a calm in which all must end, and the facts."""

import asyncio
import time
from collections import defaultdict
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from random import Random

from chaos import cases, facts
from chaos.faults import Faults
from chaos.load import Load
from chaos.node import Node
from chaos.stage import staged
from chaos.tenant import Tenant

from proofplane.adapters.kube.client import Kube
from proofplane.adapters.tasks import first_of, together

_AIM_SECONDS = 40  # How long a fault looks for something to hit.
_STORMY_SHARE = 0.9  # Of the load. The last faults too must find work under way.
_CALM_SECONDS = 150  # After the last fault, for every run to end.
_SWEEP_SECONDS = 70  # Two of the operator's sweeps.


@dataclass(frozen=True)
class Trial:
    seed: int
    runs: int
    faults: int
    weights: dict
    seconds: int  # After this no run and no fault begins.
    width: int = 30  # Resources under way at once.
    replicas: int = 2

    @contextmanager
    def conducted(self, kubectl, say=print):
        """Gives the facts, with the faults that hit, while the stage still stands."""
        facts.audit_folder(kubectl.cluster)
        plan = cases.plan(self.runs, self.random("plan"))
        guarded = [name for name, case in plan.items() if case.mode == "Admit"]
        with staged(kubectl, guarded, self.replicas) as stage:
            yield asyncio.run(self._conduct(stage, plan, say))

    def bursts(self):
        """Faults come up to three at a time, each burst once so many runs have begun."""
        random, done = self.random("faults"), 0
        names = cases.dealt(self.weights, self.faults, random)
        while burst := names[done : done + random.randint(1, 3)]:
            yield (
                int(self.runs * _STORMY_SHARE * done / self.faults),
                [(done + n, name) for n, name in enumerate(burst)],
            )
            done += len(burst)

    def random(self, purpose):
        return Random(f"{self.seed} {purpose}")

    async def _conduct(self, stage, plan, say):
        async with aclosing(await Kube.for_user(file=str(stage.kubectl.cluster.kubeconfig))) as kube:
            tenant = Tenant(kube, stage.name)
            load = Load(stage, tenant, plan, self.random("load"))
            storm = _Storm(self, Faults(kube, stage, Node(stage.kubectl.cluster.home), load), say)
            await first_of(self._endure(load, storm), tenant.watch(), storm.faults.replace_crashed())
            course = {"faults": storm.hits, "seconds": round(storm.elapsed), "refusals": load.refusals}
            stage.close_profile()
            deadline = time.monotonic() + _SWEEP_SECONDS
            while any((await facts.leftovers(kube, stage)).values()) and time.monotonic() < deadline:
                await asyncio.sleep(1)
            return await facts.gather(kube, stage, load.lives) | course

    async def _endure(self, load, storm):
        async def weather():
            await storm.rage()
            await storm.wait_while(lambda: load.begun < self.runs)
            load.stop()
            await asyncio.sleep(_CALM_SECONDS)

        async def work():
            await load.run(self.width)
            await storm.over.wait()

        await first_of(work(), weather())


class _Storm:
    def __init__(self, trial, faults, say):
        self._trial, self.faults, self._say = trial, faults, say
        self._began, self._turns = time.monotonic(), defaultdict(asyncio.Lock)
        self.hits, self.over = [], asyncio.Event()

    @property
    def elapsed(self):
        return time.monotonic() - self._began

    async def wait_while(self, condition):
        """False if the trial's time is up."""
        while condition() and self.elapsed < self._trial.seconds:
            await asyncio.sleep(0.1)
        return self.elapsed < self._trial.seconds

    async def rage(self):
        async def burst(mark, faults):
            if await self.wait_while(lambda: self.faults.load.begun < mark):
                await together(*(self._strike(*each) for each in faults))

        await together(*(burst(*each) for each in self._trial.bursts()))
        self.over.set()

    async def _strike(self, number, name):
        """Faults of one kind take turns. All others overlap. With the load over there is nothing to hit."""
        random = self._trial.random(number)
        await asyncio.sleep(random.uniform(0.5, 4))
        async with self._turns[name]:
            deadline = self.elapsed + _AIM_SECONDS
            while (began := self.elapsed) < deadline and not self.faults.load.is_over:
                if hit := await getattr(self.faults, name)(random):
                    self.hits.append({"fault": name, "from": round(began, 1), "to": round(self.elapsed, 1)})
                    self._say(f"{began:6.1f} s, {self.faults.load.begun} runs begun: {name} ({hit})")
                    return
                await asyncio.sleep(0.3)
