"""Keeps a window of a farm's runs unfinished until every item has had its turn."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from proofplane.adapters.farm.plan import FarmPlan
from proofplane.adapters.farm.results import Results
from proofplane.adapters.kube.client import TRANSIENT, ApiError
from proofplane.api import limits
from proofplane.api.errors import InputError
from proofplane.api.farm import Row
from proofplane.rules import pods
from proofplane.rules.farm import standing, tally
from proofplane.rules.farm.tally import Tally

_POLL_SECONDS = 0.5
_OUTAGE_SECONDS = 300
_NEWS_SECONDS = 2
_QUIET_SECONDS = 30


class Feeder:
    """Each step can be repeated, so after an outage it simply goes on."""

    def __init__(self, results: Results, plan: FarmPlan, window: int, progress: Callable[[str], None]) -> None:
        self._results, self._plan, self._window, self._progress = results, plan, window, progress
        self._tally = Tally()
        self._waiting: deque[int] = deque()
        self._active: dict[str, int] = {}
        self._ends: list[float] = []
        self._faults: list[Row] = []
        self._began = self._told = time.monotonic()
        self._counts = (0, 0)
        self._obstacle = ""
        self.refused: dict[str, str] = {}  # Why, by item. Nothing is stored of them, so each submit asks again.

    async def feed(self, *, retry: bool, follow: bool) -> Tally:
        """An item gets at most one new run, so that --retry cannot loop."""
        index = 0
        async for row in self._results.rows(self._plan):
            if row.state == "Unfinished":
                self._active[str(row.run)] = index
            elif row.state == "Waiting" or (retry and standing.may_retry(row)):
                self._waiting.append(index)
            else:
                self._tally.add(row)
            index += 1
        self._began = time.monotonic()
        self._tell()
        if self._waiting or self._active:
            await (self._follow() if follow else self._top_up())
            self._tell()
        self._tally.states.update(Waiting=len(self._waiting), Unfinished=len(self._active), Refused=len(self.refused))
        return self._tally

    async def _follow(self) -> None:
        answered = time.monotonic()
        while self._waiting or self._active:
            try:
                asked = time.monotonic()
                ended = self._active.keys() - await self._results.unfinished()
                # The longer the list, the less often it is asked for.
                pause = min(max(_POLL_SECONDS, 10 * (time.monotonic() - asked)), 10)
                await self._collect(ended)
                await self._top_up()
                await self._keep_informed()
                answered = time.monotonic()
            except TRANSIENT as error:
                refused = isinstance(error, ApiError) and error.status < 500 and error.status not in (410, 429)
                if refused or time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise
                self._progress(f"The cluster does not answer ({str(error) or 'timed out'}); trying again")
                pause = 5
            await asyncio.sleep(pause if self._waiting or self._active else 0)

    async def _top_up(self) -> None:
        self._obstacle = ""
        while self._waiting and len(self._active) < self._window:
            self._check_faults()
            try:
                name = await self._results.start(item := self._plan[self._waiting[0]])
            except ApiError as error:
                if error.status == 403 and pods.is_quota(str(error)):
                    self._obstacle = str(error)
                    return
                if not _is_about_the_run(error):
                    raise
                self.refused[item.id] = str(error)
                self._waiting.popleft()
            else:
                self._active[name] = self._waiting.popleft()
            if time.monotonic() - self._told > _NEWS_SECONDS:
                self._tell()

    def _check_faults(self) -> None:
        if len(self._faults) >= limits.FARM_FAULTS_IN_A_ROW:
            last = self._faults[-1]
            raise InputError(
                f"stopped after {len(self._faults)} runs in a row without evidence, last {last.reason or last.state}:"
                f" {last.message}; mend that and submit with --retry, or submit again to go on with the rest"
            )

    async def _collect(self, ended: set[str]) -> None:
        names = sorted(ended, key=self._active.__getitem__)
        rest = iter(names)
        async for row in self._results.rows(self._plan[self._active[name]] for name in names):
            name = next(rest)
            if row.state != "Unfinished":
                del self._active[name]
                self._tally.add(row)
                self._ends.append(time.monotonic())
                self._faults = [*self._faults, row] if standing.may_retry(row) else []

    async def _keep_informed(self) -> None:
        """Of news every few seconds, and after a long silence of what the oldest run waits for."""
        silence = time.monotonic() - self._told
        if not (self._waiting or self._active):
            return
        if silence > _NEWS_SECONDS and self._counts != (len(self._waiting), len(self._active)):
            self._tell()
        elif silence > _QUIET_SECONDS:
            note = ""
            async for row in self._results.rows(self._plan[index] for index in list(self._active.values())[:1]):
                note = f"{row.run}: {row.message or 'the operator has not taken it up'}"
            self._tell(note)

    def _tell(self, note: str = "") -> None:
        self._told, self._counts = time.monotonic(), (len(self._waiting), len(self._active))
        remaining = sum(self._counts)
        done = len(self._plan) - remaining - len(self.refused)
        parts = [f"{done} of {len(self._plan)} done", f"{len(self._active)} in the cluster"]
        parts += [f"{len(self.refused)} refused"] if self.refused else []
        if left := tally.seconds_left(self._ends, self._began, self._told, remaining):
            parts.append(f"about {tally.duration(left)} left")
        self._progress("; ".join(filter(None, [", ".join(parts), self._obstacle or note])))


def _is_about_the_run(error: ApiError) -> bool:
    """A policy or a webhook may answer 403 too. Any other 403 is about the submitter, and holds for every item."""
    by_admission = "denied request" in str(error) or "denied the request" in str(error)
    return error.status in (400, 413, 422) or (error.status == 403 and by_admission)
