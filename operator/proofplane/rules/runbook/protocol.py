"""What an action or a verifier is sent, and what its sandbox's answer amounts to."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from proofplane.api import limits
from proofplane.api.base import clip, explain
from proofplane.api.record import Outcome
from proofplane.api.runbook import Task
from proofplane.api.values import Scalar
from proofplane.api.verifier import Verifier
from proofplane.rules import result_line
from proofplane.rules.events import StepOutput
from proofplane.rules.masking import Mask
from proofplane.rules.runbook import references, values
from proofplane.rules.runbook.attempts import Finding
from proofplane.rules.runbook.references import Scope
from proofplane.workloads.step import Limits, Step

_OUTCOMES: dict[str, Outcome] = {"pass": "Passed", "fail": "Failed", "inconclusive": "Inconclusive"}
_REASONS = {"Passed": "Verified", "Failed": "VerificationFailed", "Inconclusive": "Undecided"}
_TOLD = 600


class _Result(BaseModel):
    verdict: Literal["pass", "fail", "inconclusive"]
    reason: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9]{0,63}$")] | None = None
    message: str = ""
    repair: str = ""
    outputs: dict[str, Any] = {}


def action_step(task: Task, scope: Scope, memory_mib: int) -> Step:
    assert task.action
    variables = references.fill("action", task.action.wire(), scope)["env"]
    bounds = Limits(task.timeout_seconds, task.timeout_seconds, memory_mib)
    return Step(task.action.command, bounds, variables=variables, verifiers=["action"])


def verifier_step(verifier: Verifier, scope: Scope, namespace: str, memory_mib: int) -> Step:
    settings, seconds = references.fill(verifier.kind, verifier.settings.wire(), scope), verifier.timeout_seconds
    request = {"variables": asdict(scope), "namespace": namespace, "seconds": seconds}
    if verifier.custom:
        return Step(verifier.custom.command, Limits(seconds, seconds, memory_mib), None, settings["env"], (), request)
    request |= {"settings": settings, "outputs": verifier.outputs}
    bounds = Limits(seconds + 2, seconds + 2, memory_mib)
    return Step('exec python3 "$PROOFPLANE_VERIFIER"', bounds, verifiers=["builtin", verifier.kind], request=request)


def action_finding(task: Task, output: StepOutput, mask: Mask) -> Finding:
    tail = _tail(output, mask)
    if unfinished := _unfinished("the action", output):
        return replace(unfinished, output=tail)
    if output.exit_code:
        message = f"the action exited with {output.exit_code}: {_last_line(tail)}"
        return Finding("Inconclusive", "ActionFailed", message, output=tail)
    words = output.events.decode(errors="replace").split("\0")[:-1]
    try:
        if len(words) != 2 * len(set(words[::2])):
            raise values.InvalidValueError("evidence must hold no NUL")
        given = {name: value.removesuffix("\n") for name, value in zip(words[::2], words[1::2], strict=True)}
        evidence = _public(values.typed(task.evidence, given, "evidence"), mask)
    except values.InvalidValueError as error:
        message = f"the action's files in $PROOFPLANE_EVIDENCE do not fit the step: {mask(str(error))}"
        return Finding("Inconclusive", "BadEvidence", message, output=tail)
    return Finding("Passed", "ActionEnded", values=evidence, output=tail)


def verifier_finding(verifier: Verifier, output: StepOutput, mask: Mask) -> Finding:
    """A pass is a complete result on the last line, from a verifier that then exited 0."""
    if unfinished := _unfinished("the verifier", output):
        return unfinished
    line = result_line.find(output)
    if line is None:
        reason, did = ("Crashed", f"exited with {output.exit_code}") if output.exit_code else ("NoResult", "ended")
        said = _last_line(_tail(output, mask)) or "it printed nothing"
        repair = f"Its last line of output must be {result_line.PREFIXES[0]}{{…}}"
        return Finding("Inconclusive", reason, f"the verifier {did} without a result: {said}", repair)
    try:
        result = _Result.model_validate_json(line)
        result_line.parse(line)
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        return Finding("Inconclusive", "BadResult", f"the result is malformed: {clip(mask(cause), _TOLD)}")
    outcome = _OUTCOMES[result.verdict]
    if outcome == "Passed" and output.exit_code:
        return Finding("Inconclusive", "Crashed", f"the verifier printed a pass, then exited with {output.exit_code}")
    message, repair = (clip(mask(text), _TOLD) for text in (result.message, result.repair))
    keys = verifier.outputs if verifier.custom else {name: name for name in verifier.outputs}
    found = Finding(outcome, result.reason or _REASONS[outcome], message, repair)
    return with_outputs(found, keys, result.outputs, mask)


def with_outputs(found: Finding, keys: dict[str, str], reported: dict[str, Any], mask: Mask) -> Finding:
    if found.outcome != "Passed":
        return found
    outputs: dict[str, Scalar] = {}
    for name, key in keys.items():
        try:
            outputs |= _public({name: values.scalar(reported[key])}, mask)
            values.bounded(outputs)
        except (KeyError, values.InvalidValueError) as error:
            cause = "was not reported" if isinstance(error, KeyError) else f"is unusable: {mask(str(error))}"
            return Finding("Inconclusive", "BadResult", f"the verifier passed, but its output {key} {cause}")
    return replace(found, values=outputs)


def _public(found: dict[str, Scalar], mask: Mask) -> dict[str, Scalar]:
    for name, value in found.items():
        if mask(str(value)) != str(value):
            raise values.InvalidValueError(f"{name} holds a secret, and values go into the record")
    return found


def _unfinished(who: str, output: StepOutput) -> Finding | None:
    reason = result_line.stop_reason(output)
    return Finding("Inconclusive", reason, f"{who} was stopped: {reason}") if reason else None


def _tail(output: StepOutput, mask: Mask) -> str | None:
    return output.ending(mask, limits.ACTION_OUTPUT_KEPT) or None


def _last_line(tail: str | None) -> str:
    return clip((tail or "").rpartition("\n")[2].strip(), _TOLD)
