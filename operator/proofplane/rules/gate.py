"""The last word on a ProofRun: the oracle is weighed against the judge, and the gate opens or stays shut."""

from collections.abc import Iterator

from proofplane.api.base import Phase, clip
from proofplane.api.proofrun import ProofRunSpec
from proofplane.api.result import Gate, GatePolicy, OracleResult, Result, Verdict


def settle(spec: ProofRunSpec, result: Result) -> Result:
    oracle = result.oracle or OracleResult(
        status="Unverified", message="the oracle did not run" if spec.oracle else "no oracle was declared"
    )
    # On a laptop the oracle and the candidate share a machine, so it did not run outside the candidate.
    outside = result.isolation is not None and result.isolation.executor == "Job"
    scope = "ProductOracle" if outside and oracle.status in ("Aligned", "Contradicted") else "SubmittedJudge"
    result = result.model_copy(update={"oracle": oracle, "scope": scope})
    if oracle.status == "Contradicted" and result.verdict in (Verdict.WITNESSED, Verdict.SUITE_DELTA):
        result.message = clip(f"the product oracle contradicts the tests ({result.message}): {oracle.message}")
        result.verdict, result.reason = Verdict.NOT_WITNESSED, "OracleContradicted"
    unmet = list(unmet_demands(spec.gate, spec, result))
    result.gate = Gate(
        policy=spec.gate,
        status="Failed" if unmet else "NotRequested" if spec.gate == "Advisory" else "Passed",
        unmet=unmet,
    )
    if unmet and result.phase != Phase.CANCELLED:
        result.phase = Phase.FAILED
    return result


def unmet_demands(policy: GatePolicy, spec: ProofRunSpec, result: Result) -> Iterator[str]:
    oracle = result.oracle.status if result.oracle else "Unverified"
    wants_witness = policy in ("Witness", "Strict")
    if oracle == "Contradicted" or (wants_witness and spec.oracle and oracle != "Aligned"):
        yield f"the product oracle is {oracle}, not Aligned"
    if wants_witness and result.verdict != Verdict.WITNESSED:
        yield f"the verdict is {result.verdict}, not Witnessed"
    if policy in ("CleanIntegrity", "Strict") and (result.integrity is None or result.integrity.status != "Clean"):
        yield "the judge changed and needs review" if result.integrity else "the judge was not inspected"
