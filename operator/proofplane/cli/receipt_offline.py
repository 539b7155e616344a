"""`proofplane receipt verify` and `note`: what anybody can do with a receipt's file and the public keys."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.api.errors import InputError, VerificationError
from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.api.result import GatePolicy
    from proofplane.receipts.keyring import Keyring
    from proofplane.receipts.lifecycle import Change
    from proofplane.receipts.statement import Predicate

_key = options.key("The public keys' file.", required=True)


@click.command()
@click.argument("file", type=click.File("rb"))
@_key
@click.option(
    "--subject", metavar="DIGEST", help="Fail unless it is about this full commit id, Runbook or manifest digest."
)
@click.option("--verdict", metavar="VERDICT", help="Fail unless it has this verdict. A signed failure verifies too.")
@click.option(
    "--manifest",
    type=options.FILE,
    help="Fail if this file, or the evidence that it pins, is no longer what the receipt was made from.",
)
@click.option(
    "--input",
    "inputs",
    type=click.File("rb"),
    multiple=True,
    help="For a lifecycle receipt, the receipt of a run that it rests on. Repeat it for each.",
)
@options.gate
@options.output
def verify(
    file: BinaryIO,
    pem: BinaryIO,
    subject: str | None,
    verdict: str | None,
    manifest: Path | None,
    inputs: tuple[BinaryIO, ...],
    gate: "GatePolicy",
    output: str,
) -> None:
    """Check a receipt offline. Exits 1 if it does not hold."""
    from proofplane.adapters import receipt_files
    from proofplane.receipts import kinds
    from proofplane.receipts.lifecycle import Change

    bundle, public = receipt_files.bundle(file), receipt_files.keyring(pem)
    signed = kinds.verify(bundle, public, subject=subject, verdict=verdict).statement
    if isinstance(signed.predicate, Change):
        if gate != "Advisory" or manifest:
            raise VerificationError("it records a change of lifecycle, and meets no gate: give the run's own receipt")
        summary = _rechecked(signed.predicate, inputs, public)
    elif inputs:
        raise VerificationError(f"it is a {signed.predicate.kind}'s, and --input is only for a lifecycle receipt")
    else:
        summary = _judged(signed.predicate, gate)
    if manifest:
        _check_manifest(signed.predicate, manifest)
        summary += f"; {manifest} has not drifted"
    if output == "json":
        terminal.echo_json(signed.wire())
    else:
        click.echo(terminal.line(f"Verified: {summary}"))


@click.command()
@click.argument("file", type=click.File("rb"))
@_key
@click.option("--expected-head", metavar="COMMIT", help="Refuse unless it is about this full commit id.")
@click.option("--run-url", metavar="URL", help="A link to where it ran, such as a CI job.")
def note(file: BinaryIO, pem: BinaryIO, expected_head: str | None, run_url: str | None) -> None:
    """Verify a ProofRun's receipt, and print it as a short Markdown note for a reviewer."""
    from proofplane.adapters import receipt_files
    from proofplane.cli.views.note import render
    from proofplane.receipts import kinds
    from proofplane.receipts.proofrun import Proof
    from proofplane.rules.acceptance import commit_of

    found = kinds.verify(receipt_files.bundle(file), receipt_files.keyring(pem))
    predicate = found.statement.predicate
    if not isinstance(predicate, Proof):
        raise InputError(f"{file.name} is the receipt of a {predicate.kind}: a note is made only of a ProofRun's")
    head = commit_of(predicate)
    if expected_head is not None and expected_head.lower() != head:
        raise VerificationError(
            f"the receipt is about {head or 'no commit'}, not {expected_head!r}: give the full id, or check that commit"
        )
    click.echo(render(found, run_url=run_url))


def _rechecked(change: "Change", inputs: tuple[BinaryIO, ...], key: "Keyring") -> str:
    from proofplane.adapters import receipt_files
    from proofplane.receipts import kinds
    from proofplane.receipts.proofrun import Proof
    from proofplane.receipts.replay import Replay
    from proofplane.rules import lifecycle

    given = []
    for file in inputs:
        try:
            found = kinds.verify(receipt_files.bundle(file), key)
        except VerificationError as error:
            raise VerificationError(f"{file.name}: {error}") from None
        if not isinstance(found.statement.predicate, Proof | Replay):
            raise VerificationError(f"{file.name} is not the receipt of a ProofRun or a CausalReplay")
        given.append(lifecycle.Evidence.signed(found))
    lifecycle.recheck(change, given or None)
    source = "the runs' own receipts" if given else "the inputs that it lists"
    name = f"{change.run_kind.lower()}/{change.run.name}"
    return f"{name} became {change.state} at {change.at} ({change.message}), as follows from {source}"


def _judged(predicate: "Predicate", gate: "GatePolicy") -> str:
    """What it says in a line, if it meets the gate."""
    from proofplane.receipts.proofrun import Proof
    from proofplane.receipts.replay import Replay
    from proofplane.receipts.runbookrun import Execution
    from proofplane.rules.gate import unmet_demands
    from proofplane.rules.replay.verdict import meets

    if not isinstance(predicate, Proof | Replay | Execution):
        from proofplane.cli.views.tool_report import receipt_line

        if gate != "Advisory":
            raise VerificationError(f"this {predicate.kind} receipt has no witness or judge; --verdict is its gate")
        return receipt_line(predicate)
    name, result = f"{predicate.kind.lower()}/{predicate.run.name}", predicate.result
    ended = f"ended {result.verdict} ({result.reason})"
    if isinstance(predicate, Execution):
        if gate != "Advisory":
            raise VerificationError("it is a RunbookRun's, and has no witness or judge; --verdict Verified is its gate")
        waivers = (
            f"; {each.step} was waived by {', '.join(each.approved_by)}: {each.reason}"
            for each in predicate.result.waivers
        )
        return f"{name} {ended}, {len(predicate.record)} entries in an unbroken chain{''.join(waivers)}"
    network = f", isolation {predicate.result.isolation.network}" if predicate.result.isolation else ""
    if isinstance(predicate, Replay):
        supplied = predicate.result.evidence == "Supplied"
        if not meets(gate, predicate.result):
            raise VerificationError(
                f"a CausalReplay meets only --require-witness, if it was run and earned that; this one {ended}"
            )
        return f"{name} {ended}{', on evidence that was supplied and not executed' if supplied else network}"
    if gate != "Advisory" and (unmet := list(unmet_demands(gate, predicate.spec, predicate.result))):
        raise VerificationError("; ".join(unmet))
    about = f" at {predicate.result.source.head_label}" if predicate.result.source else ""
    return f"{name}{about} {ended}{network}"


def _check_manifest(predicate: "Predicate", path: Path) -> None:
    from proofplane.adapters import evidence_files
    from proofplane.api import limits, manifests
    from proofplane.rules import drift

    with path.open("rb") as file:
        resources = manifests.parse(file.read(limits.MANIFEST_BYTES + 1), str(path), among_others=True)
    if replay := drift.check(predicate, resources):
        evidence_files.read(path.parent, replay)
