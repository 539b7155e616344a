"""The slow loop behind the watches: finds what they missed, and Jobs whose run is gone."""

import asyncio
import logging
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import NoReturn

from proofplane.adapters.kube.client import JOBS, PROFILES, RUNS, TRANSIENT, Kube
from proofplane.api.base import FINISHED
from proofplane.app.queue import Key, Queue
from proofplane.workloads.sandbox import OWNER_LABEL

UNFINISHED = ",".join(f"status.phase!={phase}" for phase in FINISHED)
_PERIOD_SECONDS = 30
_BLIND_ROUNDS = 4

log = logging.getLogger(__name__)


@dataclass
class Resync:
    kube: Kube
    sandbox_namespaces: list[str]
    runs: Queue
    profiles: Queue
    probing: Container[str]
    is_watched: Callable[[Key], bool] = lambda _: False
    _blind_rounds: int = field(default=0, init=False)

    @property
    def blind(self) -> bool:
        """A watch can go silent while its connection stays up. Only a restart mends that."""
        return self._blind_rounds >= _BLIND_ROUNDS

    async def forever(self) -> NoReturn:
        while True:
            try:
                await self._once()
            except TRANSIENT as error:
                log.warning("the resync failed", extra={"detail": repr(error)})
            await asyncio.sleep(_PERIOD_SECONDS)

    async def _once(self) -> None:
        # Jobs are listed first, so that any Job seen here has a run that the second list would see too.
        jobs = [
            job["metadata"]
            for namespace in self.sandbox_namespaces
            for job in await self.kube.list(JOBS.at(namespace), labelSelector=OWNER_LABEL)
        ]
        runs = [run["metadata"] for run in await self.kube.list(RUNS.at(), fieldSelector=UNFINISHED)]
        keys = [(run["namespace"], run["name"]) for run in runs]
        missed = [key for key in keys if not self.is_watched(key)]
        self._blind_rounds = self._blind_rounds + 1 if keys and missed == keys else 0
        for key in keys:
            self.runs.add(key)
        for profile in await self.kube.list(PROFILES.at()):
            self.profiles.add(("", profile["metadata"]["name"]))
        owners = {run["uid"] for run in runs}
        for job in jobs:
            if job["labels"][OWNER_LABEL] not in owners and job["labels"][OWNER_LABEL] not in self.probing:
                await self.kube.delete(JOBS.at(job["namespace"], job["name"]))
