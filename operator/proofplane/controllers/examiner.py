"""Whether a gate can rely on a run. It runs in the operator, and reads one namespace only."""

from dataclasses import dataclass
from typing import Any

from proofplane.adapters import clock
from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import RUN_KINDS, TOOLS, UNFINISHED, Kube
from proofplane.adapters.kube.memory import Memory
from proofplane.adapters.tasks import together
from proofplane.api.base import FINISHED, Metadata, clip, is_name
from proofplane.api.errors import NoEvidenceError, VerificationError
from proofplane.api.lifecycle import Stage
from proofplane.api.proofrun import ProofRun
from proofplane.api.replay import CausalReplay
from proofplane.api.values import Scalar
from proofplane.api.verifier import ReceiptDemand
from proofplane.controllers.lifecycle import Lifecycles
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof
from proofplane.receipts.replay import Replay
from proofplane.receipts.runbookrun import Execution
from proofplane.receipts.statement import Identity, Predicate, Receipt
from proofplane.receipts.tool import Use
from proofplane.rules import acceptance
from proofplane.rules.lifecycle import Evidence
from proofplane.rules.runbook.attempts import Finding

Examined = tuple[Finding, Receipt[Any] | None]


@dataclass(frozen=True)
class Examiner:
    kube: Kube
    home: str
    ring: Keyring
    lifecycles: Lifecycles

    async def examine(self, namespace: str, demand: ReceiptDemand, relied_on: str | None = None) -> Examined:
        """The finding, whose values are the receipt's outputs, and the receipt if it passed.

        `relied_on` is the digest of the receipt that passed before: another run of that name does not stand in for it.
        """
        kind: type[Predicate] = (
            Proof if demand.proof_run else Replay if demand.causal_replay else Use if demand.earned_tool else Execution
        )
        name = f"{kind.kind.lower()}/{clip(demand.name, 64)}"

        def failed(reason: str, message: str) -> Examined:
            repair = f"Make a new {kind.kind} as the gate describes it, and name that"
            return Finding("Failed", reason, clip(message, 1024), repair), None

        path = (TOOLS if kind is Use else RUN_KINDS[kind.kind]).at(namespace, demand.name)
        if (found := await self.kube.find(path) if is_name(demand.name) else None) is None:
            return failed("NoSuchRun", f"namespace {namespace} has no {name}")
        if found["status"]["phase"] not in FINISHED and "receipt" not in found["status"]:
            return Finding("Inconclusive", "NotFinished", f"{name} has not ended", "Wait for it"), None
        try:
            run = Metadata.model_validate(found["metadata"])
            receipt: Receipt[Any] | None = await receipt_store.find(self.kube, run, self.ring, kind)
        except VerificationError as error:
            return failed("BadReceipt", str(error))
        if receipt is None:
            return failed("NoReceipt", f"{name} has no receipt of its own")
        if relied_on not in (None, receipt.sha256):
            return failed("Replaced", f"{name} is no longer the run that was accepted")
        predicate = receipt.statement.predicate
        if faults := await self._faults(demand, predicate, run.resource_version):
            return failed("NotAccepted", f"{name} is not enough: {'; '.join(faults)}")
        if kind in (Proof, Replay):
            resource = ProofRun.model_validate(found) if kind is Proof else CausalReplay.model_validate(found)
            lifecycle = await self.lifecycles.now(resource, Evidence.signed(receipt))
            if lifecycle.state != Stage.CURRENT:
                return failed(lifecycle.state, f"{name} is {lifecycle.state}: {lifecycle.message}")
            if lifecycle.ref == "Unresolved":
                message = clip(f"the ref that {name} tracks is Unresolved: {lifecycle.message}", 1024)
                return Finding("Inconclusive", "Unresolved", message, "Make the ref readable again"), None
        outputs: dict[str, Scalar] = {"sha256": receipt.sha256, "verdict": str(predicate.verdict)}
        outputs |= {"commit": commit} if (commit := acceptance.commit_of(predicate)) else {}
        return Finding("Passed", "Verified", f"{name} ended {predicate.verdict}", values=outputs), receipt

    async def still_holds(self, demand: ReceiptDemand, receipt: Receipt[Any]) -> bool:
        """A short cut for a ProofRun that `examine` has passed: only its age and a later miss can speak against it.

        False says nothing but that it must be examined in full, as must any run that has a lifecycle to ask about.
        """
        proof = receipt.statement.predicate
        if not isinstance(proof, Proof) or proof.spec.track or proof.spec.claims:
            return False
        return not (any(acceptance.proof_faults(demand, proof, clock.moment())) or await self._misses(demand, proof))

    async def _faults(self, demand: ReceiptDemand, predicate: Predicate, version: str) -> list[str]:
        """Its own, or else those of other runs on the same inputs. One that ends has stored its miss first.

        A rival began before this run ended, so any list that is no older than `version`, the ended run's, has it.
        """
        if (faults := list(acceptance.faults(demand, predicate, clock.moment()))) or not isinstance(
            predicate, Proof | Replay
        ):
            return faults
        unfinished = await self.kube.cached(
            RUN_KINDS[predicate.kind].at(predicate.run.namespace), version, fieldSelector=UNFINISHED
        )
        for each in unfinished:
            if acceptance.is_rival(predicate, each):
                rival = f"{predicate.kind.lower()}/{each['metadata']['name']}"
                raise NoEvidenceError("NotFinished", f"{rival} may have the same inputs, and has not ended")
        return await self._misses(demand, predicate)

    async def _misses(self, demand: ReceiptDemand, predicate: Proof | Replay) -> list[str]:
        records = (Memory(self.kube, self.home, "missed", about) for about in acceptance.misses(demand, predicate))
        found = await together(*(each.read(Identity) for each in records))
        return [
            f"{predicate.kind.lower()}/{each.name} had the same inputs and missed the gate" for each in found if each
        ]
