"""`proofplane run` and `proofplane cancel`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session
    from proofplane.api.base import Resource
    from proofplane.api.result import Detail

    Finished = list[tuple[Resource, Detail | None]]


@click.command()
@click.option("-f", "--file", type=click.File("rb"), required=True, help="YAML or JSON; - for stdin.")
@click.option("--local", is_flag=True, help="Run here, unisolated, in place of the cluster.")
@click.option("--repo", type=options.FOLDER, help="With --local, a clone to use in place of the repository.")
@options.output_or_markdown
@options.connection
def run(file: BinaryIO, local: bool, repo: Path | None, output: str, connection: options.Connection) -> None:
    """Submit the resources in a file, show their progress, and wait for them."""
    from proofplane.api import limits, manifests
    from proofplane.api.proofrun import ProofRun
    from proofplane.cli import run_tools
    from proofplane.cli.views import report

    if repo and not local:
        raise click.UsageError("--repo needs --local; `proofplane check --cluster` sends a clone to the cluster")
    resources = manifests.parse(file.read(limits.MANIFEST_BYTES + 1), file.name)
    for resource in resources:
        if connection.namespace and resource.metadata.namespace not in ("", connection.namespace):
            raise click.UsageError(
                f"{resource.metadata.name} is in {resource.metadata.namespace}, not {connection.namespace}"
            )
    if output == "markdown" and not all(each.kind in ("CausalReplay", "SandboxProfile") for each in resources):
        raise click.UsageError("only a CausalReplay prints as Markdown")
    run_tools.check(resources)
    folder = None if file.name == "<stdin>" else Path(file.name).parent
    with terminal.progress() as progress:
        finished = (
            _here(resources, repo, folder, progress)
            if local
            else connection.call(lambda s: _submit(resources, s), progress)
        )
    shown = [each for each in finished if each[0].kind == "EarnedTool"] or finished
    if output == "json":
        items = [resource.wire() for resource, _ in shown]
        terminal.echo_json(items[0] if len(items) == 1 else {"apiVersion": "v1", "kind": "List", "items": items})
    else:
        for resource, detail in shown:
            _show(resource, detail, output)
    report.exit_if_gate_failed(resource for resource, _ in finished if isinstance(resource, ProofRun))
    statuses = (resource.wire()["status"] for resource, _ in finished if not isinstance(resource, ProofRun))
    terminal.exit_if(
        any(status.get("phase") in ("Failed", "Cancelled", "Refused", "Inconclusive") for status in statuses)
    )
    run_tools.exit_if_failed(resource for resource, _ in finished)


def _show(resource: "Resource", detail: "Detail | None", output: str) -> None:
    from proofplane.api.proofrun import ProofRun
    from proofplane.api.replay import CausalReplay
    from proofplane.api.runbookrun import RunbookRun
    from proofplane.api.tool import EarnedTool
    from proofplane.cli.views import replay_report, report, runbook_report, tool_report

    if isinstance(resource, ProofRun) and detail is not None:
        report.show(resource, detail)
    elif isinstance(resource, CausalReplay):
        replay_report.show(resource, output)
    elif isinstance(resource, RunbookRun):
        runbook_report.show(resource)
    elif isinstance(resource, EarnedTool):
        tool_report.show(resource)
    else:
        ready = resource.wire()["status"]["conditions"][0]
        click.echo(terminal.line(f"{resource.reference}: {ready['reason']}: {ready['message']}"))


async def _submit(resources: "list[Resource]", session: "Session") -> "Finished":
    """What was waited for: the runs, or if there are none, the rest."""
    from dataclasses import replace

    from proofplane.adapters.kube.runbook_session import Runbooks
    from proofplane.adapters.tasks import together
    from proofplane.api.base import FINISHED
    from proofplane.api.profile import SandboxProfile
    from proofplane.api.proofrun import ProofRun
    from proofplane.api.replay import CausalReplay
    from proofplane.api.runbook import Runbook
    from proofplane.api.runbookrun import RunbookRun
    from proofplane.api.submissions import Approval, StepClaim
    from proofplane.cli import run_tools

    written = [each.metadata.name for each in resources]
    runbooks = Runbooks(session)
    profiles = await together(*(session.apply(each) for each in resources if isinstance(each, SandboxProfile)))
    declared = await together(*(session.apply(each) for each in resources if isinstance(each, Runbook)))
    proofs = await together(*(session.prove(each) for each in resources if isinstance(each, ProofRun)))
    replays = await together(*(session.replay(each) for each in resources if isinstance(each, CausalReplay)))
    runs = [await runbooks.submit(each) for each in resources if isinstance(each, RunbookRun)]
    for each in declared:
        if each.status.run and each.status.phase not in FINISHED:
            runs.append(await Runbooks(replace(session, namespace=each.metadata.namespace)).get(each.status.run))
    answered: list[Resource] = []
    for submission in resources:
        if isinstance(submission, StepClaim | Approval):
            answered.append(await runbooks.answered(await session.create(submission)))
    waited: Finished = [
        *proofs,
        *((each, None) for each in (*replays, *await together(*map(runbooks.finish, runs)), *answered)),
    ]
    waited += [(each, None) for each in await run_tools.submit(resources, written, session)]
    return waited or [(each, None) for each in (*profiles, *declared)]


def _here(
    resources: "list[Resource]", repo: Path | None, folder: Path | None, progress: Callable[[str], None]
) -> "Finished":
    import asyncio

    from proofplane.adapters.git.checkout import Checkout
    from proofplane.api.proofrun import ProofRun
    from proofplane.api.replay import CausalReplay
    from proofplane.controllers.proofrun.local import LocalExecutor
    from proofplane.controllers.replay.local import LocalReplayer

    runs = [each for each in resources if isinstance(each, ProofRun | CausalReplay)]
    if len(runs) < len(resources):
        raise click.UsageError(
            "only a ProofRun or a CausalReplay runs without a cluster: leave the rest out, or drop --local"
        )
    checkout = Checkout.open(repo) if repo else None
    prover, replayer = LocalExecutor(checkout, progress), LocalReplayer(checkout, folder, progress)
    return [
        asyncio.run(prover.prove(each)) if isinstance(each, ProofRun) else (asyncio.run(replayer.replay(each)), None)
        for each in runs
    ]


@click.command()
@options.any_run
@options.connection
def cancel(run: options.Named, connection: options.Connection) -> None:
    """Stop a run. It ends Cancelled, with a receipt."""
    connection.call(lambda session: session.cancel(*run))
    click.echo(f"{run.kind.lower()}/{run.name} is being cancelled", err=True)
