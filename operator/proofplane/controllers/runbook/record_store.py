"""Where a run's record is kept: sealed in its status while it runs, then in its receipt."""

from contextlib import suppress

from proofplane.adapters import clock
from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import ApiError
from proofplane.adapters.kube.status import read_again, write_status
from proofplane.api.base import FINISHED, Phase, ReceiptRef, clip
from proofplane.api.errors import VerificationError
from proofplane.api.runbookrun import RunbookRun, RunbookRunStatus, RunResult
from proofplane.controllers.context import Context
from proofplane.receipts import runbookrun
from proofplane.receipts.keyring import fingerprint
from proofplane.receipts.runbookrun import Execution
from proofplane.receipts.statement import Receipt
from proofplane.rules.runbook import flow, standing, summary
from proofplane.rules.runbook.standing import Standing
from proofplane.rules.runbook.state import Run


class RecordStore:
    def __init__(self, context: Context, resource: RunbookRun) -> None:
        self._context, self._ring = context, context.ring
        self._receipt: Receipt[Execution] | None = None
        self._standing: Standing | None = None
        self.resource = resource

    @property
    def closed(self) -> bool:
        return self.resource.status.phase in FINISHED

    @property
    def called_off(self) -> bool:
        """A finalizer can keep a deleted run around, which must not keep it going."""
        return self.resource.spec.cancel or "deletionTimestamp" in (self.resource.metadata.model_extra or {})

    async def load(self) -> Run:
        metadata, record = self.resource.metadata, self.resource.status.record
        with suppress(VerificationError):
            self._receipt = await receipt_store.find(self._context.kube, metadata, self._ring, Execution)
        if self._receipt:
            return Run(metadata.uid, clock.moment(), self._receipt.statement.predicate.record)
        try:
            if self.closed:
                raise VerificationError("the run has ended, and its receipt is gone")
            return Run(
                metadata.uid, clock.moment(), runbookrun.unseal(record, metadata.uid, self._ring) if record else ()
            )
        except VerificationError as error:
            run = Run(metadata.uid, clock.moment())
            message = f"the record cannot be trusted, so what the run has done is unknown: {error}"
            flow.end(run, Phase.FAILED, "RecordBroken", message)
            if self.closed:
                run.fresh.clear()
            return run

    async def refresh(self) -> None:
        self.resource = self._unchanged(await read_again(self._context.kube, self.resource))

    async def commit(self, run: Run, result: RunResult) -> None:
        """One conditional write. Nothing with side effects happens before it has succeeded."""
        if not run.ended:
            await self._remember(run)
        record = self.resource.status.record
        if run.lines and (record is None or record.entries != run.lines):
            record = runbookrun.seal(run.lines, run.head, self._context.key)
        await self._write(summary.status(self.resource, run, result).model_copy(update={"record": record}))

    async def sign(self, run: Run) -> Receipt[Execution]:
        if self._receipt is None:
            metadata, context = self.resource.metadata, self._context
            result = summary.result(run, metadata.name)
            receipt = runbookrun.issue(metadata, self.resource.spec.runbook, result, run.record, run.head, context.key)
            self._receipt = await receipt_store.store(context.kube, receipt, self._ring)
            if self._receipt.sha256 != receipt.sha256:
                raise VerificationError("another receipt of this run was stored first")
        await self._remember(run)
        return self._receipt

    async def close(self, run: Run) -> bool:
        """False while the namespace refuses the receipt, by quota say. The record is safe in the status meanwhile."""
        result = summary.result(run, self.resource.metadata.name)
        try:
            receipt = await self.sign(run)
        except (VerificationError, ApiError) as error:
            if self._receipt or (isinstance(error, ApiError) and error.status >= 500):
                raise
            waiting = {"phase": Phase.RUNNING, "verdict": None, "reason": "ReceiptRefused", "message": clip(str(error))}
            await self.commit(run, result.model_copy(update=waiting))
            return False
        stored = ReceiptRef(name=receipt_store.receipt_name(self.resource.metadata), sha256=receipt.sha256)
        await self._write(summary.status(self.resource, run, result).model_copy(update={"receipt": stored}))
        return True

    async def _remember(self, run: Run) -> None:
        metadata, runbook = self.resource.metadata, self.resource.spec.runbook
        found = standing.of(run, runbook, metadata.name)
        if found and found != self._standing and run.pinned:
            signed = found.model_copy(update={"key": fingerprint(self._context.key.public_key())})
            memory = self._context.memory("standing", metadata.namespace, runbook, run.pinned.digest or "")
            await memory.update(Standing, lambda _: signed)
            self._standing = found

    async def _write(self, status: RunbookRunStatus) -> None:
        def status_for(live: RunbookRun) -> RunbookRunStatus:
            generation = self._unchanged(live).metadata.generation
            conditions = [each.model_copy(update={"observed_generation": generation}) for each in status.conditions]
            return status.model_copy(update={"observed_generation": generation, "conditions": conditions})

        if status.wire() != self.resource.status.wire():
            self.resource = await write_status(self._context.kube, self.resource, status_for)

    def _unchanged(self, live: RunbookRun) -> RunbookRun:
        if (live.status.record, live.status.phase) != (self.resource.status.record, self.resource.status.phase):
            raise VerificationError("somebody else has written this run's record")
        return live
