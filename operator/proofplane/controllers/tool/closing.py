"""A tool's end: a last look at an admitted write, the receipt, the spent record, and temporary changes undone."""

import math
import time
from contextlib import suppress
from datetime import datetime
from functools import partial

from proofplane.adapters import clock
from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import ApiError
from proofplane.api.base import Json, ReceiptRef
from proofplane.api.errors import NoEvidenceError, VerificationError
from proofplane.controllers.tool import delivery, restoring
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.ledgers import key_of
from proofplane.receipts import statement, tool
from proofplane.receipts.statement import Subject
from proofplane.receipts.tool import Cleanup, Use
from proofplane.rules.tool import objects, summary
from proofplane.rules.tool.ledger import Claim, Ledger, Spent, Step, in_doubt

# Other webhooks can hold up a write that ours has admitted, until the API server gives it up after 34 s.
_ADMITTED_SECONDS = 35


async def notice_use(desk: Desk, ledger: Ledger) -> Ledger:
    """In mode Admit the Deployment's own write is the use, and its marker says by whom."""
    return await _note_use(desk, ledger, await _admitting(desk, ledger))


async def _admitting(desk: Desk, ledger: Ledger) -> Json | None:
    """The Deployment that an admitted write would have marked, if it can still be read."""
    if ledger.binding and ledger.binding.mode == "Admit":
        with suppress(NoEvidenceError):
            found = await desk.target(ledger).get("Deployment")
            return found if any(each.uid == found["metadata"]["uid"] for each in ledger.binding.target) else None
    return None


async def _note_use(desk: Desk, ledger: Ledger, deployment: Json | None) -> Ledger:
    nonce, _, user = (objects.marker(deployment) if deployment else "").partition(" ")

    def claim(live: Ledger) -> None:
        if live.binding and live.binding.nonce == nonce and live.step in (Step.ARMED, Step.CLOSING):
            live.advance(Step.CLAIMED)
            live.claim, live.ending = Claim(by=user, source="admission", at=clock.moment()), None

    return await desk.ledgers.change(ledger, claim)


async def settle_unused(desk: Desk, ledger: Ledger) -> None:
    """Not while a write that was admitted may be on its way."""
    admitted = desk.admitted_at.get(key_of(ledger), desk.began)  # An earlier operator may have admitted one.
    recent = time.monotonic() < admitted + _ADMITTED_SECONDS
    deployment = await _admitting(desk, ledger)
    ledger = await _note_use(desk, ledger, deployment)
    may_be_used = ledger.binding is not None and ledger.binding.mode == "Admit" and admitted > -math.inf
    if may_be_used and recent:
        return

    def settle(live: Ledger) -> None:
        if live.step == Step.CLOSING and live.ending:
            live.settle(in_doubt(live.ending) if may_be_used and not deployment else live.ending, clock.moment())

    await desk.ledgers.change(ledger, settle)


async def sign(desk: Desk, ledger: Ledger, *, deleted: bool) -> Ledger:
    """Raises while the namespace refuses the receipt, unless the tool is gone, and unused or refused for good."""
    context, result = desk.context, summary.result(ledger)
    desk.admitted_at.pop(key_of(ledger), None)
    desk.verified.pop(key_of(ledger), None)
    if ledger.binding:
        await delivery.remove(desk, ledger)
    use = Use(run=ledger.tool, spec=ledger.spec, result=result, binding=ledger.binding, checks=ledger.checks)
    receipt = tool.issue(use, context.key)
    try:
        receipt = await receipt_store.store(context.kube, receipt, context.ring)
    except (VerificationError, ApiError) as error:
        if isinstance(error, ApiError) and error.status >= 500:
            raise
        if not deleted or (ledger.claim and receipt_store.may_yet_store(error)):
            raise NoEvidenceError("ReceiptRefused", str(error)) from None
    stored = ReceiptRef(name=receipt_store.receipt_name(ledger.tool), sha256=receipt.sha256)
    if ledger.claim:
        spent = Spent(result=result.model_copy(update={"offer": None, "votes": [], "temporary": []}), receipt=stored)
        await context.memory("spent", *key_of(ledger), ledger.policy).claim(spent)
    return await desk.ledgers.change(ledger, lambda live: setattr(live, "receipt", stored))


async def undo_due(desk: Desk, ledger: Ledger) -> Ledger:
    """The last to be made is the first to be undone."""
    timed = [each for each in ledger.bound.edits if each.ttl_seconds] if ledger.temporary else []

    def note(index: int, state: str, live: Ledger) -> None:
        live.temporary[index] = live.temporary[index].model_copy(update={"state": state})

    for index, each in reversed(list(enumerate(ledger.temporary))):
        if each.state == "Active" and clock.moment() >= datetime.fromisoformat(each.until):
            restored = await restoring.undo(desk.target(ledger), ledger.bound, timed[index])
            ledger = await desk.ledgers.change(ledger, partial(note, index, "Undone" if restored else "Overwritten"))
    return ledger


async def close(desk: Desk, ledger: Ledger) -> None:
    assert ledger.receipt
    if ledger.temporary:
        cleanup = Cleanup(
            run=ledger.tool,
            receipt=ledger.receipt.sha256,
            result=summary.result(ledger).model_copy(update={"offer": None}),
        )
        signed = statement.sign(Subject(name="receipt", digest={"sha256": cleanup.receipt}), cleanup, desk.context.key)
        name = receipt_store.receipt_name(ledger.tool, Cleanup.kind)
        await receipt_store.publish(desk.context.kube, ledger.tool, Cleanup.kind, name, signed.bundle)

    def shut(live: Ledger) -> None:
        live.step, live.evaluations, live.candidates = Step.CLOSED, {}, []

    await desk.ledgers.change(ledger, shut)
