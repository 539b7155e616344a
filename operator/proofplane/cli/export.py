"""`proofplane receipt export`: receipts to an archive, and old runs out of the cluster."""

import re
from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session
    from proofplane.controllers.retention.sweep import Outcome

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DEFAULT_AGE = timedelta(days=30)


def _age(_: click.Context, __: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,5})([smhd])", text)):
        raise click.BadParameter(f"expected up to five digits and one of s, m, h and d, as in 30d; got {text!r}")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


@click.command()
@click.argument("namespaces", nargs=-1)
@click.option("--to", "location", required=True, metavar="FOLDER|s3://BUCKET/PREFIX", help="The archive.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Of every namespace.")
@click.option("--prune", is_flag=True, help="Then delete old runs and their receipts, unless they are still needed.")
@click.option("--older-than", callback=_age, metavar="AGE", help="With --prune: since the run ended.  [default: 30d]")
@click.option("--dry-run", is_flag=True, help="Say what would happen. Write and delete nothing.")
@options.key("The public keys' file. Can be repeated. By default the cluster's own.", multiple=True)
@options.output
@options.connection
def export(
    namespaces: tuple[str, ...],
    location: str,
    all_namespaces: bool,
    prune: bool,
    older_than: timedelta | None,
    dry_run: bool,
    pems: tuple[BinaryIO, ...],
    output: str,
    connection: options.Connection,
) -> None:
    """Copy the receipts of a namespace, or of NAMESPACES, to an archive, and read each back.

    A run whose receipts do not verify, here or there, is reported and not pruned, and the exit code is then 1.
    """
    from proofplane.adapters import clock, receipt_files
    from proofplane.adapters.archive.receipts import Archive
    from proofplane.api.base import is_name
    from proofplane.controllers.retention.exporting import Exporter
    from proofplane.controllers.retention.sweep import sweep

    namespaces += () if connection.namespace is None else (connection.namespace,)
    if older_than is not None and not prune:
        raise click.UsageError("--older-than is for --prune: every receipt is exported, whatever its age")
    if all_namespaces and namespaces:
        raise click.UsageError("give namespaces or --all-namespaces, not both")
    for name in (name for name in namespaces if not is_name(name)):
        raise click.UsageError(f"{name!r} is not a namespace's name")
    archive, keys = Archive.at(location), receipt_files.keyring(*pems) if pems else None
    cutoff = clock.moment() - (_DEFAULT_AGE if older_than is None else older_than) if prune else None

    async def run(session: "Session") -> "list[Outcome]":
        pinned = keys or await session.keyring()
        exporter = Exporter(session.kube, session.operator_namespace, archive, pinned, dry_run)
        outcomes = []
        async for each in sweep(exporter, [""] if all_namespaces else namespaces or [session.namespace], cutoff):
            outcomes.append(each)
            if output == "text" and each.fate != "Exported" and each.reason != "Recent":
                fate = "Would prune" if dry_run and each.fate == "Pruned" else each.fate
                why = f": {each.reason}: {each.message}" if each.reason else ""
                click.echo(terminal.line(f"{fate} {each.namespace}/{each.run}{why}"))
            if len(outcomes) % 1000 == 0:
                click.echo(f"{len(outcomes)} runs so far", err=True)
        return outcomes

    outcomes = connection.call(run)
    if output == "json":
        terminal.echo_json({"dryRun": dry_run, "runs": [each._asdict() for each in outcomes]})
    else:
        click.echo(terminal.line(_summary(outcomes, location, prune, dry_run)))
    terminal.exit_if(any(each.fate == "Refused" for each in outcomes))


def _summary(outcomes: "list[Outcome]", location: str, prune: bool, dry_run: bool) -> str:
    fates, new = Counter(each.fate for each in outcomes), sum(each.written > 0 for each in outcomes)
    parts = [f"{len(outcomes) - fates['Refused']} run(s) in {location}, {new} of them new"]
    if prune:
        kept = Counter(each.reason for each in outcomes if each.fate == "Kept")
        reasons = ", ".join(f"{count} {reason}" for reason, count in kept.most_common())
        parts += [f"{fates['Pruned']} pruned", f"{fates['Kept']} kept" + (f" ({reasons})" if kept else "")]
    parts += [f"{fates['Refused']} refused"] if fates["Refused"] else []
    return ("Nothing was changed. It would be: " if dry_run else "") + "; ".join(parts)
