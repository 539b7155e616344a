"""How a run on the cluster gets its commits: from a repository that its namespace may read, or from an upload."""

import asyncio
import hashlib
import random
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from proofplane.adapters.git import freezer
from proofplane.adapters.git.mirror import Credential
from proofplane.adapters.git.service import EVICTED, FreezeRequest, GitService, PlanRequest, RefsRequest
from proofplane.adapters.kube.client import Kube
from proofplane.adapters.kube.credentials import granted_credential
from proofplane.api.errors import NoEvidenceError
from proofplane.api.frozen import Frozen
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.replay import CausalReplay, Environment
from proofplane.api.settings import Settings
from proofplane.rules import access, outages
from proofplane.rules.lifecycle import Remote

T = TypeVar("T")

_UPLOAD_SECONDS, _ROOM_SECONDS, _OUTAGE_SECONDS = 900, 600, 7
_REFETCHES = 3


class Sources:
    def __init__(self, kube: Kube, git: GitService, settings: Settings) -> None:
        self._kube, self._git, self._settings = kube, git, settings
        self._awaited: dict[str, tuple[ProofRun, asyncio.Event]] = {}

    async def admit(self, namespace: str, url: str | None, name: str | None) -> Credential:
        """Refuses a repository or credential that is not granted, before anything is started for the run."""
        if url:
            access.check_repository(url, self._settings.allowed_protocols, self._settings.allowed_hosts)
        if url and name:
            return await granted_credential(self._kube, self._settings.namespace, name, namespace=namespace, url=url)
        return Credential()

    async def plan(self, run: ProofRun, credential: Credential) -> Plan:
        """Refs are resolved once: from then on the commits in the status are used."""
        spec, pinned = run.spec, run.status.source
        if pinned:
            head = pinned.patch.onto if pinned.patch else pinned.head.commit
            spec = spec.model_copy(update={"head": head, "base": pinned.base.commit, "base_mode": "Exact"})
        protocols = self._settings.allowed_protocols
        request = PlanRequest(repository=_key(run), spec=spec, protocols=protocols, credential=credential)
        plan = await _patiently(partial(self._git.plan, request))
        if pinned:
            plan.source.base_tip = pinned.base_tip
        return plan

    async def live(self, remote: Remote, names: Iterable[str]) -> dict[str, str]:
        """What the refs name now. The grants are checked again, since they may have been withdrawn."""
        credential, protocols = await self.admit(*remote), self._settings.allowed_protocols
        return await self._git.refs(
            RefsRequest(url=remote.url, names=sorted(names), protocols=protocols, credential=credential)
        )

    async def freeze(self, run: CausalReplay, credential: Credential) -> Frozen:
        refs, protocols = freezer.refs(run.spec, run.status.source), self._settings.allowed_protocols
        request = FreezeRequest(
            repository=_key(run), spec=run.spec, refs=refs, protocols=protocols, credential=credential
        )
        return await _patiently(partial(self._git.freeze, request))

    async def archive(self, run: ProofRun | CausalReplay, tree: str, destination: Path) -> None:
        """A mirror that was evicted since the plan is fetched again, and the same commits give the same trees."""
        for retries_left in reversed(range(_REFETCHES + 1)):
            try:
                await self._git.archive(_key(run), tree, destination)
                return
            except NoEvidenceError as error:
                if error.reason != EVICTED or not retries_left:
                    raise
            origin = _origin(run)
            credential = await self.admit(run.metadata.namespace, origin.repository, origin.credential)
            await (self.plan(run, credential) if isinstance(run, ProofRun) else self.freeze(run, credential))

    async def await_upload(self, run: ProofRun, ask: Callable[[], Awaitable[None]]) -> None:
        if run.spec.upload is None or await self._git.has_upload(_key(run)):
            return
        arrived = asyncio.Event()
        self._awaited[run.metadata.uid] = (run, arrived)
        try:
            await ask()
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), _UPLOAD_SECONDS)
        finally:
            del self._awaited[run.metadata.uid]
        if not arrived.is_set():
            raise NoEvidenceError("UploadMissing", f"the commits were not uploaded in {_UPLOAD_SECONDS} s")

    async def receive(self, uid: str, pack: AsyncIterable[bytes]) -> None:
        """Needs no identity: only the very bytes that a waiting run names by digest are accepted."""
        if uid not in self._awaited:
            raise NoEvidenceError("UploadUnexpected", "no ProofRun with that UID is waiting for an upload")
        run, arrived = self._awaited[uid]
        assert run.spec.upload
        await self._git.receive(_key(run), run.spec.upload, pack)
        arrived.set()

    async def release(self, run: ProofRun | CausalReplay) -> None:
        if _origin(run).repository is None:
            await self._git.discard(_key(run))


async def _patiently(fetch: Callable[[], Awaitable[T]]) -> T:
    """Waits out a full cache, and a short outage, which would otherwise fail a whole queue in a moment.

    The pauses differ, or two fetches would collide again.
    """
    began, pause = time.monotonic(), 0.25
    while True:
        try:
            return await fetch()
        except NoEvidenceError as error:
            away = outages.is_passing(error.reason, str(error))
            seconds = _ROOM_SECONDS if error.reason == "CacheFull" else _OUTAGE_SECONDS if away else 0
            if time.monotonic() - began >= seconds:
                raise
        await asyncio.sleep(random.SystemRandom().uniform(pause / 2, pause))
        pause = min(pause * 2, 60)


def _origin(run: ProofRun | CausalReplay) -> ProofRunSpec | Environment:
    return run.spec if isinstance(run, ProofRun) else run.spec.environment


def _key(run: ProofRun | CausalReplay) -> str:
    """Mirrors are not shared between namespaces or credentials: a cached commit must not be a way round a grant."""
    origin = _origin(run)
    parts = (origin.credential, origin.repository) if origin.repository else (run.metadata.uid,)
    return f"{run.metadata.namespace}_{hashlib.sha256(repr(parts).encode()).hexdigest()}"
