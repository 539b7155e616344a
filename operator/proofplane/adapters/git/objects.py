"""Reading and writing trees and blobs, with no work tree."""

import asyncio
import os
import re
import subprocess
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from proofplane.adapters.git.command import Git, GitError
from proofplane.api import limits


class Entry(NamedTuple):
    mode: str
    oid: str
    size: int


Entries = Mapping[str, Entry]
SUBMODULE, SYMLINK = "160000", "120000"
ARCHIVE = ("-c", "tar.umask=022", "archive", "--format=tar")


def list_tree(git: Git, commit: str) -> dict[str, Entry]:
    entries = {}
    for record in os.fsdecode(git("ls-tree", "-r", "-l", "-z", commit)).split("\0")[:-1]:
        facts, path = record.split("\t", 1)
        mode, _, oid, size = facts.split()
        if size == "BAD":
            raise GitError(f"the content of {path} at {commit[:12]} is missing, as in a partial clone: fetch it first")
        entries[path] = Entry(mode, oid, 0 if mode == SUBMODULE else int(size))
    return entries


def write_tree(git: Git, entries: Entries) -> str:
    listing = "".join(f"{entry.mode} {entry.oid}\t{path}\0" for path, entry in entries.items())
    with tempfile.TemporaryDirectory() as folder:
        indexed = git.using(GIT_INDEX_FILE=f"{folder}/index")
        indexed("update-index", "-z", "--add", "--replace", "--index-info", stdin=os.fsencode(listing))
        return indexed.text("write-tree")


def write_archive(git: Git, tree: str, destination: Path) -> None:
    """Of a tree, not a commit: the archive then names no commit that would give the side away."""
    git(*ARCHIVE, f"--output={destination}", tree)


async def stream_archive(git: Git, tree: str) -> AsyncGenerator[bytes, None]:
    with tempfile.TemporaryFile() as complaint:
        process = await asyncio.create_subprocess_exec(
            *git.command(*ARCHIVE, tree), cwd=git.folder, env=git.environment, stdout=subprocess.PIPE, stderr=complaint
        )
        assert process.stdout
        try:
            while chunk := await process.stdout.read(limits.MIB):
                yield chunk
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        finally:
            await process.communicate()
        if process.returncode:
            complaint.seek(0)
            raise GitError.of(complaint.read(limits.MIB))


@contextmanager
def object_reader(git: Git) -> Iterator[Callable[[str], bytes]]:
    with subprocess.Popen(
        git.command("cat-file", "--batch"),
        cwd=git.folder,
        env=git.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:

        @lru_cache(maxsize=64)
        def read(oid: str) -> bytes:
            assert process.stdin
            assert process.stdout
            process.stdin.write(f"{oid}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            if len(header) != 3:
                raise GitError(f"object {oid} is missing from the repository")
            git.check_size(f"object {oid}", int(header[2]))
            return process.stdout.read(int(header[2]) + 1)[:-1]

        yield read


def changed_lines(git: Git, base: str, head: str, paths: Sequence[str]) -> dict[tuple[str, str], list[tuple[int, int]]]:
    """HEAD's changed line ranges, by the pair of blob ids: unlike a path, those need no unquoting."""
    patch = git("diff-tree", "-r", "-U0", "--text", "--full-index", base, head, "--", *paths) if paths else b""
    ranges: dict[tuple[str, str], list[tuple[int, int]]] = {}
    current: list[tuple[int, int]] = []
    for match in re.finditer(rb"^(?:index (\w+)\.\.(\w+)|@@ \S+ \+(\d+)(?:,(\d+))? @@)", patch, re.MULTILINE):
        old, new, start, count = match.groups()
        if old:
            current = ranges[old.decode(), new.decode()] = []
        else:
            current.append((int(start), int(start) + max(int(count or 1) - 1, 0)))
    return ranges
