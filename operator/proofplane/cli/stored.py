"""What a run left behind, from this machine or the cluster, and only once it is verified."""

from typing import TYPE_CHECKING

from proofplane.cli import options

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session
    from proofplane.api.base import Json
    from proofplane.api.replay import CausalReplay
    from proofplane.api.result import Detail


def detail(run: options.Named, local: bool, connection: options.Connection) -> "Detail":
    from proofplane.adapters import local_store
    from proofplane.receipts import statement
    from proofplane.receipts.proofrun import Proof, open_detail

    if not local:
        return connection.call(lambda session: session.detail(run.name))
    bundle, packed = local_store.load(*run)
    return open_detail(statement.verify(bundle, local_store.keyring(), Proof), packed)


def record(name: str, connection: options.Connection) -> "list[Json]":
    """From the verified receipt, or while the run lasts from its sealed status."""
    from proofplane.adapters.kube.client import RUNBOOK_RUNS
    from proofplane.api.runbookrun import SealedRecord
    from proofplane.receipts.runbookrun import Execution, unseal

    async def read(session: "Session") -> "list[Json]":
        found = await session.kube.find(RUNBOOK_RUNS.at(session.namespace, name))
        if found and "record" in found["status"]:
            key = await session.keyring()
            return unseal(SealedRecord.model_validate(found["status"]["record"]), found["metadata"]["uid"], key)
        return (await session.receipt(Execution, name)).statement.predicate.record

    return connection.call(read)


def replay(name: str, local: bool, connection: options.Connection) -> "CausalReplay":
    from proofplane.adapters import clock, local_store
    from proofplane.adapters.kube.receipt_store import receipt_name
    from proofplane.api.replay import CausalReplay
    from proofplane.receipts import statement
    from proofplane.receipts.replay import Replay
    from proofplane.rules.replay.verdict import final_status

    if local:
        bundle, _ = local_store.load(Replay.kind, name)
        receipt = statement.verify(bundle, local_store.keyring(), Replay)
    else:
        receipt = connection.call(lambda session: session.receipt(Replay, name))
    signed = receipt.statement.predicate
    run = CausalReplay(metadata=signed.run.wire(), spec=signed.spec)
    run.status = final_status(run, receipt, receipt_name(signed.run), signed.result.finished_at or clock.now())
    return run
