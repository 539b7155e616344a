"""One namespace, mirrored in memory with the user's own rights, so that no list waits for the API server."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress

from proofplane.adapters.kube import identity, receipt_store, rights
from proofplane.adapters.kube.client import CONFIG_MAPS, TRANSIENT, ApiError
from proofplane.adapters.kube.submission import WITH_RECEIPTS, Session, trouble
from proofplane.adapters.tasks import together
from proofplane.api.base import GROUP, Json
from proofplane.api.errors import InputError
from proofplane.api.submissions import Authored
from proofplane.console.library import Held
from proofplane.console.source import Source
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof

KINDS = WITH_RECEIPTS
_RECEIPTS = ("Lifecycle", *KINDS, "Cleanup")  # What takes a verdict's force away is read before the verdict.
_PULSE_SECONDS, _SWEEP_SECONDS, _RETRY_SECONDS = 5, 30, 3
_AT_ONCE, _SLICE = 4, 50


class Cluster(Source):
    def __init__(self, session: Session, pinned: Keyring | None = None) -> None:
        super().__init__(pinned)
        self.session, self._pinned = session, pinned is not None
        self.me: Authored | None = None
        self.may_decide = False
        self.listed: bool | None = None  # Whether the user may list receipts, once that is known.
        self._faults: dict[str, str] = {}

    def about(self) -> Json:
        return super().about() | {
            "namespace": self.session.namespace,
            "user": self.me and self.me.user,
            "pinned": self._pinned,
            "loading": self.listed is None or len(self.resources) < len(KINDS),
            "faults": sorted(set(self._faults.values())),
        }

    async def run(self) -> None:
        watches = (self._repeat(kind, lambda kind=kind: self._watch(kind), 0) for kind in KINDS)  # type: ignore[misc]
        await together(self._repeat("pulse", self._pulse, _PULSE_SECONDS), *watches, self._stock())

    async def get(self, kind: str, name: str) -> Json:
        """Live: nobody decides on the mirror's copy."""
        found = await self.session.kube.find(KINDS[kind].at(self.session.namespace, name))
        if found is None:
            raise InputError(f"namespace {self.session.namespace} has no {kind} {name}; its receipt may outlive it")
        return found

    async def key(self) -> Keyring:
        return self.library.key or await self._load_key()

    async def read(self, origin: str) -> tuple[Held, bytes | None]:
        stored = await self.session.kube.find(CONFIG_MAPS.at(self.session.namespace, origin))
        held, known = self._check(origin, stored, await self.key()), self.library.held.get(origin)
        if known and known.version != held.version:
            self._keep([held])
        if not (stored and held.receipt and isinstance(held.predicate, Proof)):
            return held, None
        try:
            return held, await receipt_store.read_detail(self.session.kube, stored, held.predicate)
        except ApiError as error:
            if error.status != 404:
                raise
            return held, None

    async def _repeat(self, task: str, work: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            async with self._reporting(task):
                await work()
            await asyncio.sleep(_RETRY_SECONDS if task in self._faults else seconds)

    @asynccontextmanager
    async def _reporting(self, task: str) -> AsyncIterator[None]:
        before = self.about()
        try:
            yield
            self._faults.pop(task, None)
        except (*TRANSIENT, InputError) as error:
            self._faults[task] = str(error) if isinstance(error, InputError) else trouble(error)
        if self.about() != before:
            self.announce()

    async def _pulse(self) -> None:
        """A watch retries in silence, so this is what tells the page that it may be out of date."""
        kube = self.session.kube
        async with asyncio.timeout(2 * _PULSE_SECONDS):
            self.me = await identity.whoami(kube)
            self.may_decide = await rights.allowed(
                kube, rights.Right("create", f"approvals.{GROUP}", self.session.namespace)
            )
            if not self._pinned:
                await self._load_key()

    async def _load_key(self) -> Keyring:
        key = await self.session.keyring()
        if self.library.key is None or key.pem != self.library.key.pem:
            self.library.key = key
            self.listed = None
            self._keep([], frozenset(self.library.held))
        return key

    async def _watch(self, kind: str) -> None:
        async with aclosing(self.session.kube.follow(KINDS[kind].at(self.session.namespace))) as snapshots:
            async for self.resources[kind] in snapshots:
                self._faults.pop(kind, None)
                self.announce()

    async def _stock(self) -> None:
        """No role may watch ConfigMaps. A status names each new receipt, and a sweep finds the rest."""
        loop, due = asyncio.get_running_loop(), 0.0
        while True:
            changed = self.changed
            async with self._reporting("receipts"):
                if loop.time() >= due or self.listed is None:
                    await self._sweep()
                    due = loop.time() + _SWEEP_SECONDS
                await self._fetch(sorted(self._named() - self.library.held.keys()))
            await asyncio.sleep(_RETRY_SECONDS if "receipts" in self._faults else 0.05)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), max(due - loop.time(), 0))

    def _named(self) -> set[str]:
        statuses = [each.get("status", {}) for found in self.resources.values() for each in found.values()]
        holders = (*statuses, *(each["lifecycle"] for each in statuses if "lifecycle" in each))
        return {each["receipt"]["name"] for each in holders if "receipt" in each}

    async def _sweep(self) -> None:
        kube, path, present = self.session.kube, CONFIG_MAPS.at(self.session.namespace), set[str]()
        key = await self.key()
        for label in map(receipt_store.label_of, _RECEIPTS):
            try:
                versions = await kube.versions(path, labelSelector=label)
            except ApiError as error:
                if error.status != 403:
                    raise
                self.listed = False
                return
            present |= versions.keys()
            held = self.library.held
            new = [name for name, version in versions.items() if name not in held or held[name].version != version]
            if len(new) > max(_AT_ONCE, len(versions) // 20):
                stored = await kube.list(path, labelSelector=label)
                await self._verify([(each["metadata"]["name"], each) for each in stored])
            else:
                await self._fetch(new)
        if gone := frozenset(self.library.held.keys() - present):
            self._keep([], gone)
        self.listed = True if key == self.library.key else None

    async def _fetch(self, names: Sequence[str]) -> None:
        for start in range(0, len(names), _AT_ONCE):
            some, namespace = names[start : start + _AT_ONCE], self.session.namespace
            found = await together(*(self.session.kube.find(CONFIG_MAPS.at(namespace, name)) for name in some))
            await self._verify(list(zip(some, found, strict=True)))

    async def _verify(self, stored: Sequence[tuple[str, Json | None]]) -> None:
        """In slices, so that pages are served meanwhile."""
        for start in range(0, len(stored), _SLICE):
            key = await self.key()
            self._keep([self._check(name, each, key) for name, each in stored[start : start + _SLICE]])
            await asyncio.sleep(0)

    def _check(self, name: str, stored: Json | None, key: Keyring) -> Held:
        if stored is None:
            return Held(name, fault=f"ConfigMap {name} does not exist")
        version = stored["metadata"]["resourceVersion"]
        return Held.check(name, receipt_store.bundle_of(stored), key, self.session.namespace, version)

    def _keep(self, found: list[Held], gone: frozenset[str] = frozenset()) -> None:
        self.library.update(found, gone)
        self.announce()
