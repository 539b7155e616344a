"""`proofplane receipt` and `proofplane logs`: what a run leaves behind."""

from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.api.result import Detail, GatePolicy

_local = click.option("--local", is_flag=True, help="Of runs made on this machine, which have a key of their own.")


@click.group()
def receipt() -> None:
    """Fetch and verify signed receipts."""


@receipt.command()
@options.run_name
@click.option(
    "--detail", is_flag=True, help="Print the verified detail in place of the bundle: every test, and output."
)
@_local
@options.target
def get(name: str, detail: bool, local: bool, target: options.Target) -> None:
    """Print a run's receipt, a Sigstore bundle. It outlives the run."""
    from proofplane.adapters import local_store

    if detail:
        terminal.echo_json(_detail(name, local, target).wire())
    else:
        click.echo(local_store.load(name)[0] if local else target.call(lambda session: session.bundle(name)))


@receipt.command()
@_local
@options.target
def key(local: bool, target: options.Target) -> None:
    """Print the public key. Pin it where receipts are checked."""
    from proofplane.adapters import local_store
    from proofplane.receipts.envelope import public_pem

    pem = public_pem(local_store.signing_key()) if local else target.call(lambda session: session.public_key())
    click.echo(pem, nl=False)


@receipt.command()
@click.argument("file", type=click.File("rb"))
@click.option("--key", "pem", type=click.File("rb"), required=True, metavar="PEM", help="The public key's file.")
@click.option("--subject", metavar="DIGEST", help="Fail unless it is about this commit: a full id, or its SHA-256.")
@click.option("--verdict", metavar="VERDICT", help="Fail unless it has this verdict. A signed failure verifies too.")
@options.gate
@options.output
def verify(
    file: BinaryIO, pem: BinaryIO, subject: str | None, verdict: str | None, gate: "GatePolicy", output: str
) -> None:
    """Check a receipt offline. Exits 1 if it does not hold."""
    from proofplane.api import limits
    from proofplane.api.errors import InputError, VerificationError
    from proofplane.receipts import envelope, statement
    from proofplane.rules.gate import unmet_demands

    bundle = file.read(limits.BUNDLE_BYTES + 1)
    if len(bundle) > limits.BUNDLE_BYTES:
        raise InputError(f"{file.name} is larger than any receipt: the limit is {limits.BUNDLE_BYTES} bytes")
    public = envelope.load_public_key(pem.read(limits.BUNDLE_BYTES))
    verified = statement.verify(bundle.decode("utf-8-sig", "replace"), public, subject=subject, verdict=verdict)
    predicate = verified.statement.predicate
    if gate != "Advisory" and (unmet := list(unmet_demands(gate, predicate.spec, predicate.result))):
        raise VerificationError("; ".join(unmet))
    if output == "json":
        terminal.echo_json(verified.statement.wire())
        return
    run, result = predicate.run, predicate.result
    about = f" at {result.source.head.commit[:12]}" if result.source else ""
    network = f", isolation {result.isolation.network}" if result.isolation else ""
    click.echo(terminal.line(f"Verified: proofrun/{run.name}{about} ended {result.verdict} ({result.reason}){network}"))


@click.command()
@options.run_name
@_local
@options.target
def logs(name: str, local: bool, target: options.Target) -> None:
    """Print the end of each side's output, which is kept with the receipt."""
    for side, text in _detail(name, local, target).output.items():
        click.secho(f"── {side.upper()} ──", bold=True)
        click.echo("\n".join(terminal.lines(text)))


def _detail(name: str, local: bool, target: options.Target) -> "Detail":
    from proofplane.adapters import local_store
    from proofplane.receipts import statement

    if not local:
        return target.call(lambda session: session.detail(name))
    bundle, packed = local_store.load(name)
    return statement.open_detail(statement.verify(bundle, local_store.signing_key().public_key()), packed)
