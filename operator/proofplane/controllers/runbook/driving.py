"""Driving one RunbookRun: gather what has happened, decide, store the decisions, and only then act on them."""

import asyncio
from collections.abc import Coroutine
from datetime import timedelta
from typing import Any

from proofplane.adapters import clock, notifications
from proofplane.adapters.kube import identity, receipt_store
from proofplane.adapters.kube.client import ApiError
from proofplane.adapters.kube.status import GoneError, announce
from proofplane.adapters.tasks import cancel
from proofplane.api.base import Phase
from proofplane.api.errors import NoEvidenceError, VerificationError
from proofplane.api.record import Decision, StepState
from proofplane.api.runbookrun import RunResult
from proofplane.api.submissions import Approval, StepClaim
from proofplane.controllers.context import Context
from proofplane.controllers.inbox import Inbox
from proofplane.controllers.pods import Pods
from proofplane.controllers.runbook import beginning, rechecks
from proofplane.controllers.runbook.record_store import RecordStore
from proofplane.controllers.runbook.turns import Place, Turns
from proofplane.controllers.runbook.work import Decide, Work
from proofplane.rules.runbook import announcement, approvals, claims, flow, lookahead, plan, reliance, summary
from proofplane.rules.runbook.progress import Progress, Request
from proofplane.rules.runbook.reliance import Recheck
from proofplane.rules.runbook.state import Run

Due = Progress | Request | Recheck

# What was applied together with a run can arrive after it.
_PATIENCE, _LATE = timedelta(seconds=30), ("RunbookNotFound", "ProfileNotFound")
_DELETED = ("Deleted", "the run was deleted before it ended")


