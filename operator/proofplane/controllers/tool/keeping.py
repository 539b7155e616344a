"""Takes one ledger from wherever it is to Closed, and has the tool's status repeat it."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from proofplane.adapters import clock, notifications
from proofplane.adapters.kube.client import TOOLS, TRANSIENT
from proofplane.adapters.tasks import cancel, first_of
from proofplane.api.base import Json
from proofplane.api.errors import NoEvidenceError, VerificationError
from proofplane.api.submissions import Approval, Proposal
from proofplane.api.tool_result import Fate, ToolPhase, ToolResult, ToolVerdict
from proofplane.controllers.tool import beginning, closing, delivery, executing
from proofplane.controllers.tool.deciding import Deliberation, Letters
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.ledgers import key_of
from proofplane.controllers.tool.showing import show
from proofplane.receipts.tool import ObjectKind
from proofplane.rules.reading import Fault
from proofplane.rules.tool import capability, decision, objects, summary
from proofplane.rules.tool.ledger import IN_USE, Ledger, Step

_RETRY_SECONDS = 5

log = logging.getLogger(__name__)


class Keeping:
    def __init__(self, desk: Desk, inbox: Letters, ledger: Ledger, changed: asyncio.Event) -> None:
        self.desk, self.inbox, self.ledger, self.changed = desk, inbox, ledger, changed
        self.context, self.key = desk.context, key_of(ledger)
        self.deliberation = Deliberation(desk, inbox)
        self.execution: asyncio.Task[None] | None = None
        self.announcing: tuple[str, asyncio.Task[None]] | None = None
        self.tool: Json | None = None  # The live one of this name, which may be a later one.
        self.obstacle: Fault | None = None
        self.pause = 0.0
        self.waited_for: object = None

    async def drive(self, *, resumed: bool) -> None:
        if resumed:
            await self.context.profiles.delete_jobs(self.ledger.tool.uid)
            await self.inbox.collect(self.key)
        while self.ledger.step != Step.CLOSED:
            try:
                await self._round()
            except TRANSIENT as error:
                # Leaving would cut short a canary, which uses the tool up, or an evaluation, which spends an attempt.
                if not (under_way := [each for each in self._work if not each.done()]):
                    raise
                log.warning("will retry", extra={"resource": self.ledger.tool.wire(), "detail": repr(error)})
                await asyncio.wait(under_way, timeout=_RETRY_SECONDS)

    async def _round(self) -> None:
        self.changed.clear()
        moved = self.context.examiner.lifecycles.next_move(self.key[0])
        self.tool = await self.context.kube.find(TOOLS.at(*self.key))
        step = (await self._refresh()).step
        try:
            self.obstacle = await self._take_turn()
        except NoEvidenceError as error:
            self.obstacle = Fault(error.reason, str(error))
        except (*TRANSIENT, VerificationError):
            raise
        except Exception as error:
            # A fault of ours would come back on every retry, and nobody would see why the tool stands still.
            log.exception("a tool failed inside the operator", extra={"resource": self.ledger.tool.wire()})
            self.obstacle = Fault("InternalError", f"the operator failed with {type(error).__name__}: see its log")
        if (await self._refresh()).step == step != Step.CLOSED:
            await self._report()
            await self._wait(moved)

    async def aclose(self) -> None:
        await cancel(*self._work, self.announcing[1] if self.announcing else None)

    @property
    def _work(self) -> list[asyncio.Task[Any]]:
        return [each for each in (self.deliberation.evaluations, self.execution) if each]

    @property
    def _mine(self) -> Json | None:
        return self.tool if self.tool and self.tool["metadata"]["uid"] == self.ledger.tool.uid else None

    async def _refresh(self) -> Ledger:
        self.ledger = await self.desk.ledgers.change(self.ledger, lambda _: None)
        return self.ledger

    async def _take_turn(self) -> Fault | None:
        desk, ledger = self.desk, self.ledger
        if ledger.step == Step.OPEN:
            if not (ending := capability.lapse(ledger, self.tool, self.context.settings.epoch, clock.moment())):
                return await self.deliberation.turn(ledger)
            await desk.ledgers.change(ledger, lambda live: live.close(ending))
        elif ledger.step == Step.ARMED:
            await self._keep_armed()
        elif ledger.step == Step.CLOSING:
            await cancel(self.deliberation.evaluations)
            self.deliberation.evaluations = None
            await closing.settle_unused(desk, ledger)
        elif ledger.step in IN_USE:
            return await self._keep_executing()
        else:
            await self._wind_up()
        return None

    async def _keep_executing(self) -> Fault | None:
        """What holds up an undoing stays on show through the next try, so that the pauses between tries grow."""
        if self.execution is None:
            self.execution = asyncio.create_task(executing.carry_out(self.desk, self.ledger))
            await delivery.remove(self.desk, self.ledger)
        if self.execution.done():
            finished, self.execution = self.execution, None
            finished.result()
        return self.obstacle if self.ledger.step == Step.UNDOING else None

    async def _keep_armed(self) -> None:
        desk = self.desk
        token, self.deliberation.token = self.deliberation.token, None
        if token and capability.token_digest(token) == self.ledger.token_sha256:
            desk.admitted_at.setdefault(self.key, -math.inf)  # No earlier operator knew this capability.
            desk.meter.minted(self.ledger.spec.mode)
            await self._deliver(token)
        ledger = await closing.notice_use(desk, self.ledger)
        ledger = await self.deliberation.read_letters(ledger, Approval)
        if ledger.step == Step.ARMED and (ending := await desk.obstacle(ledger)):
            await desk.ledgers.change(ledger, lambda live: live.close(ending))
        elif ledger.step == Step.ARMED and not ledger.delivered:
            # The token was lost with an earlier try. Whoever saw it then cannot use it.
            token = delivery.new_token()
            await desk.ledgers.change(
                ledger, lambda live: setattr(live, "token_sha256", capability.token_digest(token))
            )
            await delivery.remove(desk, ledger)
            await self._deliver(token)

    async def _deliver(self, token: str) -> None:
        await delivery.deliver(self.desk, self.ledger, token)
        self.ledger = await self.desk.ledgers.change(self.ledger, lambda live: setattr(live, "delivered", True))
        self.obstacle = None
        await self._report()

    async def _wind_up(self) -> None:
        """A TTL is kept while the namespace refuses the receipt, and the receipt is stored while it refuses that."""
        if self.execution:
            finished, self.execution = self.execution, None
            await finished
        try:
            self.ledger = await closing.undo_due(self.desk, self.ledger)
        except NoEvidenceError:
            await self._sign()
            raise
        await self._sign()
        if not self.ledger.lingers:
            self.obstacle = None
            await self._report()
            await closing.close(self.desk, self.ledger)

    async def _sign(self) -> None:
        if (await self._refresh()).receipt is None:
            self.ledger = await closing.sign(self.desk, self.ledger, deleted=self._mine is None)
            self.desk.meter.ended(self.ledger.spec.mode, summary.result(self.ledger))

    async def _report(self) -> None:
        """Only what is stored is shown, answered or told."""
        ledger, tool = self.ledger, self._mine
        result = summary.result(ledger, self.obstacle)
        if tool:
            self.tool = await show(self.desk, tool, result, ledger.receipt)
        elif ledger.lingers or (ledger.claim and not ledger.receipt):
            await self._turn_away(summary.holds_name(ledger))
        if tool and ledger.step != Step.OPEN:
            await self.deliberation.read_letters(ledger, Proposal, *(() if ledger.step == Step.ARMED else (Approval,)))
        await self.inbox.answer(self.key, lambda uid: self.deliberation.answers.pop(uid, None))
        await self._announce(
            ledger.offer.digest if ledger.offer and result.phase == ToolPhase.AWAITING_DECISION else None
        )

    async def _turn_away(self, fault: Fault) -> None:
        if self.tool and beginning.is_new(self.tool, self.ledger):
            waiting = ToolResult(verdict=ToolVerdict.NOT_EARNED, reason=fault.reason, message=fault.message)
            await show(self.desk, self.tool, *await beginning.spent(self.desk, self.tool) or (waiting, None))
        await self.inbox.answer(self.key, lambda uid: self.ledger.answers.get(uid) or decision.refusal(fault))

    async def _announce(self, digest: str | None) -> None:
        async def deliver() -> None:
            context = self.context
            await notifications.deliver(
                context.kube, context.settings, summary.announcement(self.ledger), context.meter.notified
            )
            await self.desk.ledgers.change(self.ledger, lambda live: setattr(live, "announced", digest))

        if self.announcing and self.announcing[0] != digest:
            await cancel(self.announcing[1])
            self.announcing = None
        if digest not in (None, self.ledger.announced) and digest and self.context.settings.webhook_secret:
            self.announcing = self.announcing or (digest, asyncio.create_task(deliver()))

    async def _wait(self, moved: asyncio.Event) -> None:
        """What has no watch, such as a run that has yet to end, is looked at ever more seldom."""
        offer, waits_for = self.ledger.offer, (self.ledger.step, self.ledger.proposal, self.obstacle)
        judging = self.ledger.step == Step.OPEN and offer and any(each.fate == Fate.PENDING for each in offer.options)
        longest = 5 if judging else max(self.context.settings.poll_seconds, 5)
        self.pause, self.waited_for = min(self.pause * 1.5, longest) if waits_for == self.waited_for else 0.5, waits_for
        seconds = min(
            [self.pause, *(left for each in self._moments() if (left := (each - clock.moment()).total_seconds()) > 0)]
        )
        work = [asyncio.wait([each]) for each in self._work]
        signals: list[Awaitable[object]] = [self.changed.wait(), moved.wait(), *work, self._target_changed()]
        with suppress(TimeoutError):
            await asyncio.wait_for(first_of(*signals), seconds)

    def _moments(self) -> Iterator[datetime]:
        ledger = self.ledger
        yield datetime.fromisoformat(ledger.binding.expires_at) if ledger.binding else ledger.deadline
        yield from (datetime.fromisoformat(each.until) for each in ledger.temporary)

    async def _target_changed(self) -> None:
        made, revisions = self.deliberation.assessment, dict[ObjectKind, str]()
        if self.ledger.step == Step.ARMED and not self.obstacle:
            revisions = {each.kind: each.revision for each in self.ledger.bound.target}
        elif self.ledger.step == Step.OPEN and made and not (self.obstacle or self.deliberation.evaluations):
            revisions = {each.kind: each.revision for each in objects.pin(made.objects)}
        with suppress(*TRANSIENT):
            if revisions:
                await self.desk.target(self.ledger).until_changed(revisions)
                return
        await asyncio.Event().wait()
