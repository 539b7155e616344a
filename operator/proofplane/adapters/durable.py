"""Writing a file so that a crash leaves the old content or the new."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


def replace(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f"{path.name}.", delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
    sync_folder(path.parent)


def create(path: Path, content: bytes, mode: int = 0o666) -> None:
    """With its folders. A file that is there already stays as it is."""
    made = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        draft.touch(mode, exist_ok=False)
        with draft.open("wb") as file, suppress(FileExistsError):
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
    for each in (path, *made):
        sync_folder(each.parent)


@contextmanager
def drafted(path: Path) -> Iterator[TextIO]:
    """For text that is written piece by piece. It takes the file's place only if the block ends well."""
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        with draft.open("x", encoding="utf-8") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
