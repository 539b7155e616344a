"""`proofplane evidence`: the completion gate, with no cluster."""

import functools
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.api.journal import Action, Decision, Entry, Scope, Stage
    from proofplane.evidence import Assessment, Evidence

Opener = Callable[[], "Evidence"]
_pin = click.option("--pin", metavar="SHA256", help="Accept only the contract with this digest, as `status` prints it.")


def _workspace(command: options.Command) -> options.Command:
    @click.option("--repo", type=Path, default=".", metavar="DIR", help="A folder in the working tree.")
    @click.option("-f", "--contract", type=Path, metavar="FILE", help="By default evidence.yaml at the tree's root.")
    @options.output
    @functools.wraps(command)
    def with_workspace(repo: Path, contract: Path | None, **others: Any) -> None:
        def opened() -> "Evidence":
            from proofplane.evidence import CONTRACT, Evidence

            return Evidence(repo, contract.absolute() if contract else CONTRACT)

        command(opened, **others)

    return with_workspace


@click.group()
def evidence() -> None:
    """Decide whether recorded evidence still supports "done" for this working tree."""


@evidence.command()
@click.option("--command", help="Write a contract whose verifier is this shell command.")
@click.option("--task", default="task", show_default=True, help="The task's name in a new contract.")
@_workspace
def init(opened: Opener, command: str | None, task: str, output: str) -> None:
    """Record the state that the contract's task starts from."""
    _recorded([opened().init(command, task)], output)


@evidence.command()
@click.argument("stage", type=click.Choice(["baseline", "final"]))
@click.option("--verifier", help="Only this one.")
@click.option(
    "--scope", type=click.Choice(["full", "targeted"]), help="By default the scope that the contract demands."
)
@_workspace
def run(opened: Opener, stage: "Stage", verifier: str | None, scope: "Scope | None", output: str) -> None:
    """Run verifiers and record their receipts. Exits 1 unless each baseline failed, or each final run passed."""
    from proofplane.api.journal import Run
    from proofplane.evidence import outcome

    entries = opened().run(stage, verifier, scope, lambda text: click.echo("\n".join(terminal.lines(text)), err=True))
    runs = [(entry, entry.event) for entry in entries if isinstance(entry.event, Run)]
    if output == "json":
        terminal.echo_json([asdict(entry) | {"outcome": outcome(receipt)} for entry, receipt in runs])
    else:
        for entry, receipt in runs:
            click.echo(f"{receipt.verifier}: {outcome(receipt)}, expected {receipt.expect} (entry {entry.index})")
    terminal.exit_if(any(outcome(receipt) != receipt.expect for _, receipt in runs))


@evidence.command()
@click.argument("action", type=click.Choice(["read", "search", "edit"]))
@click.argument("paths", nargs=-1, required=True, type=Path)
@_workspace
def observe(opened: Opener, action: "Action", paths: tuple[Path, ...], output: str) -> None:
    """Record that files were read, found by a search, or edited."""
    repo = click.get_current_context().params["repo"]
    _recorded(opened().observe(action, *((repo / path).absolute() for path in paths)), output)


@evidence.command()
@click.argument("decision", type=click.Choice(["accepted", "rejected"]))
@click.argument("note", default="")
@click.option("--reviewer", default="", help="By default the login name.")
@click.option("--state", help="The content digest that was reviewed, 12 characters or more. Any other is refused.")
@_workspace
def review(opened: Opener, decision: "Decision", note: str, reviewer: str, state: str | None, output: str) -> None:
    """Record a decision on exactly this state."""
    _recorded([opened().review(decision, note, reviewer, state)], output)


@evidence.command()
@click.argument("revision", default="HEAD")
@_workspace
def statement(opened: Opener, revision: str, output: str) -> None:
    """Keep a commit's message, as a statement and never as proof."""
    _recorded([opened().statement(revision)], output)


@evidence.command()
@click.argument("file", type=click.File("rb"))
@_workspace
def trace(opened: Opener, file: IO[bytes], output: str) -> None:
    """Keep the structure of a Pi or Codex trace (- for stdin), with none of its text, and never as proof."""
    entry = opened().trace(file)
    _recorded([entry], output)
    if output != "json" and entry.event.type == "trace":
        counts = Counter(f"{step.kind} {step.outcome or ''}".strip() for step in entry.event.steps)
        click.echo(f"{entry.event.format}: {counts.total()} steps, {entry.event.unknown} events not understood")
        for name, count in sorted(counts.items()):
            click.echo(f"{count:7} {name}")


@evidence.command()
@_pin
@_workspace
def status(opened: Opener, pin: str | None, output: str) -> None:
    """Print what is established and what is missing."""
    _show(opened().assess(pin), output)


@evidence.command()
@_pin
@click.option("--hook", is_flag=True, help="Act as a coding agent's stop hook: read its payload, and exit 2 to block.")
@_workspace
def gate(opened: Opener, pin: str | None, hook: bool, output: str) -> None:
    """As `status`, but exits 1 unless the task is complete."""
    if hook:
        sys.exit(_stop_hook(opened, pin))
    result = opened().assess(pin)
    _show(result, output)
    terminal.exit_if(not result.complete)


@evidence.command()
@_workspace
def export(opened: Opener, output: str) -> None:
    """Print the findings with the entries that they cite. Always JSON."""
    terminal.echo_json(opened().export())


def _stop_hook(opened: Opener, pin: str | None) -> int:
    from proofplane.api import limits

    repeated = False
    try:
        repeated = json.loads(sys.stdin.buffer.read(limits.HOOK_PAYLOAD_BYTES)).get("stop_hook_active") is True
        result = opened().assess(pin)
        if result.complete:
            return 0
        reason = "\n".join(map(terminal.line, _lines(result)))
    except Exception as error:  # Agents take any exit code but 2 for leave to stop.
        reason = terminal.line(f"Incomplete, because the gate could not decide: {error}")
    if repeated:
        # Some gaps only a person can close, so blocking again could loop.
        terminal.echo_json({"systemMessage": reason})
        return 0
    click.echo(reason, err=True)
    return 2


def _recorded(entries: "list[Entry]", output: str) -> None:
    if output == "json":
        terminal.echo_json([asdict(entry) for entry in entries])
    else:
        click.echo("\n".join(f"Entry {entry.index}: {entry.event.type}, task {entry.task}" for entry in entries))


def _show(result: "Assessment", output: str) -> None:
    if output == "json":
        terminal.echo_json(asdict(result))
    else:
        click.echo("\n".join(map(terminal.line, _lines(result))))


def _lines(result: "Assessment") -> Iterator[str]:
    yield f"{'Complete' if result.complete else 'Incomplete'}: {result.task} at {result.state.content[:12]}"
    for finding in result.findings:
        yield f"  ok  {finding.message}"
    for gap in result.gaps:
        yield f"  gap {gap.code}: {gap.message}"
        yield f"      {gap.repair}"
    if result.recall:
        yield f"Recall: {result.recall.read} of {result.recall.gold} gold files"
    yield f"Contract: {result.contract}"
