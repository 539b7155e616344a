"""An open tool: its proposals, the evaluations that they call for, its offer, and the votes up to the mint."""

import asyncio
import secrets
from functools import partial

from proofplane.adapters import clock
from proofplane.adapters.kube import identity
from proofplane.adapters.tasks import together
from proofplane.api.errors import NoEvidenceError
from proofplane.api.submissions import Answer, Approval, Proposal
from proofplane.controllers.inbox import Inbox
from proofplane.controllers.tool import assessing, delivery, evaluating
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.ledgers import key_of
from proofplane.rules.reading import Fault
from proofplane.rules.tool import capability, decision
from proofplane.rules.tool.ledger import Ledger, Step
from proofplane.rules.tool.offer import Assessment

Letters = Inbox[Proposal | Approval]


class Deliberation:
    def __init__(self, desk: Desk, inbox: Letters) -> None:
        self._desk, self._inbox = desk, inbox
        self.answers: dict[str, Answer] = {}
        self.assessment: Assessment | None = None
        self.evaluations: asyncio.Task[list[None]] | None = None
        self.token: str | None = None  # Of the capability that it has just minted.

    async def turn(self, ledger: Ledger) -> Fault | None:
        """Returns what holds the tool up. A proposal waits for evaluations, so that none is cut short to hide it."""
        if self.evaluations:
            if not self.evaluations.done():
                return None
            finished, self.evaluations = self.evaluations, None
            finished.result()
        # Only an approval that was there before the assessment began is judged by it.
        arrived = {each.uid for each in self._inbox.waiting(key_of(ledger))}
        ledger, obstacle = await self.read_letters(ledger, Proposal, among=arrived), None
        try:
            self.assessment = made = await assessing.assess(self._desk, ledger)
            if made.unmeasured:
                await evaluating.check_ready(self._desk, ledger)
        except NoEvidenceError as error:
            self.assessment, obstacle = None, Fault(error.reason, str(error))
        ledger = await self._desk.ledgers.change(ledger, self._offer)
        if self.assessment and self.assessment.unmeasured:
            evaluations = (evaluating.evaluate(self._desk, ledger, each) for each in self.assessment.unmeasured)
            self.evaluations = asyncio.create_task(together(*evaluations))
        await self.read_letters(ledger, Approval, among=arrived)
        return obstacle

    async def read_letters(
        self, ledger: Ledger, *kinds: type[Proposal | Approval], among: set[str] | None = None
    ) -> Ledger:
        letters = [each for each in self._inbox.waiting(key_of(ledger)) if isinstance(each.submission, kinds)]
        letters = [each for each in letters if not each.answer and (among is None or each.uid in among)]
        if unread := [each.submission for each in letters if each.uid not in self.answers]:
            doubts = await identity.doubts(self._desk.context.kube)
            for each in unread:
                # Nobody is told what may not have been stored.
                said: dict[str, Answer] = {}
                ledger = await self._desk.ledgers.change(ledger, partial(self._read, each, doubts(each.metadata), said))
                self.answers |= said
        return ledger

    def _offer(self, live: Ledger) -> None:
        offer = self.assessment.offer if self.assessment and live.candidates else None
        if live.step == Step.OPEN:
            live.votes = live.votes if offer and live.offer and offer.digest == live.offer.digest else []
            live.offer = offer

    def _read(self, letter: Proposal | Approval, unproven: str | None, said: dict[str, Answer], live: Ledger) -> None:
        uid, now = letter.metadata.uid, clock.moment()
        if uid in live.answers:  # The conflict was with this very write, sent twice or by an earlier leader.
            said[uid] = live.answers[uid]
            return
        if isinstance(letter, Proposal):
            said[uid] = decision.propose(live, letter, unproven)
            return
        said[uid], ending = decision.vote(live, letter, unproven, now)
        if ending:
            live.close(ending)
        elif live.step == Step.OPEN and (votes := decision.quorum(live)):
            assert self.assessment
            epoch, self.token = self._desk.context.settings.epoch, delivery.new_token()
            live.binding = capability.bind(
                live, self.assessment, votes, nonce=secrets.token_hex(16), epoch=epoch, now=now
            )
            live.token_sha256 = capability.token_digest(self.token)
            live.advance(Step.ARMED)
