"""For a command that reads receipts from files, this machine or the cluster: which files, under which keys."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options

if TYPE_CHECKING:
    from proofplane.receipts.keyring import Keyring

files = click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
key = options.key("The public keys' file. For a cluster, by default its own.")


def resolve(named: tuple[Path, ...], pem: BinaryIO | None, local: bool) -> "tuple[tuple[Path, ...], Keyring | None]":
    """The keys are None only where the cluster is meant, whose own then serve."""
    from proofplane.adapters import local_store, receipt_files

    ring, found = receipt_files.keyring(pem) if pem else None, receipt_files.expand(named)
    if local:
        return (*found, *local_store.bundles()), ring or local_store.keyring()
    if found and ring is None:
        raise click.UsageError("receipt files need --key; `proofplane receipt key` prints one")
    return found, ring
