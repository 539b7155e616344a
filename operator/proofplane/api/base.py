"""What every kind shares: naming, metadata, phases and conditions."""

import json
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from proofplane.api import limits
from proofplane.api.errors import InputError

GROUP = "proofplane.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

Json = dict[str, Any]

_NAME = r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?"
Name = Annotated[str, Field(max_length=63, pattern=f"^{_NAME}$")]
Word = Annotated[str, Field(max_length=128)]
Text = Annotated[str, Field(max_length=2048)]
Sha256 = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-f]{64}$")]
ObjectId = Annotated[str, Field(max_length=64, pattern=r"^[0-9a-f]{40,64}$")]
Timestamp = Annotated[str, Field(max_length=32, json_schema_extra={"format": "date-time"})]
Image = Annotated[str, Field(max_length=512, pattern=r"^[a-zA-Z0-9][-a-zA-Z0-9._:/@]*$")]


class Model(BaseModel):
    """camelCase on the wire; a misspelt field is an error."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, extra="forbid", defer_build=True
    )

    def wire(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


M = TypeVar("M", bound=Model)


def cel(*rules: tuple[str, str]) -> Json:
    """Schema extras that make the API server enforce each (rule, message)."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in rules]}


# Names go into labels.
SHORT_NAME = ("size(self.metadata.name) <= 63", "the name may have at most 63 characters")


def clip(text: str, limit: int = 2048) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def is_name(text: str) -> bool:
    return len(text) <= 63 and re.fullmatch(_NAME, text) is not None


def is_id(ref: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", ref) is not None


def unique_name(stem: str) -> str:
    return f"{stem[:56].rstrip('-.')}-{secrets.token_hex(3)}"


def explain(error: ValidationError) -> str:
    def said(fault: ErrorDetails) -> str:
        unquoted = fault["type"] == "string_type" and not isinstance(fault["input"], dict | list | None)
        return fault["msg"].removeprefix("Value error, ") + (": put it in quotes" if unquoted else "")

    faults = error.errors(include_url=False, include_context=False)
    shown = [f"{clip('.'.join(map(str, each['loc'])))}: {clip(said(each))}" for each in faults[: limits.FAULTS_LISTED]]
    more = [f"and {len(faults) - len(shown)} more"] if len(faults) > len(shown) else []
    return "; ".join(each.lstrip(": ") for each in shown + more)


def most_values(text: bytes) -> int:
    """A bound on the values in JSON, for refusing it unread: parsed, each takes thirty times its bytes and more."""
    return sum(map(text.count, (b"{", b"[", b",")))


def repeats(what: str, names: Iterable[str]) -> Iterator[str]:
    yield from (f"{what} {name} is declared twice" for name, count in Counter(names).items() if count > 1)


def refuse(faults: Iterable[str], about: str = "") -> None:
    if found := list(faults):
        more = [f"and {len(found) - 10} more"] if len(found) > 10 else []
        raise InputError(about + "; ".join(found[:10] + more))


def validated(model: type[M], fields: Any, about: str = "") -> M:
    try:
        return model.model_validate(fields, by_name=False)
    except ValidationError as error:
        raise InputError(about + explain(error)) from None


class Metadata(Model):
    model_config = ConfigDict(extra="allow")

    name: Name
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 1
    creation_timestamp: AwareDatetime | None = None


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


class Priority(StrEnum):
    HIGH = "High"
    NORMAL = "Normal"
    LOW = "Low"


FINISHED = (Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED)


RUN_RULES = (
    SHORT_NAME,
    (
        f"!has(oldSelf.status) || !(oldSelf.status.phase in {[str(phase) for phase in FINISHED]})"
        " || self.spec.cancel == oldSelf.spec.cancel",
        "the run has already ended",
    ),
)


def fixed_but(switch: str, kind: str, fields: Iterable[str]) -> Iterator[tuple[str, str]]:
    yield f"self.{switch} || !oldSelf.{switch}", f"{switch} cannot be taken back: create a new {kind}"
    for name in sorted(set(fields) - {switch}):
        yield (
            f"has(self.{name}) == has(oldSelf.{name}) && (!has(self.{name}) || self.{name} == oldSelf.{name})",
            f"{name} cannot change: create a new {kind}",
        )


class ReceiptRef(Model):
    name: Text = Field(description="The immutable ConfigMap in this namespace; for a local run, the file.")
    sha256: Sha256 = Field(description="SHA-256 of the signed statement.")


class Condition(Model):
    type: Literal["Ready", "Reconciling", "Stalled"] = Field(description="A kstatus condition.")
    status: Literal["True", "False"] = Field(description="Whether the condition holds.")
    reason: Word = Field(description="The cause, in one word.")
    message: Text = Field(description="The cause, for people.")
    last_transition_time: Timestamp = Field(description="When the status last changed.")
    observed_generation: int = Field(description="The generation that this was worked out from.")


class Observed(Model):
    observed_generation: int = Field(-1, description="The generation last seen by the operator; -1 before that.")
    conditions: list[Condition] = Field(
        [],
        max_length=3,
        description="Ready, Reconciling and Stalled, as Flux and other kstatus readers expect.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


class Resource(Model):
    """A custom resource. The class variables say how its CRD is served."""

    model_config = ConfigDict(json_schema_extra=cel(SHORT_NAME))

    plural: ClassVar[str]
    short_name: ClassVar[str]
    namespaced: ClassVar[bool] = True
    in_category: ClassVar[bool] = True  # Whether `kubectl get proofplane` asks for it.
    columns: ClassVar[list[Json]]
    selectable: ClassVar[tuple[str, ...]] = ()
    # The API server prunes a misspelt field. Where that could drop a demand, it is kept, so that it can be refused.
    keeps_unknown_fields: ClassVar[bool] = False

    api_version: Literal["proofplane.dev/v1alpha1"] = "proofplane.dev/v1alpha1"
    kind: str
    metadata: Metadata

    @classmethod
    def checked(cls, fields: Json, origin: str) -> Self:
        return validated(cls, fields, f"{origin} is not valid: ")

    @property
    def reference(self) -> str:
        return f"{self.kind.lower()}/{self.metadata.name}"


def column(name: str, path: str, type: str = "string", *, wide: bool = False) -> Json:
    return {"name": name, "type": type, "jsonPath": path, "priority": int(wide)}


def text_of(content: bytes, errors: str = "replace") -> str:
    """PowerShell's > writes UTF-16."""
    return content.decode(json.detect_encoding(content), errors)
