"""Works through the plan, so many at a time, and lets a fault delete what is under way and make it again."""

import asyncio

from chaos import cases
from chaos.people import LIVES

from proofplane.adapters.kube.client import ApiError
from proofplane.adapters.tasks import first_of, together


class Load:
    def __init__(self, stage, tenant, plan, random):
        self._stage, self._tenant, self._random = stage, tenant, random
        self._waiting = iter(plan.items())
        self._under_way = {}
        self.lives = []
        self.refusals = []  # Of requests that the tenant had every right to make.
        self.begun, self._ended, self._planned = 0, 0, len(plan)

    async def run(self, width):
        async def work():
            for name, case in self._waiting:
                self.begun += 1
                try:
                    await self._see_through(name, case)
                except ApiError as error:
                    self.refusals.append(f"{name}: {error}")
                self._ended += 1

        await together(*(work() for _ in range(width)))

    @property
    def is_over(self):
        return self._ended == self._planned

    def stop(self):
        """Begins nothing more."""
        list(self._waiting)

    def remake(self, random):
        """One of each kind that is under way. Returns their names."""
        names = list(self._under_way)
        random.shuffle(names)
        chosen = list({self._under_way[name][0].kind: name for name in names}.values())
        for name in chosen:
            self._under_way.pop(name)[1].set()
        return chosen

    async def _see_through(self, name, case):
        while True:
            life, doomed = LIVES[case.kind](self._stage, self._tenant, name, case), asyncio.Event()
            await life.begin()
            self.lives.append(life)
            self._under_way[name] = (case, doomed)
            await first_of(life.attend(), doomed.wait())
            self._under_way.pop(name, None)
            if not doomed.is_set():
                return
            await self._tenant.delete(case.kind, name)
            case = cases.successor(case, self._random)
