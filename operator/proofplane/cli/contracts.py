"""`proofplane contracts`: a suite that pins receipts."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.api.errors import InputError, VerificationError
from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.api.base import Json
    from proofplane.api.suite import Suite
    from proofplane.receipts.keyring import Keyring


@click.command()
@click.argument("path", metavar="SUITE", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("receipts", nargs=-1, type=options.FILE)
@options.key("The public keys' file. With a suite's own, those in both count.")
@click.option("--init", is_flag=True, help="Write a new SUITE that pins all that RECEIPTS say.")
@options.live
@options.output
def contracts(
    path: Path, receipts: tuple[Path, ...], pem: BinaryIO | None, init: bool, live: bool, output: str
) -> None:
    """Check that receipts are the ones that a suite pins. Exits 1 on any mismatch."""
    from proofplane.adapters import receipt_files

    key = receipt_files.keyring(pem) if pem else None
    if init:
        if not (receipts and key) or live:
            raise click.UsageError("--init needs RECEIPTS and --key, and takes no --live")
        _write(path, receipts, key)
        return
    if receipts:
        raise click.UsageError("a suite names its own receipts; give RECEIPTS only with --init")
    found = _check(path, key, live=live)
    if output == "json":
        terminal.echo_json(found)
    else:
        _show(found)
    terminal.exit_if(not found["holds"])


def _check(path: Path, key: "Keyring | None", *, live: bool) -> "Json":
    from proofplane.adapters import receipt_files
    from proofplane.adapters.git import tracking
    from proofplane.api import limits
    from proofplane.api.suite import parse
    from proofplane.rules import matrix
    from proofplane.rules.suite import mismatches

    with path.open("rb") as file:
        suite = parse(file.read(limits.MANIFEST_BYTES + 1), str(path))
    names = dict.fromkeys([*(each.receipt for each in suite.contracts), *suite.related])
    bundles = {name: receipt_files.bundle_at(receipt_files.within(path.parent, name)) for name in names}
    verified = matrix.verify(bundles, _pinned(suite, key))
    digests = [verified.digests.get(each.receipt) for each in suite.contracts]
    wanted = matrix.wanted_refs(verified.runs[each] for each in digests if each)
    lifecycles = matrix.lifecycles(verified, tracking.look(wanted) if live else {})
    results = []
    for contract, digest in zip(suite.contracts, digests, strict=True):
        faults = list(mismatches(contract, verified, lifecycles))
        result = {"name": contract.name, "holds": not faults, "mismatches": faults, "byDigest": bool(contract.sha256)}
        results.append(result | ({"lifecycle": lifecycles[digest].brief()} if digest else {}))
    refused = {name: verified.refused[name] for name in suite.related if name in verified.refused}
    return {"holds": not refused and all(each["holds"] for each in results), "contracts": results, "refused": refused}


def _pinned(suite: "Suite", given: "Keyring | None") -> "Keyring":
    """Where both pin keys, only those that they agree on."""
    from proofplane.receipts.keyring import Keyring

    own = None if suite.key is None else Keyring.parse(suite.key)
    key = own.shared_with(given) if own and given else given or own
    if key and not key.keys:
        raise VerificationError("the suite pins another key than --key")
    if key is None:
        raise InputError("no key is pinned: put its PEM text under `key` in the suite, or give --key")
    return key


def _show(found: "Json") -> None:
    for each in found["contracts"]:
        lifecycle = each.get("lifecycle", {})
        notes = [lifecycle.get("state"), lifecycle.get("ref"), None if each["byDigest"] else "not pinned by digest"]
        notes += [lifecycle.get("message")] if lifecycle.get("ref") == "Unresolved" else []
        mark = click.style("✓", fg="green") if each["holds"] else click.style("✗", fg="red")
        click.echo(f"{mark} {each['name']}  {terminal.line(', '.join(filter(None, notes)))}".rstrip())
        for fault in each["mismatches"]:
            click.echo(f"    {terminal.line(fault)}")
    for name, cause in found["refused"].items():
        click.echo(f"{click.style('✗', fg='red')} {terminal.line(f'related receipt {name}: {cause}')}")
    click.echo(f"\n{sum(each['holds'] for each in found['contracts'])} of {len(found['contracts'])} contract(s) hold")


def _write(path: Path, receipts: tuple[Path, ...], key: "Keyring") -> None:
    import yaml

    from proofplane.adapters import receipt_files
    from proofplane.api import limits
    from proofplane.rules import matrix
    from proofplane.rules.suite import draft

    if path.exists():
        raise InputError(f"{path} exists: name a new file, and compare the two")
    folder = path.parent.resolve()
    files = [receipt_files.within(folder, each.absolute()) for each in receipts]
    bundles = {each.relative_to(folder).as_posix(): receipt_files.bundle_at(each) for each in files}
    verified = matrix.verify(bundles, key)
    if verified.refused:
        raise VerificationError("; ".join(f"{name}: {cause}" for name, cause in verified.refused.items()))
    if not verified.runs:
        raise InputError("none of these is the receipt of a ProofRun or a CausalReplay")
    fields = draft(verified, list(bundles), key.pem).wire()
    block = "".join(f"  {each}\n" for each in fields.pop("key").splitlines())
    text = f"key: |\n{block}{yaml.dump(fields, Dumper=yaml.CSafeDumper, sort_keys=False, width=120)}".encode()
    if len(text) > limits.MANIFEST_BYTES:
        raise InputError(f"the suite would be larger than the limit of {limits.MANIFEST_BYTES} bytes: make several")
    with path.open("xb") as file:
        file.write(text)
    click.echo(f"Wrote {path}. It pins what the receipts say, good or bad: read it before you rely on it.", err=True)
