"""The user's side of the cluster: submit a resource, follow it, and fetch its verified receipt."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from proofplane.adapters.kube import keys, receipt_store
from proofplane.adapters.kube.client import CONFIG_MAPS, RUN_KINDS, SERVICES, TOOLS, TRANSIENT, ApiError, Kube
from proofplane.adapters.kube.status import R, collection_of, path_of
from proofplane.api.base import FINISHED, Json, Resource, unique_name
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.proofrun import ProofRun
from proofplane.api.replay import CausalReplay
from proofplane.api.result import Detail
from proofplane.receipts import statement
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof, open_detail
from proofplane.receipts.statement import P, Receipt

Experiment = TypeVar("Experiment", ProofRun, CausalReplay)
_PICKUP_SECONDS = 120
WITH_RECEIPTS = RUN_KINDS | {"EarnedTool": TOOLS}


@dataclass(frozen=True)
class Session:
    kube: Kube
    namespace: str
    operator_namespace: str
    progress: Callable[[str], None]

    async def create(self, resource: R, *, rename: bool = True, quietly: bool = False) -> R:
        """Always a new one: an earlier run of the same name may be about commits that the refs have left."""
        resource.metadata.namespace = resource.metadata.namespace or self.namespace
        try:
            created = await self.kube.create(collection_of(resource), _submitted(resource))
        except ApiError as error:
            if error.status != 409 or not rename:
                raise
            resource.metadata.name = unique_name(resource.metadata.name)
            created = await self.kube.create(collection_of(resource), _submitted(resource))
        if not quietly:
            self.progress(f"Created {resource.reference}")
        return type(resource).model_validate(created)

    async def prove(self, run: ProofRun, pack: Path | None = None) -> tuple[ProofRun, Detail]:
        async for run in self._course(run):  # noqa: B020
            if pack and run.status.reason == "AwaitingUpload":
                await self._upload(run, pack)
        return run, await self.detail(run.metadata.name, run.metadata.namespace)

    async def replay(self, run: CausalReplay) -> CausalReplay:
        return [each async for each in self._course(run)][-1]

    async def _course(self, run: Experiment) -> AsyncIterator[Experiment]:
        """Creates it, and tells of each state up to the finished one."""
        async for run in self.follow(await self.create(run)):  # noqa: B020
            if run.status.message and run.status.phase not in FINISHED:
                self.progress(f"{run.status.reason}: {run.status.message}")
            yield run
            if run.status.phase in FINISHED:
                return

    async def apply(self, resource: R) -> R:
        """Creates or replaces it, and waits until the operator has seen it."""
        resource.metadata.namespace = resource.metadata.namespace or (self.namespace if resource.namespaced else "")
        path, body = path_of(resource), _submitted(resource)
        if present := await self.kube.find(path):
            body["metadata"] = present["metadata"] | body["metadata"]
        stored = await (self.kube.replace(path, body) if present else self.kube.create(collection_of(resource), body))
        async for resource in self.follow(type(resource).model_validate(stored)):  # noqa: B020
            if (status := resource.wire()["status"])["observedGeneration"] == resource.metadata.generation:
                break
        self.progress(f"Applied {resource.reference}: {status['conditions'][0]['reason']}")
        return resource

    async def follow(self, resource: R, *, patient: bool = False) -> AsyncIterator[R]:
        """It, now and after each change. Unless `patient`, only if the operator takes it up soon."""
        name, uid, found = resource.metadata.name, resource.metadata.uid, resource.wire()
        following = self.kube.follow(collection_of(resource), fieldSelector=f"metadata.name={name}")
        async with aclosing(following) as snapshots:
            while True:
                patience = _PICKUP_SECONDS if found["status"]["observedGeneration"] < 0 and not patient else None
                try:
                    current = await asyncio.wait_for(anext(snapshots), patience)
                except TimeoutError:
                    where = f"`kubectl -n {self.operator_namespace} logs deploy/proofplane` may say why"
                    raise InputError(f"the operator has not taken up {name} in {patience} s; {where}") from None
                if uid not in current:
                    raise InputError(f"{name} was deleted before it ended")
                found = current[uid]
                yield type(resource).model_validate(found)

    async def cancel(self, kind: str, name: str) -> None:
        await self.kube.patch(RUN_KINDS[kind].at(self.namespace, name), {"spec": {"cancel": True}})

    async def keyring(self) -> Keyring:
        """Read at each use, so that a revocation reaches a long-lived session too."""
        return (await keys.read_published(self.kube, self.operator_namespace)).ring

    async def bundle(self, kind: str, name: str) -> str:
        return receipt_store.bundle_of(await self._stored(kind, name, self.namespace))

    async def receipt(self, kind: type[P], name: str, namespace: str | None = None) -> Receipt[P]:
        return await self._verified(kind, await self._stored(kind.kind, name, namespace or self.namespace))

    async def detail(self, name: str, namespace: str | None = None) -> Detail:
        stored = await self._stored(Proof.kind, name, namespace or self.namespace)
        receipt = await self._verified(Proof, stored)
        return open_detail(receipt, await receipt_store.read_detail(self.kube, stored, receipt.statement.predicate))

    async def _verified(self, kind: type[P], stored: Json) -> Receipt[P]:
        return statement.verify(receipt_store.bundle_of(stored), await self.keyring(), kind)

    async def _stored(self, kind: str, name: str, namespace: str) -> Json:
        found = await self.kube.find(WITH_RECEIPTS[kind].at(namespace, name))
        if found is None:
            return await receipt_store.newest(self.kube, namespace, kind, name)
        run, named = f"{kind.lower()}/{name}", found["status"].get("receipt")
        if named is None:
            raise InputError(f"{run} is {found['status']['phase']} and has no receipt yet")
        stored = await self.kube.get(CONFIG_MAPS.at(namespace, named["name"]))
        # An immutable ConfigMap can still be deleted and made again, with some other run's receipt in it.
        if statement.unverified_digest(receipt_store.bundle_of(stored)) != named["sha256"]:
            raise VerificationError(f"ConfigMap {named['name']} no longer holds the receipt of {run}")
        return stored

    async def _upload(self, run: ProofRun, pack: Path) -> None:
        path = f"{SERVICES.at(self.operator_namespace, 'proofplane:http')}/proxy/uploads/{run.metadata.uid}"
        for remaining in reversed(range(30)):
            try:
                with pack.open("rb") as content:
                    await self.kube.upload(path, content)
                return
            except ApiError as error:
                # The operator is restarting or only just ready, the API server is busy, or a token was renewed.
                if error.status not in (401, 409, 429, 502, 503) or not remaining:
                    raise
            await asyncio.sleep(1)


@asynccontextmanager
async def connect(
    context: str | None,
    namespace: str | None,
    operator_namespace: str,
    progress: Callable[[str], None],
    user: str | None = None,
    groups: Iterable[str] = (),
) -> AsyncIterator[Session]:
    async with aclosing(await Kube.for_user(context)) as kube:
        with explained(kube):
            yield Session(
                kube.acting_as(user, groups) if user else kube,
                namespace or kube.namespace,
                operator_namespace,
                progress,
            )


@contextmanager
def explained(kube: Kube) -> Iterator[None]:
    """Turns the cluster's refusals and silences into errors for its user."""
    try:
        yield
    except TRANSIENT as error:
        raise InputError(trouble(error, f"the cluster at {kube.server}")) from None


def trouble(error: Exception, cluster: str = "the cluster") -> str:
    if isinstance(error, ApiError):
        advice = "; is Proofplane's chart installed?" if "page not found" in str(error) else ""
        return f"the cluster refused: {error}{advice}"
    return f"{cluster} does not answer: {str(error) or 'timed out'}"


def _submitted(resource: Resource) -> Json:
    set_by_the_server = {"status": True, "metadata": {"uid", "resource_version", "generation"}}
    return resource.model_dump(mode="json", exclude_none=True, exclude=set_by_the_server)  # type: ignore[arg-type]
