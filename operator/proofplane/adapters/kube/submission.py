"""The user's side of the cluster: submit a resource, follow it, and fetch its verified receipt."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from proofplane.adapters.kube import keys, receipt_store
from proofplane.adapters.kube.client import CONFIG_MAPS, PROFILES, RUNS, SERVICES, TRANSIENT, ApiError, Kube
from proofplane.api.base import FINISHED, Json, Resource, unique_name
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import Detail
from proofplane.receipts import envelope, statement

_PICKUP_SECONDS = 120


@dataclass(frozen=True)
class Session:
    kube: Kube
    namespace: str
    operator_namespace: str
    progress: Callable[[str], None]

    async def prove(self, run: ProofRun, pack: Path | None = None) -> tuple[ProofRun, Detail]:
        """Always a new run: an earlier one of the same name may be about commits that the refs have left."""
        run.metadata.namespace = run.metadata.namespace or self.namespace
        try:
            created = await self.kube.create(RUNS.at(run.metadata.namespace), _submitted(run))
        except ApiError as error:
            if error.status != 409:
                raise
            run.metadata.name = unique_name(run.metadata.name)
            created = await self.kube.create(RUNS.at(run.metadata.namespace), _submitted(run))
        self.progress(f"Created proofrun/{run.metadata.name}")
        async for found in self._follow(RUNS.at(run.metadata.namespace), created):
            run = ProofRun.model_validate(found)
            if run.status.phase in FINISHED:
                break
            if run.status.message:
                self.progress(f"{run.status.reason}: {run.status.message}")
            if pack and run.status.reason == "AwaitingUpload":
                await self._upload(run, pack)
        return run, await self.detail(run.metadata.name, run.metadata.namespace)

    async def apply(self, profile: SandboxProfile) -> SandboxProfile:
        path, body = PROFILES.at(name=profile.metadata.name), _submitted(profile)
        if present := await self.kube.find(path):
            body["metadata"] = present["metadata"] | body["metadata"]
        stored = await (self.kube.replace(path, body) if present else self.kube.create(PROFILES.at(), body))
        self.progress(f"Checking the isolation of sandboxprofile/{profile.metadata.name}")
        async for found in self._follow(PROFILES.at(), stored):
            if found["status"]["observedGeneration"] == found["metadata"]["generation"]:
                break
        return SandboxProfile.model_validate(found)

    async def cancel(self, name: str) -> None:
        await self.kube.patch(RUNS.at(self.namespace, name), {"spec": {"cancel": True}})

    async def public_key(self) -> str:
        return await keys.public_key(self.kube, self.operator_namespace)

    async def bundle(self, name: str) -> str:
        return receipt_store.bundle_of(await self._stored(name, self.namespace))

    async def detail(self, name: str, namespace: str | None = None) -> Detail:
        stored = await self._stored(name, namespace or self.namespace)
        key = envelope.load_public_key((await self.public_key()).encode())
        receipt = statement.verify(receipt_store.bundle_of(stored), key)
        return statement.open_detail(receipt, await receipt_store.read_detail(self.kube, stored, receipt))

    async def _stored(self, name: str, namespace: str) -> Json:
        found = await self.kube.find(RUNS.at(namespace, name))
        if found is None:
            return await receipt_store.newest(self.kube, namespace, name)
        status = ProofRun.model_validate(found).status
        if status.receipt is None:
            raise InputError(f"proofrun/{name} is {status.phase} and has no receipt yet")
        stored = await self.kube.get(CONFIG_MAPS.at(namespace, status.receipt.name))
        # An immutable ConfigMap can still be deleted and made again, with some other run's receipt in it.
        if statement.unverified_digest(receipt_store.bundle_of(stored)) != status.receipt.sha256:
            raise VerificationError(f"ConfigMap {status.receipt.name} no longer holds the receipt of proofrun/{name}")
        return stored

    async def _follow(self, collection: str, resource: Json) -> AsyncIterator[Json]:
        name, uid = resource["metadata"]["name"], resource["metadata"]["uid"]
        async with aclosing(self.kube.follow(collection, fieldSelector=f"metadata.name={name}")) as snapshots:
            while True:
                patience = _PICKUP_SECONDS if resource["status"]["observedGeneration"] < 0 else None
                try:
                    current = await asyncio.wait_for(anext(snapshots), patience)
                except TimeoutError:
                    where = f"`kubectl -n {self.operator_namespace} logs deploy/proofplane` may say why"
                    raise InputError(f"the operator has not taken up {name} in {patience} s; {where}") from None
                if uid not in current:
                    raise InputError(f"{name} was deleted before it ended")
                resource = current[uid]
                yield resource

    async def _upload(self, run: ProofRun, pack: Path) -> None:
        path = f"{SERVICES.at(self.operator_namespace, 'proofplane:http')}/proxy/uploads/{run.metadata.uid}"
        for remaining in reversed(range(30)):
            try:
                with pack.open("rb") as content:
                    await self.kube.upload(path, content)
                return
            except ApiError as error:
                # The operator is restarting, or has only just become ready.
                if error.status not in (409, 502, 503) or not remaining:
                    raise
            await asyncio.sleep(1)


@asynccontextmanager
async def connect(
    context: str | None, namespace: str | None, operator_namespace: str, progress: Callable[[str], None]
) -> AsyncIterator[Session]:
    async with aclosing(await Kube.for_user(context)) as kube:
        try:
            yield Session(kube, namespace or kube.namespace, operator_namespace, progress)
        except ApiError as error:
            advice = "; is Proofplane's chart installed?" if "page not found" in str(error) else ""
            raise InputError(f"the cluster refused: {error}{advice}") from None
        except (*TRANSIENT, aiohttp.InvalidURL) as error:
            raise InputError(f"the cluster at {kube.server} does not answer: {error or 'timed out'}") from None


def _submitted(resource: Resource) -> Json:
    set_by_the_server = {"status": True, "metadata": {"uid", "resource_version", "generation"}}
    return resource.model_dump(mode="json", exclude_none=True, exclude=set_by_the_server)  # type: ignore[arg-type]
