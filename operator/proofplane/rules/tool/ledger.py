"""All that is known of one EarnedTool. It is one record in the operator's namespace, changed only conditionally."""

from copy import copy
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import AwareDatetime, Field

from proofplane.api.base import Model, ReceiptRef, clip
from proofplane.api.operations import Candidate
from proofplane.api.record import Check
from proofplane.api.submissions import Answer
from proofplane.api.tool import EarnedToolSpec
from proofplane.api.tool_result import Offer, Temporary, ToolPhase, ToolResult, ToolVerdict, Vote
from proofplane.receipts.statement import Identity
from proofplane.receipts.tool import Binding
from proofplane.rules.tool.evaluation import Evaluation

_ANSWERS_KEPT = 32


class Step(StrEnum):
    """A ledger only ever moves down this list, which is all that makes a capability one-use."""

    OPEN = "Open"
    ARMED = "Armed"
    CLOSING = "Closing"  # Admits nothing more. A write that was admitted may still be on its way.
    CLAIMED = "Claimed"
    APPLYING = "Applying"
    UNDOING = "Undoing"
    SETTLED = "Settled"
    CLOSED = "Closed"


IN_USE = (Step.CLAIMED, Step.APPLYING, Step.UNDOING)


class Ending(Model):
    phase: ToolPhase
    verdict: ToolVerdict
    reason: str
    message: str


class Claim(Model):
    by: str
    source: str  # The ToolCall's UID, or the way that it came.
    at: AwareDatetime


class Spent(Model):
    """What is remembered for good of a policy that was used."""

    result: ToolResult
    receipt: ReceiptRef


class Ledger(Model):
    tool: Identity
    spec: EarnedToolSpec
    policy: str
    deadline: AwareDatetime  # For the decision.
    step: Step = Step.OPEN
    candidates: list[Candidate] = Field([])
    proposal: str | None = None
    proposers: list[str] = Field([])
    revisions: int = 0
    evaluations: dict[str, Evaluation] = Field({})
    holdout_attempts: dict[str, int] = Field({})  # By commitment. They pass to the next tool of this name.
    offer: Offer | None = None
    announced: str | None = None
    votes: list[Vote] = Field([])
    answers: dict[str, Answer] = Field({})
    binding: Binding | None = None
    token_sha256: str | None = None
    delivered: bool = False
    claim: Claim | None = None
    ending: Ending | None = None
    finished_at: AwareDatetime | None = None
    checks: list[Check] = Field([])
    temporary: list[Temporary] = Field([])
    receipt: ReceiptRef | None = None

    @property
    def target_namespace(self) -> str:
        return self.spec.target.namespace or self.tool.namespace

    @property
    def bound(self) -> Binding:
        assert self.binding
        return self.binding

    @property
    def holdout_attempts_left(self) -> int | None:
        holdout = self.spec.evaluator and self.spec.evaluator.holdout
        return max(0, holdout.attempts - self.holdout_attempts.get(holdout.sha256, 0)) if holdout else None

    @property
    def lingers(self) -> bool:
        """Its change is being made or is yet to be undone, which goes on if the tool is deleted."""
        return self.step in IN_USE or any(each.state == "Active" for each in self.temporary)

    def draft(self) -> Self:
        """A copy to change. Its lists and maps are its own; what they hold is shared, and is replaced, never edited."""
        return self.model_copy(update={name: copy(value) for name, value in self if isinstance(value, list | dict)})

    def close(self, ending: Ending) -> None:
        """Ends it unused, unless a use or another ending came first."""
        if self.step in (Step.OPEN, Step.ARMED):
            self.advance(Step.CLOSING)
            self.ending = ending

    def settle(self, ending: Ending, now: datetime) -> None:
        self.advance(Step.SETTLED)
        self.ending, self.finished_at = ending, now

    def advance(self, step: Step) -> None:
        """Past the decision the offer says it all, which leaves room for the binding and keeps a claim small."""
        assert list(Step).index(step) > list(Step).index(self.step)
        self.step, self.evaluations = step, {}

    def note(self, uid: str, answer: Answer) -> None:
        """Kept so that a letter which changed the ledger gets the same answer after a crash."""
        self.answers = dict([*self.answers.items(), (uid, answer)][-_ANSWERS_KEPT:])


def unused(phase: ToolPhase, reason: str, message: str) -> Ending:
    return Ending(phase=phase, verdict=ToolVerdict.UNUSED, reason=reason, message=clip(message))


def in_doubt(ending: Ending) -> Ending:
    """For a tool that may have admitted a write, when the only trace of that is gone."""
    message = clip(f"it may have been used, and its Deployment can no longer show that; {ending.message}")
    return ending.model_copy(update={"verdict": ToolVerdict.OUTCOME_UNKNOWN, "message": message})


def used(verdict: ToolVerdict, reason: str, message: str) -> Ending:
    return Ending(phase=ToolPhase.CONSUMED, verdict=verdict, reason=reason, message=clip(message))
