"""A RunbookRun, its record and its answers, for people and agents."""

from collections.abc import Iterable, Iterator

import click

from proofplane.adapters import clock
from proofplane.api.base import Phase
from proofplane.api.record import CLAIMABLE, Entry
from proofplane.api.runbookrun import PendingApproval, RunbookRun, StepStatus
from proofplane.api.submissions import Submission
from proofplane.cli.terminal import echo_json, exit_if, line, lines
from proofplane.cli.views import layout
from proofplane.rules.runbook import references, values
from proofplane.rules.runbook.state import unverified_state

_GOOD, _BAD = ("Passed", "Recorded", "Verified"), ("Failed", "Refused", "Blocked", "NotVerified", "RolledBack")
_MARKS = {"Passed": "✓", "Waived": "~", "Observed": "~", "Failed": "✗", "Blocked": "✗", "Pending": "·", "Stopped": "-"}
_PURPOSES = {"Step": "Open", "Waiver": "Waive", "Escalation": "Reopen"}


def show(run: RunbookRun, output: str = "text") -> None:
    if output == "json":
        echo_json(run.wire())
        return
    status = run.status
    ending = f": {line(status.message or '')}" if status.verdict else line(f" ({status.reason or 'not taken up yet'})")
    width = max((len(each.name) for each in status.steps), default=0)
    blocks = [
        [f"{_styled(status.verdict or status.phase)}{ending}"],
        [text for each in status.steps for text in _step(each, width)],
        layout.facts(_facts(run), 11),
    ]
    click.echo(layout.page(blocks))


def show_answer(submission: Submission, output: str, *, blocks: bool = True, err: bool = False) -> None:
    answer = submission.status
    if output == "json":
        echo_json(submission.wire())
    else:
        reason = line(f" ({answer.reason})") if answer.reason else ""
        click.echo(
            f"{_styled(answer.phase)}{reason}" + (f": {line(answer.message)}" if answer.message else ""), err=err
        )
        for name, text in (("Repair", answer.repair), ("Next", answer.next)):
            if text:
                click.echo(f"  {name}: {line(text)}", err=err)
    exit_if(blocks and answer.phase not in _GOOD)


def show_entry(entry: Entry, output: str = "text") -> None:
    if output == "json":
        echo_json(entry.wire(), indent=None)
        return
    sandbox = f"{entry.sandbox.job} {entry.sandbox.image}" if entry.sandbox else None
    result = entry.verdict or entry.outcome or entry.state or entry.purpose
    words = [entry.type, entry.step, result, entry.by and f"by {entry.by}", sandbox]
    reason = f" ({entry.reason})" if entry.reason not in (None, result) else ""
    message = f": {entry.message}" if entry.message else ""
    click.echo(line(f"{entry.at:%H:%M:%S} {' '.join(filter(None, words))}{reason}{message}"))


def show_output(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.output:
            click.secho(f"── {entry.step} ──", bold=True)
            click.echo("\n".join(lines(entry.output)))


def request_line(asked: PendingApproval) -> str:
    votes = f"{len(asked.approved_by)} of {asked.quorum} approved, until {asked.expires_at}"
    return f"{_PURPOSES[asked.purpose]} step {asked.step} ({votes}): {asked.message}"


def exit_if_failed(runs: Iterable[RunbookRun]) -> None:
    exit_if(any(run.status.phase in (Phase.FAILED, Phase.CANCELLED) for run in runs))


def _styled(word: str) -> str:
    return layout.coloured(word, _GOOD, _BAD)


def _step(step: StepStatus, width: int) -> Iterator[str]:
    yield f"  {_MARKS.get(step.state, '▸')} {step.name:<{width}}  {_styled(step.state)}"
    notes = (("Do", step.instructions), (step.reason, step.message), ("Repair", step.repair))
    yield from (line(f"      {name}: {text.strip()}") for name, text in notes if text)


def _facts(run: RunbookRun) -> Iterator[tuple[str, str]]:
    status, name, state = run.status, run.metadata.name, unverified_state(run, clock.moment())
    if status.digest:
        yield (
            "Runbook",
            f"{run.spec.runbook} at {status.digest[:12]}" + (", in shadow" if status.mode == "Shadow" else ""),
        )
    if status.parameters:
        yield "Parameters", ", ".join(f"{key}={values.text(value)}" for key, value in status.parameters.items())
    for waiver in status.waivers:
        yield "Waived", f"{waiver.step}, by {', '.join(waiver.approved_by)} for {waiver.requested_by}: {waiver.reason}"
    for step in (each for each in state.open if each.state in CLAIMABLE):
        for field in step.task.evidence:
            yield (
                "Evidence",
                f"{step.name} {field.name} ({field.type})" + (f": {field.description}" if field.description else ""),
            )
    for asked in status.approvals:
        yield "Decide", request_line(asked)
        step = state.progress[asked.step]
        if asked.purpose == "Step" and (action := step.task.action):
            yield "", f"It runs, under profile {action.profile}:"
            yield from (("", f"  {each}") for each in action.command.strip().splitlines())
            variables = references.fill("action", action.wire(), state.scope(step))["env"]
            yield from (("", f"with {key}={value}") for key, value in variables.items())
        yield "", f"proofplane approve|reject {name} -n {run.metadata.namespace} --digest {asked.digest[:16]}"
    if status.allowed_tools:
        yield "Tools", ", ".join(status.allowed_tools)
    if status.receipt:
        yield "Receipt", f"proofplane receipt get {run.reference} -n {run.metadata.namespace}"
    elif status.message:
        yield "Next", status.message
