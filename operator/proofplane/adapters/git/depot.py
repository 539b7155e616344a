"""The git container's work, shared between the runs that want the same, and bounded in threads, memory and disk."""

import asyncio
import hashlib
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from proofplane.adapters.git import freezer, mirror, objects
from proofplane.adapters.git.cache import Bounds, Cache, Shelf
from proofplane.adapters.git.command import Git, GitError
from proofplane.adapters.git.planner import Origin, make_plan
from proofplane.adapters.git.service import EVICTED, FreezeRequest, PlanRequest, RefsRequest
from proofplane.adapters.sharing import Batches, Recent, Turns
from proofplane.api import limits
from proofplane.api.base import is_id
from proofplane.api.errors import NoEvidenceError
from proofplane.api.proofrun import Upload

T = TypeVar("T")
_LISTINGS, _FETCHES, _UPLOADS, _PLANS, _ARCHIVES = 16, 4, 2, 4, 8
_SMALL_ARCHIVE = 256 * limits.KIB
_LARGE = b"large" * 200  # Kept in place of such an archive, and long enough to count against the bound.
_KNOWN_COMMITS = 1024


class Depot:
    def __init__(self, folder: Path, bounds: Bounds) -> None:
        self._cache = Cache(folder, bounds)
        self._empty = replace(Git.bare(Path(tempfile.mkdtemp(prefix="empty-", dir=folder))), memory=bounds.memory)
        self._listings: Batches[dict[str, str]] = Batches(_LISTINGS)
        self._fetches: Batches[mirror.Fetched] = Batches(_FETCHES)
        self._planning, self._archiving = Turns(_PLANS), Turns(_ARCHIVES)
        self._plans, self._archives = Recent(16 * limits.MIB, 600), Recent(16 * limits.MIB, 60)
        self._threads = ThreadPoolExecutor(_LISTINGS + _FETCHES + _UPLOADS + _PLANS + 4)
        # Threads of their own: remotes that hang must not hold up runs, nor long fetches a gate.
        self._looking = ThreadPoolExecutor(_LISTINGS)
        self._founding, self._indexing = asyncio.Lock(), Turns(_UPLOADS)
        self._receiving: set[str] = set()

    async def plan(self, asked: PlanRequest) -> bytes:
        spec = asked.spec
        async with self._use(asked.repository) as shelf:
            if spec.repository:
                commits = await self._commits(shelf, asked, spec.repository, mirror.names(spec))
            else:
                commits = await self._in_thread(lambda: _uploaded(shelf, mirror.names(spec)))

            def make() -> str:
                base, head, tip = mirror.sides(shelf.source, spec, commits)
                origin: Origin = "Upload" if spec.upload else "Repository"
                return make_plan(shelf.work, spec, base, head, origin, None if spec.upload else tip).model_dump_json()

            inputs = (shelf.folder, *commits, hashlib.sha256(spec.model_dump_json().encode()).digest())
            return await self._plans.get(inputs, lambda: self._derive(shelf, make))

    async def freeze(self, asked: FreezeRequest) -> bytes:
        url = asked.spec.environment.repository
        async with self._use(asked.repository) as shelf:
            commits = await self._commits(shelf, asked, url, list(asked.refs.values())) if url else []
            await self._found(shelf)
            named = dict(zip(asked.refs, commits, strict=True))
            return await self._derive(shelf, lambda: freezer.freeze(shelf.work, asked.spec, named).model_dump_json())

    async def refs(self, asked: RefsRequest) -> dict[str, str]:
        def look() -> dict[str, str]:
            with mirror.restricted(self._empty, asked.protocols, asked.credential) as remote:
                return mirror.live(remote, asked.url, asked.names)

        return await asyncio.get_running_loop().run_in_executor(self._looking, look)

    async def archive(self, repository: str, tree: str) -> AsyncGenerator[bytes, None]:
        async with self._use(repository) as shelf:
            small = await self._archives.get((shelf.folder, tree), lambda: self._small_archive(shelf, tree))
            if small != _LARGE:
                yield small
                return
            async with aclosing(self._stream(shelf, tree)) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def receive(self, repository: str, expected: Upload, content: AsyncIterable[bytes]) -> None:
        """One at a time: the cache makes room for one copy, and anybody who knows the run's UID can send more."""
        if repository in self._receiving:
            raise NoEvidenceError("UploadUnexpected", "an upload for this run is already under way")
        self._receiving.add(repository)
        try:
            await self._receive(repository, expected, content)
        finally:
            self._receiving.remove(repository)

    async def _receive(self, repository: str, expected: Upload, content: AsyncIterable[bytes]) -> None:
        digest = hashlib.sha256()
        async with self._use(repository) as shelf:
            await self._found(shelf)
            await self._in_thread(lambda: self._cache.make_room(shelf, expected.size))
            with tempfile.TemporaryDirectory(dir=shelf.folder) as draft:
                with Path(draft, "upload.pack").open("wb") as pack:
                    async for chunk in content:
                        digest.update(chunk)
                        pack.write(chunk)
                        if pack.tell() > expected.size:
                            break
                if digest.hexdigest() != expected.sha256:
                    raise NoEvidenceError("UploadDamaged", "the upload is not the one that spec.upload names")
                async with self._indexing.take(shelf.namespace):
                    await self._in_thread(lambda: shelf.source("index-pack", pack.name))
                await self._in_thread(lambda: self._cache.recount(shelf))
                for name in ("upload.idx", "upload.pack"):
                    Path(draft, name).rename(shelf.source.folder / "objects/pack" / name)

    def has_upload(self, repository: str) -> bool:
        with self._cache.use(repository) as shelf:
            return shelf.is_upload

    async def discard(self, repository: str) -> None:
        await self._in_thread(lambda: self._cache.discard(repository))

    @asynccontextmanager
    async def _use(self, repository: str) -> AsyncIterator[Shelf]:
        try:
            with self._cache.use(repository) as shelf:
                yield shelf
        except NoEvidenceError:
            await self._in_thread(lambda: self._cache.discard(repository, if_oversized=True))
            raise

    async def _found(self, shelf: Shelf) -> None:
        if not shelf.is_whole:
            async with self._founding:
                await self._in_thread(lambda: (shelf.source, shelf.work))

    async def _commits(
        self, shelf: Shelf, asked: PlanRequest | FreezeRequest, url: str, names: Sequence[str]
    ) -> list[str]:
        """The remote is always asked, with this very credential, so a cached commit needs a working one too."""

        def listing(names: set[str]) -> dict[str, str]:
            with mirror.restricted(self._empty, asked.protocols, asked.credential) as remote:
                return mirror.advertised(remote, url, sorted(names))

        def fetch(ids: set[str]) -> mirror.Fetched:
            watched = replace(shelf.source, watch=lambda: self._cache.make_room(shelf))
            with self._cache.fetching(shelf), mirror.restricted(watched, asked.protocols, asked.credential) as remote:
                return mirror.fetch(remote, url, ids, with_branches=any(map(is_id, names)))

        access = (asked.repository, asked.credential.model_dump_json(), *asked.protocols)
        refs = await self._listings.join(
            shelf.namespace, access, names, lambda every: self._in_thread(lambda: listing(every))
        )
        ids = [mirror.wanted(url, name, refs) for name in names]
        fetched: mirror.Fetched = {each: shelf.commits[each] for each in ids if each in shelf.commits}
        if missing := set(ids) - fetched.keys():
            await self._found(shelf)
            fetched |= await self._fetches.join(
                shelf.namespace, access, missing, lambda every: self._in_thread(lambda: fetch(every))
            )
        commits = [mirror.outcome(url, name, fetched.get(each)) for name, each in zip(names, ids, strict=True)]
        if len(shelf.commits) > _KNOWN_COMMITS:
            shelf.commits.clear()
        shelf.commits |= {each: commit for each, commit in zip(ids, commits, strict=True) if is_id(each)}
        return commits

    async def _derive(self, shelf: Shelf, make: Callable[[], str]) -> bytes:
        def counted() -> bytes:
            made = make()
            self._cache.recount(shelf)
            return made.encode()

        async with self._planning.take(shelf.namespace):
            return await self._in_thread(counted)

    async def _small_archive(self, shelf: Shelf, tree: str) -> bytes:
        content = b""
        async with aclosing(self._stream(shelf, tree)) as chunks:
            async for chunk in chunks:
                if len(content := content + chunk) > _SMALL_ARCHIVE:
                    return _LARGE
        return content

    async def _stream(self, shelf: Shelf, tree: str) -> AsyncGenerator[bytes, None]:
        if not shelf.is_whole:
            raise NoEvidenceError(EVICTED, "the repository has left the git cache: raise git.cacheSize")
        async with self._archiving.take(shelf.namespace), aclosing(objects.stream_archive(shelf.work, tree)) as chunks:
            try:
                async for chunk in chunks:
                    yield chunk
            except GitError as error:
                if "not a tree object" in str(error) or "not a valid object name" in str(error):
                    raise NoEvidenceError(EVICTED, "the tree has left the git cache: raise git.cacheSize") from None
                raise

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)


def _uploaded(shelf: Shelf, names: Sequence[str]) -> list[str]:
    if not shelf.is_upload:
        raise NoEvidenceError("UploadMissing", "the upload has left the git cache: submit the run again")
    commits = [commit for name in names if (commit := shelf.source.commit(name))]
    if len(commits) != len(names):
        raise NoEvidenceError("UnknownRef", "head, base and checkout.commit must be the ids of commits in the upload")
    for git in (shelf.source, shelf.work):
        (git.folder / "shallow").write_text("".join(f"{commit}\n" for commit in commits))
    return commits
