"""What has become of a farm's items. It is worked out anew from runs and receipts, so no machine holds its state."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from itertools import count, islice

from proofplane.adapters.archive.receipts import BUNDLE, Archive, key_of
from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import CONFIG_MAPS, RUNS, UNFINISHED, ApiError, Kube
from proofplane.adapters.tasks import together
from proofplane.api.base import API_VERSION, FINISHED, Json
from proofplane.api.errors import VerificationError
from proofplane.api.farm import LABEL, Farm, Item, Row, Run
from proofplane.api.proofrun import ProofRunSpec
from proofplane.api.result import Detail
from proofplane.receipts import statement
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof, as_signed, open_detail
from proofplane.receipts.statement import Identity, Receipt
from proofplane.rules.farm import naming, standing
from proofplane.rules.farm.standing import Made

_AT_ONCE = 16
_Signed = tuple[Receipt[Proof], Detail | None]


@dataclass(slots=True)
class _Traces:
    """What bears one run's name. None of it is believed before it is read."""

    uid: str | None = None
    config_maps: list[str] = field(default_factory=list)
    archived: list[str] = field(default_factory=list)


class Results:
    """Without `kube` it reads the archive alone."""

    def __init__(self, farm: Farm, kube: Kube | None, archive: Archive | None, keys: Keyring) -> None:
        self._farm, self._kube, self._archive, self._keys = farm, kube, archive, keys
        self._traces: dict[str, dict[int, _Traces]] = defaultdict(dict)
        self._labelled = f"{LABEL}={farm.name}"

    async def survey(self) -> None:
        """In the order in which a result moves, so that one on its way is seen at least once."""
        namespace = self._farm.namespace
        if self._kube:
            async for run in self._kube.metadata(RUNS.at(namespace), labelSelector=self._labelled):
                self._of(run["name"]).uid = run["uid"]
            label = receipt_store.label_of(Proof.kind)
            async for stored in self._kube.metadata(CONFIG_MAPS.at(namespace), labelSelector=label):
                self._of(stored["labels"][label]).config_maps.append(stored["name"])
        if self._archive:
            for archived in await self._archive.runs(namespace, prefix=f"{self._farm.name}-"):
                self._of(archived.name).archived.append(archived.uid)

    async def rows(self, items: Iterable[Item]) -> AsyncIterator[Row]:
        rest = iter(items)
        while batch := list(islice(rest, _AT_ONCE)):
            for row in await together(*map(self._row, batch)):
                yield row

    async def unfinished(self) -> set[str]:
        """From the API server's cache, which may lag. It only says which rows are worth reading again."""
        assert self._kube
        query = {"labelSelector": self._labelled, "fieldSelector": UNFINISHED, "resourceVersion": "0"}
        return set(await self._kube.versions(RUNS.at(self._farm.namespace), **query))

    async def start(self, item: Item) -> str:
        """Under the first free name. Two submitters choose the same one, and so share the run."""
        assert self._kube
        assert item.spec
        stem = naming.stem(self._farm.name, item)
        for name in (f"{stem}-{number}" for number in count(1) if number not in self._traces[stem]):
            metadata = {"name": name, "namespace": self._farm.namespace, "labels": {LABEL: self._farm.name}}
            body = {"apiVersion": API_VERSION, "kind": Proof.kind, "metadata": metadata, "spec": item.spec.wire()}
            run = await self._kube.create_or_get(RUNS, body)
            if _runs(run, item):
                self._of(name).uid = run["metadata"]["uid"]
                break
        return name

    def _of(self, name: str) -> _Traces:
        stem, number = naming.split(name) or ("", 0)
        ours = stem.rpartition("-")[0] == self._farm.name
        return self._traces[stem].setdefault(number, _Traces()) if ours else _Traces()

    async def _row(self, item: Item) -> Row:
        made: list[Made] = []
        if item.spec:
            stem = naming.stem(self._farm.name, item)
            for number, traces in sorted(self._traces.get(stem, {}).items()):
                made += await self._made(item, f"{stem}-{number}", traces)
        return standing.row(item, made)

    async def _made(self, item: Item, name: str, traces: _Traces) -> list[Made]:
        made, fault = await self._receipts(item, name, traces)
        if not made and self._kube and traces.uid:
            run = await self._kube.find(RUNS.at(self._farm.namespace, name))
            if run and not _runs(run, item):
                return []
            if run and run["status"]["phase"] not in FINISHED:
                said = {key: run["status"].get(key) for key in ("reason", "message")}
                return [
                    Made(Run(name=name, state="Unfinished", created_at=run["metadata"]["creationTimestamp"], **said))
                ]
            # It ended after the survey, and may even have been pruned since.
            late = self._identity(name, run["metadata"]["uid"] if run else traces.uid)
            made, fault = await self._receipts(
                item,
                name,
                _Traces(None, [*traces.config_maps, receipt_store.receipt_name(late)], [*traces.archived, late.uid]),
            )
            fault = fault or ("the run has ended, and has no receipt" if run else None)
        return made or ([Made(Run(name=name, state="Unverified", message=fault))] if fault else [])

    async def _receipts(self, item: Item, name: str, traces: _Traces) -> tuple[list[Made], str | None]:
        """The item's verified receipts, and what was wrong with any copy that did not verify."""
        assert item.spec
        wanted, found, fault = naming.experiment(as_signed(item.spec)), dict[str, Made](), None
        copies = [(self._stored, each) for each in traces.config_maps] + [
            (self._archived, uid) for uid in traces.archived
        ]
        for read, place in copies:
            if place in found:
                continue
            try:
                signed = await read(name, place, item.labels is not None)
            except VerificationError as error:
                fault = str(error)
                continue
            if signed and naming.experiment(signed[0].statement.predicate.spec) == wanted:
                found[signed[0].statement.predicate.run.uid] = standing.signed(*signed)
        return sorted(found.values(), key=lambda each: each.run.finished_at or ""), fault

    async def _stored(self, name: str, config_map: str, detailed: bool) -> _Signed | None:
        assert self._kube
        stored = await self._kube.find(CONFIG_MAPS.at(self._farm.namespace, config_map))
        if stored is None:
            return None
        try:
            receipt = self._verified(receipt_store.bundle_of(stored), name)
            packed = (
                await receipt_store.read_detail(self._kube, stored, receipt.statement.predicate) if detailed else b""
            )
            return receipt, open_detail(receipt, packed) if detailed else None
        except VerificationError as error:
            raise VerificationError(f"ConfigMap {config_map}: {error}") from None
        except ApiError as error:
            if error.status != 404:
                raise
            raise VerificationError(f"ConfigMap {config_map}: a part of its detail is gone") from None

    async def _archived(self, name: str, uid: str, detailed: bool) -> _Signed | None:
        if not self._archive:
            return None
        run = self._identity(name, uid)
        try:
            receipt = await self._archive.receipt(Proof, run, self._keys)
            return (receipt, await self._archive.detail(receipt) if detailed else None) if receipt else None
        except VerificationError as error:
            raise VerificationError(f"the archive's {key_of(Proof.kind, run, BUNDLE)}: {error}") from None

    def _verified(self, bundle: str, name: str) -> Receipt[Proof]:
        receipt = statement.verify(bundle, self._keys, Proof)
        run = receipt.statement.predicate.run
        if run != self._identity(name, run.uid):
            raise VerificationError(f"it is the receipt of {run.namespace}/{run.name}")
        return receipt

    def _identity(self, name: str, uid: str) -> Identity:
        return Identity(namespace=self._farm.namespace, name=name, uid=uid)


def _runs(run: Json, item: Item) -> bool:
    assert item.spec
    return naming.experiment(ProofRunSpec.model_validate(run["spec"])) == naming.experiment(item.spec)
