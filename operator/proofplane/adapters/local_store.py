"""Where runs made without a cluster keep their receipts, and the key that only they are signed with."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proofplane.adapters import durable, user_folders
from proofplane.api.errors import InputError
from proofplane.receipts import envelope
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.statement import P, Receipt

_apart: list[tuple[Path, envelope.PrivateKey]] = []


@contextmanager
def apart() -> Iterator[envelope.PrivateKey]:
    """A store that ends with the block, under a key that is in no file for the code under test to read."""
    with tempfile.TemporaryDirectory(prefix="proofplane-") as folder:
        _apart.append((Path(folder), envelope.load_private_key(envelope.new_key())))
        try:
            yield signing_key()
        finally:
            _apart.pop()


def _folder() -> Path:
    if _apart:
        return _apart[-1][0]
    folder = user_folders.state()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def key_path() -> Path:
    return _folder() / "local-key.pem"


def signing_key() -> envelope.PrivateKey:
    if _apart:
        return _apart[-1][1]
    path = key_path()
    if not path.exists():
        durable.create(path, envelope.new_key(), 0o600)  # Two first runs agree on one whole key.
    return envelope.load_private_key(path.read_bytes())


def keyring() -> Keyring:
    return Keyring.of(signing_key().public_key())


def store(receipt: Receipt[P], detail: bytes) -> Path:
    predicate = receipt.statement.predicate
    folder = _named(predicate.kind, predicate.run.name) / predicate.run.uid
    folder.mkdir(parents=True)
    (folder / "detail.json.gz").write_bytes(detail)
    (folder / "bundle.json").write_text(receipt.bundle)
    return folder / "bundle.json"


def load(kind: str, name: str) -> tuple[str, bytes]:
    """The newest bundle stored under this name, and its detail."""
    bundles = list(_named(kind, name).glob("*/bundle.json"))
    if not bundles:
        raise InputError(f"no local receipt of a {kind} is named {name}; they are kept in {_folder() / 'receipts'}")
    newest = max(bundles, key=lambda path: path.stat().st_mtime_ns)
    return newest.read_text(), newest.with_name("detail.json.gz").read_bytes()


def bundles() -> list[Path]:
    return sorted((_folder() / "receipts").glob("*/*/bundle.json"))


def _named(kind: str, name: str) -> Path:
    return _folder() / "receipts" / (name if kind == "ProofRun" else f"{kind.lower()}_{name}")
