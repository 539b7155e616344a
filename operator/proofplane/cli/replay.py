"""`proofplane replay`: work with CausalReplays."""

from typing import BinaryIO

import click

from proofplane.cli import options, stored, terminal


@click.group()
def replay() -> None:
    """Put explanations of a failure to the test."""


@replay.command()
@click.argument("trace", type=click.File("rb"))
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", help="The result's form.")
@click.option("--name", default="draft", show_default=True, help="The CausalReplay's name.")
def draft(trace: BinaryIO, output: str, name: str) -> None:
    """Turn a JSON or JSON Lines failure trace, or - for stdin, into a CausalReplay for a person to complete.

    A draft is never evidence. Exits 2 if no failure is found.
    """
    from proofplane.api import limits
    from proofplane.api.base import is_name
    from proofplane.rules.traces import drafting, evidence

    if not is_name(name):
        raise click.BadParameter("expected up to 63 lower-case letters, digits, inner '-' and '.'", param_hint="--name")
    found = evidence.gather(trace.read(limits.TRACE_BYTES + 1), getattr(trace, "name", "<stdin>"))
    manifest = drafting.manifest(found, name)
    if output == "json":
        terminal.echo_json({"evidence": found.wire(), "draft": manifest})
    else:
        # A manifest is UTF-8 whatever the locale.
        click.echo(drafting.as_yaml(found, manifest).encode(), nl=False)


@replay.command()
@options.replay_run
@options.local
@options.output_or_markdown
@options.connection
def show(name: str, local: bool, output: str, connection: options.Connection) -> None:
    """Print a finished replay's table, from its verified receipt."""
    from proofplane.cli.views import replay_report

    replay_report.show(stored.replay(name, local, connection), output)


@replay.command()
@click.argument("files", nargs=-1, required=True, type=click.File("rb"))
def lint(files: tuple[BinaryIO, ...]) -> None:
    """Check the designs in files, and print each one's digest. Exits 2 on a fault."""
    from proofplane.api.replay import CausalReplay
    from proofplane.cli.linting import lint_files
    from proofplane.rules.replay import design

    lint_files(
        files, CausalReplay, lambda each: design.faults(each.spec), lambda each: f"design {design.digest(each.spec)}"
    )
