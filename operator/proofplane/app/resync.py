"""The slow loop behind the watches: finds what they missed, and Jobs whose run is gone."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from proofplane.adapters.kube.client import (
    CALLS,
    JOBS,
    REPLAYS,
    RUN_KINDS,
    RUNS,
    TOOLS,
    TRANSIENT,
    UNENDED,
    UNFINISHED,
    Kind,
    Kube,
)
from proofplane.api.base import Json
from proofplane.app.queue import Key, Queue
from proofplane.controllers.slots import Slots
from proofplane.workloads.sandbox import OWNER_LABEL

_RUNS = tuple(RUN_KINDS.values())
EXPERIMENTS = (RUNS, REPLAYS)
SELECTORS = dict.fromkeys(_RUNS, UNFINISHED) | {TOOLS: UNENDED}
_PERIOD_SECONDS = 30
_BLIND_ROUNDS = 4

log = logging.getLogger(__name__)


@dataclass
class Resync:
    kube: Kube
    sandbox_namespaces: list[str]
    queues: Mapping[Kind, Queue]
    other_owners: Callable[[], set[str]]
    slots: Slots
    chores: Sequence[Callable[[], Awaitable[None]]]
    watched: dict[Kind, Container[Key]] = field(default_factory=dict)
    _blind_rounds: dict[Kind, int] = field(default_factory=dict, init=False)

    @property
    def blind(self) -> bool:
        """A watch can go silent while its connection stays up. Only a restart mends that."""
        return any(rounds >= _BLIND_ROUNDS for rounds in self._blind_rounds.values())

    async def forever(self) -> NoReturn:
        while True:
            for work in (self._once, *self.chores):
                try:
                    await work()
                except Exception as error:
                    log.warning(
                        "the resync failed", extra={"detail": repr(error)}, exc_info=not isinstance(error, TRANSIENT)
                    )
            await asyncio.sleep(_PERIOD_SECONDS)

    async def inherit(self) -> None:
        """Before any run takes a turn, what an earlier operator left running is counted."""
        self.slots.inherit((_owner(job), job["namespace"]) for job in await self._jobs())

    async def _once(self) -> None:
        # Jobs are listed first, so that any Job seen here has a run that a later live list would see too.
        owners, jobs = self._holders(), await self._jobs()
        for kind, queue in self.queues.items():
            listed = await self.kube.cached(kind.at(), fieldSelector=SELECTORS.get(kind, "")) if kind != CALLS else ()
            found = {(each["metadata"].get("namespace", ""), each["metadata"]["name"]): each for each in listed}
            # A watch that has expired lists anew, and says nothing of what was deleted meanwhile.
            for key in [*found, *(queue.keys - found.keys())]:
                if kind not in EXPERIMENTS or key not in queue or _is_news(found.get(key)):
                    queue.add(key)
            owners |= {each["metadata"]["uid"] for each in listed}
            unseen = kind in _RUNS and found and not any(key in self.watched.get(kind, ()) for key in found)
            self._blind_rounds[kind] = self._blind_rounds.get(kind, 0) + 1 if unseen else 0
        swept = await self._sweep([job for job in jobs if _owner(job) not in owners])
        self.slots.forget_all_but(set(map(_owner, jobs)) - swept)

    async def _sweep(self, jobs: list[Json]) -> set[str]:
        """Returns the owners that are gone. A cache can lack a new run, so only a live list condemns a Job."""
        gone = set(map(_owner, jobs)) - self._holders()
        for kind in _RUNS if gone else ():
            gone -= {run["metadata"]["uid"] for run in await self.kube.list(kind.at(), fieldSelector=UNFINISHED)}
        for job in (job for job in jobs if _owner(job) in gone):
            await self.kube.delete(JOBS.at(job["namespace"], job["name"]))
        return gone

    def _holders(self) -> set[str]:
        return self.slots.owners | self.other_owners()

    async def _jobs(self) -> list[Json]:
        lists = [await self.kube.list(JOBS.at(each), labelSelector=OWNER_LABEL) for each in self.sandbox_namespaces]
        return [job["metadata"] for jobs in lists for job in jobs]


def _owner(job: Json) -> str:
    return str(job["labels"][OWNER_LABEL])


def _is_news(run: Json | None) -> bool:
    """To an experiment under way: it is gone, cancelled or made anew. Waking all that wait would cost a read apiece."""
    return run is None or run["spec"]["cancel"] or run["status"]["observedGeneration"] < 0
