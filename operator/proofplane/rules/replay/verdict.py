"""The last word on a CausalReplay: its verdict, how far that reaches, and its status."""

from collections.abc import Iterator, Sequence

from proofplane.api.base import FINISHED, Phase, ReceiptRef, clip
from proofplane.api.replay import CausalReplay, CausalReplaySpec, CausalReplayStatus
from proofplane.api.replay_result import ReplayResult, ReplayVerdict
from proofplane.api.result import GatePolicy
from proofplane.receipts.replay import Replay
from proofplane.receipts.statement import Receipt
from proofplane.rules import claims
from proofplane.rules.replay import causal, design, hypotheses
from proofplane.rules.replay.readings import Readings
from proofplane.rules.status import State, conditions

EARNED = (ReplayVerdict.WITNESSED, ReplayVerdict.SELECTED)


def meets(gate: GatePolicy, result: ReplayResult) -> bool:
    """A replay has no judge, so it meets no gate that asks about one."""
    return gate == "Advisory" or (gate == "Witness" and result.evidence != "Supplied" and result.verdict in EARNED)


def judge(spec: CausalReplaySpec, readings: Sequence[Readings]) -> ReplayResult:
    if spec.hypotheses:
        return hypotheses.judge(spec, readings)
    return causal.judge(spec.observations, readings, executed=spec.intervention is not None)


def without_evidence(reason: str, message: str, table: ReplayResult | None = None) -> ReplayResult:
    """A table that was already made is kept for people to read, without its conclusions."""
    result = ReplayResult(verdict=ReplayVerdict.INCONCLUSIVE, reason=reason, message=clip(message))
    if table:
        result.rows = table.rows
        result.candidates = [
            each.model_copy(update={"standing": each.standing and "Inconclusive"}) for each in table.candidates
        ]
    return result


def settle(spec: CausalReplaySpec, result: ReplayResult) -> ReplayResult:
    on_cluster = result.isolation is not None and result.isolation.executor == "Job"
    result.evidence = "Supplied" if spec.supplied else "Prebuilt" if spec.images else "Executed"
    if spec.oracle:
        result.oracle_sha256 = design.digest(spec.oracle)
        result.scope = "ProductOracle" if spec.oracle.outside and on_cluster and result.rows else "SubmittedJudge"
    result.claims = claims.of_replay(spec, result)
    result.caveat = " ".join(_caveats(spec, result))
    failed = spec.gate == "Witness" and result.verdict not in EARNED
    result.phase = Phase.CANCELLED if result.reason == Phase.CANCELLED else Phase.FAILED if failed else Phase.SUCCEEDED
    return result


def _caveats(spec: CausalReplaySpec, result: ReplayResult) -> Iterator[str]:
    if result.verdict == ReplayVerdict.WITNESSED:
        yield (
            "This does not establish that the intervention is the only cause, or that it caused any failure outside"
            " this environment."
        )
    elif result.verdict == ReplayVerdict.SELECTED:
        yield "This does not establish that the survivor is true, only that the listed rivals fail on the listed cases."
    elif result.verdict == ReplayVerdict.NOT_WITNESSED:
        yield "This does not establish that the intervention is harmless, only that it did not do what was declared."
    else:
        yield "This establishes no cause."
    if spec.supplied:
        yield "The results were supplied, not executed: nothing shows that any candidate ran."
    elif spec.images:
        yield "The images were built elsewhere: nothing shows that they differ only by the intervention."
    if result.scope == "SubmittedJudge":
        yield "The oracle ran where the candidate could have forged its result."
    if min((each.repeats for each in result.candidates), default=0) == 1:
        yield "With one repeat, chance is not ruled out."


def status(run: CausalReplay, result: ReplayResult, now: str) -> CausalReplayStatus:
    generation, previous = run.metadata.generation, run.status.conditions
    state: State = "Reconciling" if result.phase not in FINISHED else "Ready" if result.verdict in EARNED else "Stalled"
    reason, message = result.verdict or result.reason or result.phase, result.message or ""
    found = conditions(state, reason, message, generation=generation, previous=previous, now=now)
    return CausalReplayStatus(**dict(result), observed_generation=generation, conditions=found)


def final_status(run: CausalReplay, receipt: Receipt[Replay], stored_as: str, now: str) -> CausalReplayStatus:
    """Copied from the receipt, so that the two cannot disagree."""
    found = status(run, receipt.statement.predicate.result, now)
    found.receipt = ReceiptRef(name=stored_as, sha256=receipt.sha256)
    return found
