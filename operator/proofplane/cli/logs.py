"""`proofplane logs`: what a run's sandboxes printed."""

import click

from proofplane.cli import options, stored, terminal


@click.command()
@options.any_run
@options.local
@options.connection
def logs(run: options.Named, local: bool, connection: options.Connection) -> None:
    """Print the end of each sandbox's output, which is kept with the receipt."""
    options.check_local(run, local)
    if run.kind == "RunbookRun":
        from proofplane.api.record import Entry
        from proofplane.cli.views import runbook_report

        runbook_report.show_output(map(Entry.model_validate, stored.record(run.name, connection)))
        return
    outputs: dict[str, str] = {}
    if run.kind == "CausalReplay":
        for each in stored.replay(run.name, local, connection).status.candidates:
            outputs |= {each.name: each.output or ""} | (
                {f"{each.name}'s console": each.console} if each.console else {}
            )
    else:
        outputs = {side.upper(): text for side, text in stored.detail(run, local, connection).output.items()}
    for title, text in outputs.items():
        click.secho(f"── {title} ──", bold=True)
        click.echo("\n".join(terminal.lines(text)))
