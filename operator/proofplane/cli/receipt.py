"""`proofplane receipt`: fetching what a run leaves behind, and the keys that it is checked with."""

from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.api.errors import InputError, VerificationError
from proofplane.cli import options, stored, terminal
from proofplane.cli.export import export
from proofplane.cli.receipt_offline import note, verify

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session
    from proofplane.receipts.keyring import Keyring


@click.group(commands=[export, note, verify])
def receipt() -> None:
    """Fetch, verify and export signed receipts."""


@receipt.command()
@options.run_or_tool
@click.option(
    "--detail", is_flag=True, help="Print the verified detail in place of the bundle: every test, or the record."
)
@click.option("--lifecycle", is_flag=True, help="Print the receipt of the last change in its lifecycle instead.")
@options.local
@options.connection
def get(run: options.Named, detail: bool, lifecycle: bool, local: bool, connection: options.Connection) -> None:
    """Print a run's or a tool's receipt, a Sigstore bundle. It outlives the run."""
    from proofplane.adapters import local_store

    if lifecycle and (detail or local or run.kind in ("RunbookRun", "EarnedTool")):
        raise click.UsageError("--lifecycle is for a ProofRun or a CausalReplay on a cluster, without --detail")
    options.check_local(run, local)
    if lifecycle:
        click.echo(connection.call(lambda session: _last_change(run, session)))
    elif detail and run.kind == "RunbookRun":
        terminal.echo_json(stored.record(run.name, connection))
    elif detail and run.kind == "EarnedTool":
        from proofplane.receipts.tool import Use

        terminal.echo_json(connection.call(lambda session: session.receipt(Use, run.name)).statement.predicate.wire())
    elif detail and run.kind == "CausalReplay":
        terminal.echo_json(stored.replay(run.name, local, connection).status.wire())
    elif detail:
        terminal.echo_json(stored.detail(run, local, connection).wire())
    else:
        click.echo(local_store.load(*run)[0] if local else connection.call(lambda session: session.bundle(*run)))


@receipt.command()
@click.option("--list", "listed", is_flag=True, help="Print each key's fingerprint and state instead.")
@click.option("--signer-of", type=click.File("rb"), metavar="FILE", help="Print only the key that this receipt names.")
@options.local
@options.connection
def key(listed: bool, signer_of: BinaryIO | None, local: bool, connection: options.Connection) -> None:
    """Print the public keys: the signing one, then earlier ones. Pin them where receipts are checked."""
    from proofplane.adapters import local_store, receipt_files
    from proofplane.receipts.envelope import pem_of

    if listed and signer_of:
        raise click.UsageError("give --list or --signer-of, not both")
    ring, revoked = (local_store.keyring(), frozenset[str]()) if local else connection.call(_published)
    if listed:
        present, *earlier = ring.fingerprints
        for state, fingerprints in {"Signing": [present], "Trusted": earlier, "Revoked": sorted(revoked)}.items():
            for each in fingerprints:
                click.echo(terminal.line(f"{each} {state}"))
    else:
        click.echo(pem_of(ring.signer(receipt_files.bundle(signer_of))) if signer_of else ring.pem, nl=False)


async def _published(session: "Session") -> "tuple[Keyring, frozenset[str]]":
    from proofplane.adapters.kube import keys

    found = await keys.read_published(session.kube, session.operator_namespace)
    return found.ring, found.revoked


async def _last_change(run: options.Named, session: "Session") -> str:
    """Of this very run, not of an earlier one with its name. A lifecycle only moves on, so the strongest is last."""
    from contextlib import suppress

    from proofplane.adapters.kube import receipt_store
    from proofplane.receipts import statement
    from proofplane.receipts.lifecycle import Change
    from proofplane.rules.lifecycle import strength

    own = statement.unverified_digest(await session.bundle(*run))
    public, changes = await session.keyring(), []
    for bundle in (await receipt_store.bundles(session.kube, session.namespace, Change.kind, run.name)).values():
        with suppress(VerificationError):
            changes.append(statement.verify(bundle, public, Change, subject=own))
    if not changes:
        raise InputError(
            f"{run.kind.lower()}/{run.name} has no lifecycle receipt: it has not left Current, or the copy was deleted"
        )
    return max(changes, key=lambda each: strength(each.statement.predicate.state)).bundle
