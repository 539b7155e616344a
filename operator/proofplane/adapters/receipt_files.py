"""Receipts and public keys in files, as people save them."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from proofplane.api import limits
from proofplane.api.base import text_of
from proofplane.api.errors import InputError
from proofplane.receipts.keyring import Keyring


def bundle(file: BinaryIO) -> str:
    content = file.read(limits.BUNDLE_BYTES + 1)
    if len(content) > limits.BUNDLE_BYTES:
        raise InputError(f"{file.name} is larger than any receipt: the limit is {limits.BUNDLE_BYTES} bytes")
    return text_of(content)


def bundle_at(path: Path) -> str:
    with path.open("rb") as file:
        return bundle(file)


def expand(paths: Iterable[Path]) -> tuple[Path, ...]:
    """A folder, such as an archive, stands for the JSON files below it."""
    found: list[Path] = []
    for path in paths:
        below = sorted(filter(Path.is_file, path.rglob("*.json"))) if path.is_dir() else [path]
        if not below:
            raise InputError(f"{path} holds no receipt")
        found += below
    return tuple(found)


def keyring(*files: BinaryIO) -> Keyring:
    return Keyring.of(*(Keyring.parse(text_of(each.read(limits.BUNDLE_BYTES)).encode()) for each in files))


def within(folder: Path, name: str | Path) -> Path:
    """A regular file in a suite's folder or below it, whatever links lead there."""
    try:
        path = (folder / name).resolve()
    except RuntimeError:
        raise InputError(f"{name} is a link to itself") from None
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{name} leads out of the suite's folder: keep receipts beside the suite, or below it")
    if not path.is_file():
        raise InputError(f"{name} is not a file in the suite's folder")
    return path
