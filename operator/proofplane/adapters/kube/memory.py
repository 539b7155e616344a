"""What must outlast any deletion in a tenant's namespace: small records in the operator's own, under fixed names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from proofplane.adapters.kube.client import CONFIG_MAPS, ApiError, Kube
from proofplane.api.base import GROUP, Json, M, Model
from proofplane.receipts import chain


@dataclass(frozen=True)
class Memory:
    """One record: its topic, and the facts that it is about."""

    kube: Kube
    home: str
    topic: str
    about: tuple[str, ...]

    async def read(self, model: type[M]) -> M | None:
        return (await self.load(model))[0]

    async def load(self, model: type[M]) -> tuple[M | None, str | None]:
        """With its version."""
        found = await self.kube.find(self._path)
        if found is None:
            return None, None
        return model.model_validate_json(found["data"]["value"]), found["metadata"]["resourceVersion"]

    async def visible(self) -> Json | None:
        """Its ConfigMap, for a caller who may have no rights in the operator's namespace."""
        try:
            return await self.kube.find(self._path)
        except ApiError as error:
            if error.status != 403:
                raise
            return None

    async def claim(self, value: Model) -> bool:
        """Stores it unless there is a record. True for that one value, however often it is claimed."""
        body = self._body(value)
        return bool((await self.kube.create_or_get(CONFIG_MAPS, body | {"immutable": True}))["data"] == body["data"])

    async def swap(self, value: Model, version: str | None, labels: Mapping[str, str] = {}) -> str | None:
        """One conditional write: the new version, or None if the record is no longer at `version`."""
        body = self._body(value)
        body["metadata"]["labels"] |= labels
        try:
            if version is None:
                stored = await self.kube.create(CONFIG_MAPS.at(self.home), body)
            else:
                body["metadata"]["resourceVersion"] = version
                stored = await self.kube.replace(self._path, body)
        except ApiError as error:
            if error.status != 409 and not (version and error.status == 404):
                raise
            return None
        return str(stored["metadata"]["resourceVersion"])

    async def update(self, model: type[M], change: Callable[[M | None], M | None]) -> M | None:
        """Stores what `change` makes of the record, unless that is None. Returns the record."""
        while True:
            present, version = await self.load(model)
            if (value := change(present)) is None or value == present:
                return present
            if await self.swap(value, version):
                return value

    @property
    def _name(self) -> str:
        return f"{self.topic}-{chain.digest(self.about)[:40]}"

    @property
    def _path(self) -> str:
        return CONFIG_MAPS.at(self.home, self._name)

    def _body(self, value: Model) -> Json:
        metadata = {"name": self._name, "namespace": self.home, "labels": {f"{GROUP}/memory": self.topic}}
        return {"metadata": metadata, "data": {"about": " ".join(self.about), "value": value.model_dump_json()}}
