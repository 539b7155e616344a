"""`proofplane runbook`: start a run, claim its steps, and see where it stands."""

from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options, terminal
from proofplane.cli.guard import guard

if TYPE_CHECKING:
    from proofplane.adapters.kube.runbook_session import Runbooks
    from proofplane.api.runbookrun import RunbookRun
    from proofplane.api.submissions import StepClaim


@click.group(commands=[guard])
def runbook() -> None:
    """Start and work through a procedure whose steps advance only on verifiers."""


@runbook.command()
@click.argument("name", metavar="RUNBOOK")
@click.option(
    "-p", "--param", "parameters", multiple=True, callback=options.pairs, metavar="NAME=VALUE", help="A parameter."
)
@click.option("--name", "run_name", help="The run's name. By default the Runbook's, with a suffix.")
@click.option("--wait", is_flag=True, help="Wait for the run's end, and exit 1 unless it succeeds.")
@options.output
@options.connection
def start(
    name: str, parameters: dict[str, str], run_name: str | None, wait: bool, output: str, connection: options.Connection
) -> None:
    """Start a run, and print its name."""
    from proofplane.cli.views import runbook_report

    async def begin(runbooks: "Runbooks") -> "RunbookRun":
        run = await runbooks.start(name.removeprefix("runbook/"), parameters, run_name)
        return await runbooks.finish(run) if wait else run

    with terminal.progress() as progress:
        run = connection.runbooks(begin, progress)
    if wait or output == "json":
        runbook_report.show(run, output)
    else:
        click.echo(run.metadata.name)
        click.echo(terminal.line(f"{run.status.reason}: {run.status.message}"), err=True)
    runbook_report.exit_if_failed([run])


@runbook.command()
@options.runbook_run
@click.argument("step")
@click.option(
    "-e", "--evidence", multiple=True, callback=options.pairs, metavar="NAME=VALUE", help="A field of evidence."
)
@click.option("--waive", is_flag=True, help="Ask for the step to be waived, unverified. It needs --reason.")
@options.reason
@options.output
@options.connection
def claim(
    name: str,
    step: str,
    evidence: dict[str, str],
    waive: bool,
    reason: str | None,
    output: str,
    connection: options.Connection,
) -> None:
    """Say that a step is done, and wait for its verifiers. Exits 1 unless they pass it."""
    from proofplane.cli.views import runbook_report

    if waive and not (reason or "").strip():
        raise click.UsageError("a waiver needs a --reason")
    spec = {"step": step, "evidence": evidence, "intent": "Waive" if waive else "Done", "reason": reason}

    async def send(runbooks: "Runbooks") -> "tuple[RunbookRun, StepClaim]":
        run = await runbooks.get(name)
        return run, await runbooks.answered(await runbooks.claim(run, spec))

    run, answered = connection.runbooks(send)
    runbook_report.show_answer(answered, output, blocks=run.status.mode != "Shadow")


@runbook.command()
@options.runbook_run
@options.output
@options.connection
def status(name: str, output: str, connection: options.Connection) -> None:
    """Show each step, what is asked of whom, and what to do next."""
    from proofplane.cli.views import runbook_report

    runbook_report.show(connection.runbooks(lambda runbooks: runbooks.get(name)), output)


@runbook.command()
@options.runbook_run
@options.output
@options.connection
def watch(name: str, output: str, connection: options.Connection) -> None:
    """Print each decision, one a line, up to the run's end. Exits 1 unless it succeeds."""
    from proofplane.cli.views import runbook_report

    async def tail(runbooks: "Runbooks") -> bool:
        async for entry in runbooks.entries(await runbooks.get(name)):
            runbook_report.show_entry(entry, output)
        return entry.phase == "Succeeded"

    terminal.exit_if(not connection.runbooks(tail))


@runbook.command()
@options.runbook_run
@options.connection
def cancel(name: str, connection: options.Connection) -> None:
    """Stop a run, and any action that is under way. Nothing is rolled back."""
    connection.call(lambda session: session.cancel("RunbookRun", name))
    click.echo(f"runbookrun/{name} is being cancelled", err=True)


@runbook.command()
@click.argument("files", nargs=-1, required=True, type=click.File("rb"))
def lint(files: tuple[BinaryIO, ...]) -> None:
    """Check the Runbooks in files as the cluster would, and print each one's digest. Exits 2 on a fault."""
    from proofplane.api.runbook import Runbook
    from proofplane.cli.linting import lint_files
    from proofplane.rules.runbook import lint, plan

    lint_files(
        files,
        Runbook,
        lambda each: lint.faults(each.spec),
        lambda each: f"{len(each.spec.steps)} step(s), digest {plan.digest(each.spec)}",
    )
