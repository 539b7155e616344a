"""Receipts as immutable ConfigMaps beside their run. They have no owner, so they outlive it."""

import base64
from math import ceil

from proofplane.adapters.kube.client import CONFIG_MAPS, Kube
from proofplane.api import limits
from proofplane.api.base import GROUP, Json, Metadata
from proofplane.api.errors import InputError, VerificationError
from proofplane.receipts import statement
from proofplane.receipts.envelope import PublicKey
from proofplane.receipts.statement import Identity, Receipt

RUN_LABEL = f"{GROUP}/proofrun"
_BUNDLE, _DETAIL = "bundle.json", "detail.json.gz"


def receipt_name(run: Metadata | Identity) -> str:
    """Fixed by the run's UID, so that a run can only ever have one."""
    return f"{run.name}-receipt-{run.uid[:13]}"


async def store(kube: Kube, receipt: Receipt, detail: bytes, key: PublicKey) -> Receipt:
    """Returns the run's one receipt: this one, or the one that was stored first."""
    run = receipt.statement.predicate.run
    size = limits.DETAIL_CHUNK_BYTES
    first, *rest = (detail[start : start + size] for start in range(0, len(detail), size))
    for name, chunk in zip(_chunk_names(receipt), rest, strict=True):
        await kube.create_or_get(CONFIG_MAPS, _config_map(run, name, chunk, {f"{RUN_LABEL}-detail": run.name}))
    body = _config_map(run, receipt_name(run), first, {RUN_LABEL: run.name}) | {"data": {_BUNDLE: receipt.bundle}}
    return _verified(await kube.create_or_get(CONFIG_MAPS, body), run.uid, key)


async def find(kube: Kube, run: Metadata, key: PublicKey) -> Receipt | None:
    found = await kube.find(CONFIG_MAPS.at(run.namespace, receipt_name(run)))
    return _verified(found, run.uid, key) if found else None


async def newest(kube: Kube, namespace: str, name: str) -> Json:
    """The ConfigMap of the last run with this name, which may since have been deleted."""
    found = await kube.list(CONFIG_MAPS.at(namespace), labelSelector=f"{RUN_LABEL}={name}")
    if not found:
        raise InputError(f"namespace {namespace} has no ProofRun and no receipt named {name}")
    return max(found, key=lambda item: item["metadata"]["creationTimestamp"])


def bundle_of(config_map: Json) -> str:
    return str(config_map.get("data", {}).get(_BUNDLE, ""))


async def read_detail(kube: Kube, config_map: Json, receipt: Receipt) -> bytes:
    namespace = config_map["metadata"]["namespace"]
    parts = [config_map, *[await kube.get(CONFIG_MAPS.at(namespace, name)) for name in _chunk_names(receipt)]]
    return b"".join(base64.b64decode(part.get("binaryData", {}).get(_DETAIL, "")) for part in parts)


def _chunk_names(receipt: Receipt) -> list[str]:
    predicate = receipt.statement.predicate
    count = ceil(predicate.detail.size / limits.DETAIL_CHUNK_BYTES)
    return [f"{receipt_name(predicate.run)}-{predicate.detail.sha256[:8]}-{index}" for index in range(1, count)]


def _config_map(run: Identity, name: str, chunk: bytes, labels: dict[str, str]) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": run.namespace, "labels": labels},
        "immutable": True,
        "binaryData": {_DETAIL: base64.b64encode(chunk).decode()},
    }


def _verified(config_map: Json, uid: str, key: PublicKey) -> Receipt:
    """Anyone who may create ConfigMaps in the namespace could have put something under the receipt's name."""
    try:
        receipt = statement.verify(bundle_of(config_map), key)
        if receipt.statement.predicate.run.uid != uid:
            raise VerificationError("it belongs to another run")
    except VerificationError as error:
        name = config_map["metadata"]["name"]
        raise VerificationError(f"ConfigMap {name} is not this run's receipt ({error}); delete it") from None
    return receipt
