"""The one use of a capability: check everything live, then one conditional write."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta

from proofplane.adapters import clock
from proofplane.adapters.kube import identity
from proofplane.adapters.kube.status import announce_about
from proofplane.api import limits
from proofplane.api.base import API_VERSION
from proofplane.api.errors import NoEvidenceError
from proofplane.api.submissions import Answer, ToolCall
from proofplane.controllers.inbox import Inbox, Key
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.ledgers import key_of
from proofplane.rules.reading import Fault
from proofplane.rules.tool import capability, decision
from proofplane.rules.tool.capability import Caller
from proofplane.rules.tool.ledger import Claim, Ending, Ledger, Step


async def check(
    desk: Desk, ledger: Ledger, caller: Caller, obstacle: Awaitable[Ending | None] | None = None
) -> Fault | None:
    """Why this caller cannot use it now. It changes nothing, so admission and dry runs can ask too."""
    if fault := capability.call_fault(ledger, caller):
        return fault
    try:
        ending = await (obstacle or desk.obstacle(ledger, in_use=True))
    except NoEvidenceError as error:
        return Fault(error.reason, str(error))
    if ending is None:
        return None
    desk.wake(key_of(ledger))
    # The winner of a race may already have changed the target.
    live = await desk.ledgers.read(key_of(ledger))
    return (live and capability.call_fault(live, caller)) or Fault(ending.reason, ending.message)


async def use(
    desk: Desk, ledger: Ledger, caller: Caller, source: str, obstacle: Awaitable[Ending | None] | None = None
) -> Fault | None:
    """None for the one caller that has used it. `source` tells that caller from every other.

    `obstacle` is the live check, if that was begun while the caller was being identified.
    """
    if ledger.claim and ledger.claim.source == source:
        return None
    fault = await check(desk, ledger, caller, obstacle)

    def claim(live: Ledger) -> None:
        nonlocal fault
        if not (live.claim and live.claim.source == source) and not (fault := capability.call_fault(live, caller)):
            live.advance(Step.CLAIMED)
            live.claim = Claim(by=caller.who.user, source=source, at=clock.moment())

    if not fault:
        await desk.ledgers.change(ledger, claim)
    if fault:
        await tell_refusal(desk, ledger, caller, fault)
    else:
        desk.wake(key_of(ledger))
    return fault


async def tell_refusal(desk: Desk, ledger: Ledger, caller: Caller, fault: Fault) -> None:
    desk.meter.refused(ledger.spec.mode, fault.reason)
    subject = {"apiVersion": API_VERSION, "kind": "EarnedTool", **ledger.tool.wire()}
    reason = "Replayed" if fault.reason == "AlreadyUsed" else "UseRefused"
    await announce_about(desk.context.kube, subject, reason, f"{caller.who.user}: {fault.message}", warning=True)


class CallController:
    """Apart from the tool's own reconcile, so that a replay is answered while the change is still being made."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self.inbox = desk, Inbox[ToolCall](desk.context.kube, "EarnedTool", (ToolCall,))

    async def reconcile(self, namespace: str, name: str, _: asyncio.Event) -> None:
        key = (namespace, name)
        if letters := self.inbox.waiting(key):
            doubts = await identity.doubts(self._desk.context.kube)
            for letter in letters:
                call = letter.submission
                answer = letter.answer or await self._answer(key, call, doubts(call.metadata))
                await self.inbox.answer(key, {letter.uid: answer}.get)

    async def _answer(self, key: Key, call: ToolCall, unproven: str | None) -> Answer:
        ledger, metadata = await self._desk.ledgers.last_seen(key), call.metadata
        if ledger is None:
            return decision.refusal(Fault("NotMinted", f"earnedtool/{key[1]} has no capability"))
        fault = None if ledger.claim else decision.misdirected(ledger, call.spec, unproven)
        waited = clock.moment() - (metadata.creation_timestamp or clock.moment())
        if not (fault or ledger.claim) and waited > timedelta(seconds=limits.CALL_SECONDS):
            fault = Fault(
                "TooLate", f"the call is older than {limits.CALL_SECONDS} s, and its caller may have given up"
            )
        caller = Caller(call.spec, call.spec.mode, metadata.name, call.spec.proof)
        if fault := fault or await use(self._desk, ledger, caller, metadata.uid):
            return decision.refusal(fault)
        return Answer(
            phase="Passed", reason="Used", message=f"{capability.tool_name(ledger.bound)} is used, by this call"
        )
