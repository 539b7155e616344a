"""An archive's layout: NAMESPACE/KIND/NAME/UID/, with the files that a local run leaves, and later receipts beside."""

from dataclasses import dataclass
from typing import Self

from proofplane.adapters.archive import store
from proofplane.api.base import is_name, text_of
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.result import Detail
from proofplane.receipts import statement
from proofplane.receipts.keyring import Trusted
from proofplane.receipts.proofrun import Proof, open_detail
from proofplane.receipts.statement import Identity, P, Receipt

BUNDLE, DETAIL = "bundle.json", "detail.json.gz"


def key_of(kind: str, run: Identity, file: str) -> str:
    parts = (run.namespace, kind.lower(), run.name, run.uid, file)
    if not all(map(is_name, parts)):
        raise VerificationError(f"{'/'.join(parts)!r} is no place in an archive")
    return "/".join(parts)


@dataclass(frozen=True)
class Archive:
    store: store.Store

    @classmethod
    def at(cls, location: str) -> Self:
        """A folder, or s3://BUCKET/PREFIX."""
        return cls(store.at(location))

    async def runs(self, namespace: str, kind: str = Proof.kind, prefix: str = "") -> list[Identity]:
        """By name, which can have been used more than once. Nothing is verified until it is read."""
        if not is_name(namespace):
            raise InputError(f"{namespace!r} is not a namespace's name")
        found = [
            (parts[2], parts[3])
            async for key in self.store.keys(f"{namespace}/{kind.lower()}")
            if (parts := key.split("/"))[4:] == [BUNDLE] and parts[2].startswith(prefix)
        ]
        return [Identity(namespace=namespace, name=name, uid=uid) for name, uid in sorted(found)]

    async def receipt(self, kind: type[P], run: Identity, key: Trusted) -> Receipt[P] | None:
        """None if there is none. Raises unless `key` signed it for this very run."""
        if (content := await self.store.read(key_of(kind.kind, run, BUNDLE))) is None:
            return None
        receipt = statement.verify(text_of(content), key, kind)
        if (signed := receipt.statement.predicate.run) != run:
            raise VerificationError(f"it belongs to another run, {signed.namespace}/{signed.name}")
        return receipt

    async def detail(self, receipt: Receipt[Proof]) -> Detail:
        proof = receipt.statement.predicate
        place = key_of(Proof.kind, proof.run, DETAIL)
        if (content := await self.store.read(place, proof.detail.size)) is None:
            raise VerificationError(f"the archive has no {place}")
        return open_detail(receipt, content)

    async def lacks(self, place: str, content: bytes) -> bool:
        """Raises if something else is in its place."""
        found = await self.store.read(place, len(content))
        if found not in (None, content):
            raise VerificationError(f"the archive holds a different {place}; look at it, and move it away")
        return found is None

    async def add(self, place: str, content: bytes) -> None:
        """Returns only once the store has given the very same bytes back."""
        await self.store.create(place, content)
        if await self.lacks(place, content):
            raise VerificationError(f"the store took {place}, and does not give it back")
