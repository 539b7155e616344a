"""The in-toto statement that a ProofRun's receipt signs, and the detail that it pins."""

import hashlib
import zlib
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from proofplane.api import limits
from proofplane.api.base import Model, explain
from proofplane.api.errors import VerificationError
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.result import Detail, Result
from proofplane.receipts import envelope
from proofplane.receipts.envelope import PrivateKey, PublicKey

_GZIP = 16 + zlib.MAX_WBITS


class Subject(Model):
    name: str
    digest: dict[str, str]


class Identity(Model):
    namespace: str
    name: str
    uid: str


class DetailRef(Model):
    sha256: str
    size: int


class Predicate(Model):
    run: Identity
    spec: ProofRunSpec
    result: Result
    detail: DetailRef


class Statement(Model):
    type: Literal["https://in-toto.io/Statement/v1"] = Field("https://in-toto.io/Statement/v1", alias="_type")
    subject: tuple[Subject]
    predicate_type: Literal["https://proofplane.dev/proofrun/v1"] = "https://proofplane.dev/proofrun/v1"
    predicate: Predicate


@dataclass(frozen=True)
class Receipt:
    """A statement that was just signed or just verified."""

    bundle: str
    statement: Statement
    sha256: str


def issue(run: ProofRun, result: Result, detail: Detail, key: PrivateKey) -> tuple[Receipt, bytes]:
    """The signed receipt, and the compressed detail to store beside it."""
    packed = zlib.compress(detail.model_dump_json(exclude_defaults=True).encode(), wbits=_GZIP)
    statement = Statement(
        subject=(_subject(run.spec, result),),
        predicate=Predicate(
            run=Identity(namespace=run.metadata.namespace, name=run.metadata.name, uid=run.metadata.uid),
            spec=run.spec,
            result=result,
            detail=DetailRef(sha256=_sha256(packed), size=len(packed)),
        ),
    )
    payload = statement.model_dump_json(exclude_none=True).encode()
    return Receipt(envelope.sign(payload, key), statement, _sha256(payload)), packed


def verify(bundle: str, key: PublicKey, *, subject: str | None = None, verdict: str | None = None) -> Receipt:
    """The receipt, if `key` signed it and it has the subject (a full commit id or SHA-256) and verdict asked for.

    A signed failure verifies unless `verdict` is given. Freshness is not checked.
    """
    payload = envelope.verify(bundle, key)
    try:
        statement = Statement.model_validate_json(payload)
    except ValidationError as error:
        raise VerificationError(f"the signed statement is not a ProofRun's: {explain(error)}") from None
    digests = statement.subject[0].digest.values()
    if subject is not None and subject.removeprefix("sha256:").lower() not in digests:
        raise VerificationError(f"the receipt is about {' / '.join(digests)}, not {subject}")
    if verdict is not None and statement.predicate.result.verdict != verdict:
        raise VerificationError(f"the receipt's verdict is {statement.predicate.result.verdict}, not {verdict}")
    return Receipt(bundle, statement, _sha256(payload))


def unverified_digest(bundle: str) -> str:
    """What a status calls this receipt by."""
    return _sha256(envelope.unverified_payload(bundle))


def open_detail(receipt: Receipt, packed: bytes) -> Detail:
    if _sha256(packed) != receipt.statement.predicate.detail.sha256:
        raise VerificationError("the stored detail is not the one that the receipt pins")
    return Detail.model_validate_json(zlib.decompressobj(_GZIP).decompress(packed, limits.DETAIL_BYTES))


def _subject(spec: ProofRunSpec, result: Result) -> Subject:
    if result.source is None:
        return Subject(name="spec", digest={"sha256": _sha256(spec.model_dump_json(exclude_none=True).encode())})
    return Subject(name="head", digest={"gitCommit": result.source.head.commit, "sha256": result.source.head.sha256})


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
