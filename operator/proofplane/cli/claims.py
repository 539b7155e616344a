"""`proofplane claims`: the claim matrix, from verified receipts and never from a status."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.api.errors import InputError
from proofplane.cli import given_receipts, options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session
    from proofplane.receipts.keyring import Keyring
    from proofplane.rules.matrix import Signed, Verified


@click.command()
@given_receipts.files
@given_receipts.key
@options.some_runs
@click.option("--claim", "names", metavar="NAME", multiple=True, help="Show only this claim. Can be repeated.")
@click.option("--graph", is_flag=True, help="Also show how the results bear on each other.")
@options.live
@options.local
@options.output_or_markdown
@options.connection
def claims(
    files: tuple[Path, ...],
    pem: BinaryIO | None,
    runs: list[options.Named],
    names: tuple[str, ...],
    graph: bool,
    live: bool,
    local: bool,
    output: str,
    connection: options.Connection,
) -> None:
    """Show what receipts say of each claim: those in FILES or folders, the local ones, or the namespace's.

    A receipt that does not verify is reported and not counted, and the exit code is then 1.
    """
    from proofplane.adapters.git import tracking
    from proofplane.cli.views import claims_report
    from proofplane.rules import matrix, matrix_document

    verified = _gather(files, pem, local, connection)
    for origin, cause in verified.refused.items():
        click.echo(terminal.line(f"Not counted: {origin}: {cause}"), err=True)
    shown = _select(verified, runs, names)
    lifecycles = matrix.lifecycles(verified, tracking.look(matrix.wanted_refs(shown.values())) if live else {})
    claims_report.show(matrix_document.document(verified, lifecycles, shown.keys(), names, graph=graph), output)
    terminal.exit_if(bool(verified.refused))


def _gather(files: tuple[Path, ...], pem: BinaryIO | None, local: bool, connection: options.Connection) -> "Verified":
    from proofplane.adapters import receipt_files
    from proofplane.rules import matrix

    files, key = given_receipts.resolve(files, pem, local)
    if key is None or not (files or local):
        return connection.call(lambda session: _of_namespace(session, key))
    return matrix.verify({str(each): receipt_files.bundle_at(each) for each in files}, key)


async def _of_namespace(session: "Session", key: "Keyring | None") -> "Verified":
    from proofplane.adapters.kube import receipt_store
    from proofplane.rules import matrix

    bundles: dict[str, str] = {}
    for kind in ("ProofRun", "CausalReplay", "Lifecycle"):
        found = await receipt_store.bundles(session.kube, session.namespace, kind)
        bundles |= {f"configmap/{name}": bundle for name, bundle in found.items()}
    return matrix.verify(bundles, key or await session.keyring(), session.namespace)


def _select(verified: "Verified", runs: list[options.Named], names: tuple[str, ...]) -> "dict[str, Signed]":
    """It only narrows what is shown: a run that is left out still supersedes and conflicts."""
    chosen = {
        digest: run
        for digest, run in verified.runs.items()
        if (not runs or (run.evidence.kind, run.evidence.run.name) in runs)
        and any(not names or each.claim.name in names for each in run.evidence.bearings)
    }
    bearings = [each for run in chosen.values() for each in run.evidence.bearings]
    for kind, name in sorted(set(runs) - {(each.kind, each.run.name) for each in bearings}):
        raise InputError(f"no verified receipt of {kind.lower()}/{name} bears on {' or '.join(names) or 'a claim'}")
    for name in sorted(set(names) - {each.claim.name for each in bearings}):
        raise InputError(f"no verified receipt{' of those runs' if runs else ''} bears on claim {name}")
    return chosen
