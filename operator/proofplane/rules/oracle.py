"""What a product oracle found. Only a complete result, given with its precondition met, can contradict."""

from proofplane.api.base import clip
from proofplane.api.errors import NoEvidenceError
from proofplane.api.result import OracleResult
from proofplane.rules.events import StepOutput, parse_adapter_line


def unverified(cause: str) -> OracleResult:
    return OracleResult(status="Unverified", message=clip(cause))


def after_precondition(output: StepOutput) -> OracleResult | None:
    """None if the precondition holds."""
    if output.stage == "test" and output.exit_code == 0:
        return None
    return OracleResult(
        status="PreconditionMissing", message=clip(f"the precondition did not hold: {output.last_line}")
    )


def service_ended(output: StepOutput, *, was_ready: bool) -> OracleResult:
    """The oracle cannot tell a wrong answer from a service that ran out of memory, so neither counts."""
    what = "serveCommand" if output.stage == "test" else "set-up"
    message = f"the candidate's {what} ended with exit code {output.exit_code}: {output.last_line}"
    return OracleResult(status="Unverified" if was_ready else "PreconditionMissing", message=clip(message))


def from_output(output: StepOutput) -> OracleResult:
    if output.stopped_for != "none":
        return unverified(f"the oracle was stopped at its limit ({output.stopped_for})")
    try:
        result = parse_adapter_line(output.stdout) if output.exit_code == 0 else None
    except NoEvidenceError as error:
        return unverified(str(error))
    if result is None:
        return unverified(f"the oracle exited with {output.exit_code} and gave no json-v1 result: {output.last_line}")
    said = clip("; ".join(result.observations) or f"the oracle said {result.verdict}")
    return OracleResult(status="Aligned" if result.verdict == "pass" else "Contradicted", message=said)