class Driver:
    def __init__(
        self,
        context: Context,
        inbox: Inbox[StepClaim | Approval],
        turns: Turns,
        store: RecordStore,
        run: Run,
        changed: asyncio.Event,
    ) -> None:
        self.context, self.inbox, self.turns = context, inbox, turns
        self.store, self.run, self.changed = store, run, changed
        self.metadata = store.resource.metadata
        self.key = (self.metadata.namespace, self.metadata.name)
        self.pods = Pods(self.context, self.metadata)
        # By step and the entry that called for it. For an announcement, by step and the entry of the request.
        self.work: dict[tuple[str, int], asyncio.Task[Decide]] = {}
        self.obstacle: RunResult | None = None

    async def finish(self, *, again: bool) -> None:
        place = self.turns.place(self.store.resource, self.changed, admitted=self.run.admitted)
        try:
            if again or self.run.pinned:
                await self._take_over()
            await self._drive(place)
            await self._close()
            await self.pods.delete()
        except GoneError:
            await self.close_deleted()

    async def answer_late(self) -> None:
        await self._read_letters()
        await self._report()

    async def aclose(self) -> None:
        await self._cancel_work()
        await self.pods.aclose()

    async def _take_over(self) -> None:
        run = self.run
        acting = (each for each in run.open if each.state == StepState.ACTING)
        await self.pods.take_over({plan.action_need(each.name, each.task): run.jobs[each.job or ""] for each in acting})
        await self.inbox.collect(self.key)

    async def _drive(self, place: Place) -> None:
        run = self.run
        while not run.ended:
            await self._decide(place)
            if run.ended:
                return
            self._dispatch(stored=False)
            await self.store.commit(run, self.obstacle or summary.result(run, self.metadata.name))
            if not self.store.called_off:
                self._dispatch(stored=True)
                await self._report()
                await self._wait()

    async def _decide(self, place: Place) -> None:
        run, resource = self.run, self.store.resource
        run.now = clock.moment()
        self._take_results()
        if resource.spec.cancel:
            flow.end(run, Phase.CANCELLED, "Cancelled", "the run was cancelled")
        elif self.store.called_off:
            flow.end(run, Phase.FAILED, *_DELETED)
        elif not run.pinned:
            await self._pin()
        if run.pinned and not run.ended:
            if place.replaced_by:
                flow.stop(run, "Replaced", f"replaced by runbookrun/{place.replaced_by}")
            elif not run.admitted and not run.stopping:
                await self.turns.take(resource, run)
            flow.advance(run)
        if run.pinned or run.ended:
            await self._read_letters()

    def _take_results(self) -> None:
        for (name, index), task in list(self.work.items()):
            if task.done() and (name, index) in self._due():
                self.work.pop((name, index)).result()(self.run)
                flow.advance(self.run)

    async def _pin(self) -> None:
        self.obstacle = None
        try:
            await beginning.pin(self.context, self.store.resource, self.run)
        except NoEvidenceError as error:
            if error.reason in _LATE and self.run.now - (self.metadata.creation_timestamp or self.run.now) < _PATIENCE:
                self.obstacle = RunResult(reason=error.reason, message=str(error))
            else:
                flow.end(self.run, Phase.FAILED, error.reason, str(error)[:2000])

    async def _read_letters(self) -> None:
        run = self.run
        known = run.answers.keys() | {each.claim for each in run.open}
        if letters := [
            each.submission for each in self.inbox.waiting(self.key) if not (each.answer or each.uid in known)
        ]:
            doubts = await identity.doubts(self.context.kube)
            for each in letters:
                run.now = clock.moment()
                flow.advance(run)
                if isinstance(each, StepClaim):
                    claims.decide(run, self.metadata.uid, each, doubts(each.metadata))
                else:
                    approvals.decide(run, self.metadata.uid, each, doubts(each.metadata))
            flow.advance(run)

    def _due(self) -> dict[tuple[str, int], Due]:
        moving = (StepState.STARTING, StepState.ACTING, StepState.VERIFYING)
        due: dict[tuple[str, int], Due] = {
            (each.name, each.entered): each for each in self.run.open if each.state in moving
        }
        if recheck := reliance.due(self.run):
            due["/final" if recheck.final else "/watch", recheck.turn] = recheck
        unannounced = (each for each in self.run.requests.values() if not each.announced)
        return due | {
            (each.progress.name, each.entry.index): each for each in unannounced if self.context.settings.webhook_secret
        }

    def _dispatch(self, *, stored: bool) -> None:
        """What only reads may start before its decision is stored. An action or an announcement may not."""
        run, due = self.run, self._due()
        for key in self.work.keys() - due.keys():
            self.work.pop(key).cancel()
        wanted = lookahead.wanted(run)
        if wanted:
            self.pods.seconds = run.spec.timeout_seconds + sum(
                each.task.timeout_seconds for each in run.progress.values()
            )
            self.pods.start(wanted, soon=lookahead.next_used(run))
        for key, each in due.items():
            only_reads = each.state != StepState.ACTING if isinstance(each, Progress) else isinstance(each, Recheck)
            if key not in self.work and (stored or only_reads):
                self.work[key] = asyncio.create_task(self._work_for(each))
        if stored:
            self.pods.keep_only(wanted)

    def _work_for(self, due: Due) -> Coroutine[Any, Any, Decide]:
        if isinstance(due, Recheck):
            return rechecks.watch(self.context.examiner, self.metadata.namespace, due)
        if isinstance(due, Request):
            return self._notify(due)
        scope, relied = self.run.scope(due), reliance.relied(self.run, due)
        work = Work(self.context, self.pods, self.metadata.namespace, due.name, due.task, scope, relied)
        by_state = {StepState.STARTING: work.prepare, StepState.ACTING: work.act, StepState.VERIFYING: work.verify}
        return by_state[due.state]()

    async def _notify(self, request: Request) -> Decide:
        def announced(run: Run) -> None:
            run.add(Decision.ANNOUNCED, request.progress, request=request.digest)

        context, text = self.context, announcement.announcement(self.store.resource, request)
        await notifications.deliver(context.kube, context.settings, text, context.meter.notified)
        return announced

    async def _report(self) -> None:
        """Only what is stored is answered, counted or told."""
        run, kube, resource = self.run, self.context.kube, self.store.resource
        fresh, run.fresh = run.fresh, []
        self.context.meter.decided(f"{self.metadata.namespace}/{resource.spec.runbook}", run, fresh)
        guidance = {"next": summary.next_step(run, self.metadata.name)}
        await self.inbox.answer(
            self.key, lambda uid: (found := run.answers.get(uid)) and found.model_copy(update=guidance)
        )
        for entry in fresh:
            if event := announcement.event(run, entry):
                await announce(kube, resource, event.reason, event.message, warning=event.warning)

    async def _wait(self) -> None:
        moment = self.run.after(1) if self.obstacle else flow.next_moment(self.run)
        seconds = (moment - clock.moment()).total_seconds() if moment else None
        woken = asyncio.create_task(self.changed.wait())
        try:
            await asyncio.wait([woken, *self.work.values()], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            woken.cancel()
        if self.changed.is_set():
            self.changed.clear()
            await self.store.refresh()

    async def _close(self) -> None:
        await self._stop_actions()
        pause = 1
        while not await self.store.close(self.run):
            await self._report()
            await self.pods.delete()
            await asyncio.sleep(pause := min(pause * 2, 60))
            await self.store.refresh()
        self.turns.leave(*self.key)
        await self._report()

    async def close_deleted(self) -> None:
        """What a deleted run has done still gets its receipt, unless its namespace is going too."""
        run = self.run
        if run.pinned:
            run.now = clock.moment()
            flow.end(run, Phase.FAILED, *_DELETED)
            await self._stop_actions()
            try:
                await self.store.sign(run)
            except (ApiError, VerificationError) as error:
                if receipt_store.may_yet_store(error):
                    raise
            await self._report()
        await self.pods.delete()
        self.changed.set()

    async def _stop_actions(self) -> None:
        """The next run's turn comes with the receipt, and must not overlap an action of this one."""
        await self._cancel_work()
        if any(each.job and each.acted is None for each in self.run.progress.values()):
            await self.pods.delete(wait=True)

    async def _cancel_work(self) -> None:
        tasks, self.work = list(self.work.values()), {}
        await cancel(*tasks)
