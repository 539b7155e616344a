"""`proofplane approve` and `proofplane reject`."""

from typing import TYPE_CHECKING, Literal

import click

from proofplane.cli import options, terminal, tool_choice

if TYPE_CHECKING:
    from proofplane.adapters.kube.runbook_session import Runbooks
    from proofplane.api.runbookrun import PendingApproval, RunbookRun
    from proofplane.api.submissions import Approval


def _command(decision: Literal["Approve", "Reject"], summary: str) -> click.Command:
    @click.command(decision.lower(), help=f"{summary} Exits 1 if the decision does not count.")
    @options.awaiting
    @click.option("--digest", help="The request's digest or its start, as `runbook status` and the webhook give it.")
    @click.option("--step", help="The step, where several wait.")
    @click.option("--waiver", is_flag=True, help="Decide on a waiver. Without this or --digest, none is meant.")
    @options.reason
    @options.output
    @options.connection
    def command(
        subject: options.Named,
        digest: str | None,
        step: str | None,
        waiver: bool,
        reason: str | None,
        output: str,
        connection: options.Connection,
    ) -> None:
        from proofplane.cli.views import runbook_report

        name = subject.name
        if subject.kind == "EarnedTool":
            if decision == "Approve":
                raise click.UsageError(f"a tool is approved by choosing an option: `proofplane tool show {name}`")
            if step or waiver:
                raise click.UsageError("a tool has no steps and no waivers")
            tool_choice.reject(name, digest, reason, output, connection)
            return

        async def decide(runbooks: "Runbooks") -> "Approval":
            run = await runbooks.get(name)
            asked = _request(run, digest, step, waiver)
            click.echo(terminal.line(runbook_report.request_line(asked)), err=True)
            return await runbooks.decide(run, asked, decision, reason)

        runbook_report.show_answer(connection.runbooks(decide), output)

    return command


def _request(run: "RunbookRun", digest: str | None, step: str | None, waiver: bool) -> "PendingApproval":
    """A worker can ask for a waiver at any moment, so one is never chosen by default."""
    from proofplane.api.errors import InputError
    from proofplane.cli.views.runbook_report import request_line

    waiting = run.status.approvals
    meant = [
        each
        for each in waiting
        if (each.digest.startswith(digest) if digest else waiver == (each.purpose == "Waiver"))
        and step in (None, each.step)
    ]
    if len(meant) == 1:
        return meant[0]
    if not waiting:
        raise InputError(f"{run.reference} waits for no decision: it is {run.status.reason or run.status.phase}")
    choices = (f"  --digest {each.digest[:16]}  {terminal.line(request_line(each))}" for each in waiting)
    raise InputError("\n".join([f"{len(meant)} open request(s) of {run.reference} fit; name one:", *choices]))


approve = _command("Approve", "Approve what a run waits for, under your own name.")
reject = _command("Reject", "Reject what a run waits for, or end a tool unused, under your own name.")
