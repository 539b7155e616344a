"""Receipts as immutable ConfigMaps beside their run. They have no owner, so they outlive it."""

import base64
from math import ceil

from proofplane.adapters.kube.client import CONFIG_MAPS, ApiError, Kube
from proofplane.api import limits
from proofplane.api.base import GROUP, Json, Metadata
from proofplane.api.errors import InputError, VerificationError
from proofplane.receipts import statement
from proofplane.receipts.keyring import Trusted
from proofplane.receipts.proofrun import Proof
from proofplane.receipts.statement import Identity, P, Receipt
from proofplane.rules.pods import is_quota

_BUNDLE, _DETAIL = "bundle.json", "detail.json.gz"


def receipt_name(run: Metadata | Identity, of: str = "receipt") -> str:
    """Fixed by the run's UID, so that a run can only ever have one."""
    return f"{run.name}-{of.lower()}-{run.uid[:13]}"


async def store(kube: Kube, receipt: Receipt[P], key: Trusted, detail: bytes = b"") -> Receipt[P]:
    """Returns the run's one receipt: this one, or the one that was stored first."""
    predicate, size = receipt.statement.predicate, limits.DETAIL_CHUNK_BYTES
    run, label = predicate.run, label_of(predicate.kind)
    for index, name in enumerate(_chunk_names(run, statement.sha256(detail), len(detail)), 1):
        chunk = detail[index * size : (index + 1) * size]
        await kube.create_or_get(CONFIG_MAPS, _config_map(run, name, chunk, f"{label}-detail"))
    body = _config_map(run, receipt_name(run), detail[:size], label) | {"data": {_BUNDLE: receipt.bundle}}
    return _verified(await kube.create_or_get(CONFIG_MAPS, body), run.uid, key, type(predicate))


def may_yet_store(error: Exception) -> bool:
    """Whether a failure passes with time. The receipt of what a deleted resource did waits only for those that do."""
    return isinstance(error, ApiError) and (
        error.status >= 500 or error.status in (401, 409, 429) or is_quota(str(error))
    )


async def publish(kube: Kube, run: Identity, kind: str, name: str, bundle: str) -> None:
    """A further receipt, for readers. The operator relies on its own records, so a refusal holds nothing up."""
    try:
        await kube.create_or_get(CONFIG_MAPS, _config_map(run, name, b"", label_of(kind)) | {"data": {_BUNDLE: bundle}})
    except ApiError as error:
        if error.status >= 500:
            raise


async def find(kube: Kube, run: Metadata | Identity, key: Trusted, kind: type[P]) -> Receipt[P] | None:
    found = await kube.find(CONFIG_MAPS.at(run.namespace, receipt_name(run)))
    return _verified(found, run.uid, key, kind) if found else None


async def newest(kube: Kube, namespace: str, kind: str, name: str) -> Json:
    """The ConfigMap of the last run with this name, which may since have been deleted."""
    found = await kube.list(CONFIG_MAPS.at(namespace), labelSelector=f"{label_of(kind)}={name}")
    if not found:
        raise InputError(f"namespace {namespace} has no {kind} and no receipt named {name}")
    return max(found, key=lambda item: item["metadata"]["creationTimestamp"])


async def bundles(kube: Kube, namespace: str, kind: str, name: str | None = None) -> dict[str, str]:
    """By ConfigMap, whatever is labelled as a receipt of this kind. None of it is verified."""
    found = await kube.list(CONFIG_MAPS.at(namespace), labelSelector=label_of(kind) + (f"={name}" if name else ""))
    return {each["metadata"]["name"]: bundle_of(each) for each in found}


def bundle_of(config_map: Json) -> str:
    return str(config_map.get("data", {}).get(_BUNDLE, ""))


async def read_detail(kube: Kube, config_map: Json, proof: Proof) -> bytes:
    return joined([config_map, *[await kube.get(path) for path in chunk_paths(config_map, proof)]])


def chunk_paths(config_map: Json, proof: Proof) -> list[str]:
    names = _chunk_names(proof.run, proof.detail.sha256, proof.detail.size)
    return [CONFIG_MAPS.at(config_map["metadata"]["namespace"], name) for name in names]


def joined(parts: list[Json]) -> bytes:
    return b"".join(base64.b64decode(part.get("binaryData", {}).get(_DETAIL, "")) for part in parts)


def label_of(kind: str) -> str:
    return f"{GROUP}/{kind.lower()}"


def _chunk_names(run: Identity, sha256: str, size: int) -> list[str]:
    return [f"{receipt_name(run)}-{sha256[:8]}-{index}" for index in range(1, ceil(size / limits.DETAIL_CHUNK_BYTES))]


def _config_map(run: Identity, name: str, chunk: bytes, label: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": run.namespace, "labels": {label: run.name}},
        "immutable": True,
        "binaryData": {_DETAIL: base64.b64encode(chunk).decode()} if chunk else {},
    }


def _verified(config_map: Json, uid: str, key: Trusted, kind: type[P]) -> Receipt[P]:
    """Anyone who may create ConfigMaps in the namespace could have put something under the receipt's name."""
    try:
        receipt = statement.verify(bundle_of(config_map), key, kind)
        if receipt.statement.predicate.run.uid != uid:
            raise VerificationError("it belongs to another run")
    except VerificationError as error:
        name = config_map["metadata"]["name"]
        raise VerificationError(f"ConfigMap {name} is not this run's receipt ({error}); delete it") from None
    return receipt
