"""The git container's disk: a folder for each mirror or upload, of which the least recently used make room.

A key is `NAMESPACE_DIGEST`. Each namespace is held to a share: what it uploads or uses cannot make room for others.
"""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from proofplane.adapters.git.command import Git
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError

_CHEAP_SECONDS = 0.01
_MADE_LAST = "work/objects/info/alternates"


@dataclass(frozen=True)
class Bounds:
    disk: int
    namespace_percent: int
    memory: int  # Of one git process.


@dataclass(eq=False)
class Shelf:
    folder: Path
    memory: int
    size: int = 0
    users: int = 0
    used: float = field(default_factory=time.monotonic)
    measure_after: float = 0
    writing: threading.Lock = field(default_factory=threading.Lock)
    commits: dict[str, str] = field(default_factory=dict)  # Of ids whose history is known to be complete.

    @property
    def namespace(self) -> str:
        return self.folder.name.partition("_")[0]

    @property
    def source(self) -> Git:
        """Holds only what was fetched or uploaded: git takes any commit that it has for the remote's."""
        return replace(Git.bare(self.folder / "source"), memory=self.memory)

    @property
    def work(self) -> Git:
        """Sees the source, and holds the trees and commits that are made for runs."""
        return replace(Git.borrowing(self.folder / "work", self.folder / "source/objects"), memory=self.memory)

    @property
    def is_whole(self) -> bool:
        return (self.folder / _MADE_LAST).exists()

    @property
    def is_upload(self) -> bool:
        return (self.folder / "source/objects/pack/upload.pack").exists()

    @property
    def can_go(self) -> bool:
        """An upload cannot be fetched again, so it stays until its run seems to be gone."""
        return not self.users and (not self.is_upload or time.monotonic() - self.used > limits.IDLE_UPLOAD_SECONDS)


class Cache:
    """Safe to use from several threads. A key that comes back gets a new folder, so it never meets its old one."""

    def __init__(self, folder: Path, bounds: Bounds) -> None:
        # The rest is for what git writes between two looks.
        self._folder, self._memory, self._room = folder, bounds.memory, bounds.disk * 4 // 5
        self._share = self._room * bounds.namespace_percent // 100
        self._lock, self._making_room = threading.Lock(), threading.Lock()
        self._shelves: dict[str, Shelf] = {}
        for found in folder.iterdir():
            key, shelf = found.name.partition(".")[0], Shelf(found, self._memory, _size(found))
            if key not in self._shelves and shelf.is_whole:
                self._shelves[key] = shelf
            else:
                shutil.rmtree(found, ignore_errors=True)

    @contextmanager
    def use(self, key: str) -> Iterator[Shelf]:
        with self._lock:
            shelf = self._shelves.setdefault(key, Shelf(self._folder / f"{key}.{secrets.token_hex(8)}", self._memory))
            shelf.users += 1
        try:
            yield shelf
        finally:
            with self._lock:
                shelf.users, shelf.used = shelf.users - 1, time.monotonic()
                if not shelf.users and not shelf.folder.exists():
                    del self._shelves[key]

    def make_room(self, growing: Shelf, coming: int = 0) -> None:
        """Raises if it does not fit beside what must stay. Its own namespace's folders go first."""
        began = time.monotonic()
        present = _size(growing.folder)
        spent = time.monotonic() - began
        growing.measure_after = began + 20 * spent if spent > _CHEAP_SECONDS else 0
        share = f"a namespace's share of the git cache, {self._share // limits.MIB} MiB"
        advice = "raise the chart's git.cacheSize or git.namespacePercent"
        with self._making_room:
            growing.size = present + coming
            try:
                if growing.size > self._share:
                    raise NoEvidenceError("RepositoryTooLarge", f"the repository exceeds {share}: {advice}")
                if not self._evict_to(self._share, growing.namespace):
                    raise NoEvidenceError("CacheFull", f"uploads and repositories in use fill {share}: {advice}")
                if not self._evict_to(self._room):
                    raise NoEvidenceError("CacheFull", "the git cache is full of what is in use: raise git.cacheSize")
            except NoEvidenceError:
                growing.size = present
                raise

    def recount(self, shelf: Shelf) -> None:
        """After a plan or an index was written. A shelf that has served thousands of runs is slow to measure.

        A full cache does not hold that run up: only runs that end give their uploads' room back.
        """
        try:
            if time.monotonic() >= shelf.measure_after:
                self.make_room(shelf)
        except NoEvidenceError as error:
            if error.reason != "CacheFull":
                raise

    @contextmanager
    def fetching(self, shelf: Shelf) -> Iterator[None]:
        """A fetch that fails leaves half a pack behind, and one that is killed its locks, which would fail the next."""
        with shelf.writing:
            for lock in (*shelf.folder.glob("source/refs/**/*.lock"), *shelf.folder.glob("source/packed-refs.*")):
                lock.unlink(missing_ok=True)
            try:
                yield
            finally:
                for partial in shelf.folder.glob("source/objects/pack/tmp_*"):
                    partial.unlink(missing_ok=True)
                self.make_room(shelf)

    def discard(self, key: str, *, if_oversized: bool = False) -> None:
        with self._lock:
            shelf = self._shelves.get(key)
            if shelf is None or shelf.users or (if_oversized and shelf.size <= self._share):
                return
            del self._shelves[key]
        _remove(shelf)

    def _evict_to(self, size: int, namespace: str | None = None) -> bool:
        """Whether the shelves of that namespace, or all, could be brought down to `size`."""
        while True:
            with self._lock:
                held = {key: each for key, each in self._shelves.items() if namespace in (None, each.namespace)}
                if sum(each.size for each in held.values()) <= size:
                    return True
                oldest = min((key for key in held if held[key].can_go), key=lambda key: held[key].used, default=None)
                if oldest is None:
                    return False
                del self._shelves[oldest]
            _remove(held[oldest])


def _remove(shelf: Shelf) -> None:
    """First what marks it as whole, in case the container ends halfway."""
    (shelf.folder / _MADE_LAST).unlink(missing_ok=True)
    shutil.rmtree(shelf.folder, ignore_errors=True)


def _size(folder: Path) -> int:
    """In blocks on disk, as the kubelet counts."""
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(FileNotFoundError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total
