"""The operator's side of the git container, which has the mirrors and no key, over a socket that they share."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

import aiohttp
from pydantic import Field

from proofplane.adapters.git.mirror import Credential
from proofplane.api.base import Model, ObjectId
from proofplane.api.errors import NoEvidenceError
from proofplane.api.frozen import Frozen
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRunSpec, Upload
from proofplane.api.replay import CausalReplaySpec

SOCKET = "/run/proofplane/git.sock"
REFUSED = 422
EVICTED = "CacheEvicted"
KEY = "[-a-z0-9]{1,63}_[0-9a-f]{64}"  # Of a mirror or an upload: its namespace, and a digest.

Key = Annotated[str, Field(pattern=f"^{KEY}$")]


class PlanRequest(Model):
    repository: Key
    spec: ProofRunSpec
    protocols: list[str]
    credential: Credential = Field(default_factory=Credential)


class FreezeRequest(Model):
    repository: Key
    spec: CausalReplaySpec
    refs: dict[str, str]
    protocols: list[str]
    credential: Credential = Field(default_factory=Credential)


class RefsRequest(Model):
    url: str
    names: list[str]
    protocols: list[str]
    credential: Credential


class ArchiveRequest(Model):
    repository: Key
    tree: ObjectId


class GitService:
    def __init__(self, socket: str = SOCKET) -> None:
        self._session = aiohttp.ClientSession(
            "http://git", connector=aiohttp.UnixConnector(socket, limit=0), timeout=aiohttp.ClientTimeout(total=3600)
        )

    async def plan(self, request: PlanRequest) -> Plan:
        async with self._call("POST", "/plan", json=request.wire()) as response:
            return Plan.model_validate_json(await response.read())

    async def freeze(self, request: FreezeRequest) -> Frozen:
        async with self._call("POST", "/freeze", json=request.wire()) as response:
            return Frozen.model_validate_json(await response.read())

    async def refs(self, request: RefsRequest) -> dict[str, str]:
        async with self._call("POST", "/refs", json=request.wire()) as response:
            return dict(await response.json())

    async def archive(self, repository: str, tree: str, destination: Path) -> None:
        request = ArchiveRequest(repository=repository, tree=tree)
        async with self._call("POST", "/archive", json=request.wire()) as response:
            with destination.open("wb") as file:
                async for chunk in response.content.iter_any():
                    file.write(chunk)

    async def receive(self, repository: str, upload: Upload, pack: AsyncIterable[bytes]) -> None:
        async with self._call("PUT", f"/uploads/{repository}", params=upload.wire(), data=pack):
            pass

    async def has_upload(self, repository: str) -> bool:
        async with self._call("GET", f"/uploads/{repository}") as response:
            return bool(await response.json())

    async def discard(self, repository: str) -> None:
        async with self._call("DELETE", f"/uploads/{repository}"):
            pass

    async def aclose(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def _call(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._session.request(method, path, **options) as response:
            if response.status == REFUSED:
                raise NoEvidenceError(**await response.json())
            response.raise_for_status()
            yield response
