"""Submissions that have no answer yet. They cannot change, so what a watch has shown is enough."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import ValidationError

from proofplane.adapters import clock
from proofplane.adapters.kube.client import UNANSWERED, ApiError, Kind, Kube
from proofplane.adapters.kube.status import GoneError, write_status
from proofplane.api.base import API_VERSION, Json, clip, explain
from proofplane.api.submissions import Answer, Approval, Submission
from proofplane.rules.runbook.summary import answer_status

Key = tuple[str, str]
S = TypeVar("S", bound=Submission)
_ANSWERED_KEPT = 1024

log = logging.getLogger(__name__)


@dataclass
class Letter(Generic[S]):
    submission: S
    arrived: float = field(default_factory=time.monotonic)
    answer: Answer | None = None  # A write of it that failed may have been stored, so it is never judged again.

    @property
    def uid(self) -> str:
        return self.submission.metadata.uid

    @property
    def order(self) -> tuple[bool, int]:
        """Of those that waited together, rejections go first."""
        rejects = isinstance(self.submission, Approval) and self.submission.spec.decision == "Reject"
        return not rejects, int(self.submission.metadata.resource_version)


class Inbox(Generic[S]):
    """Of some kinds of submission, those that are addressed to one kind of resource."""

    def __init__(
        self,
        kube: Kube,
        addressee: str,
        kinds: Sequence[type[S]],
        on_answer: Callable[[Letter[S]], None] = lambda _: None,
    ) -> None:
        self._kube, self._addressee, self._on_answer = kube, addressee, on_answer
        self._kinds = {kind.__name__: kind for kind in kinds}
        self._letters: dict[Key, dict[str, Letter[S]]] = defaultdict(dict)
        # A list or a watch can still show one of these as unanswered, and a refusal must not get a second hearing.
        self._answered = deque[str](maxlen=_ANSWERED_KEPT)

    async def put(self, body: Json) -> Key | None:
        """Returns the resource that it is for, if it belongs here."""
        kind = self._kinds.get(body["kind"])
        if kind is None or body["spec"].get("subject", {}).get("kind", self._addressee) != self._addressee:
            return None
        if body["metadata"]["uid"] in self._answered:
            return None
        try:
            found = kind.model_validate(body)
        except ValidationError as error:
            await self._refuse(kind, body, explain(error))
            return None
        key = (found.metadata.namespace, found.addressee)
        self._letters[key].setdefault(found.metadata.uid, Letter(found))  # type: ignore[arg-type]
        return key

    async def collect(self, key: Key | None = None) -> set[Key]:
        """Asks the API server for those of one resource, or of all."""
        keys = set()
        for kind in self._kinds.values():
            selector = f"{UNANSWERED},{kind.selectable[0].lstrip('.')}={key[1]}" if key else UNANSWERED
            for body in await self._kube.list(
                Kind(API_VERSION, kind.plural).at(key[0] if key else ""), fieldSelector=selector
            ):
                keys.add(await self.put(body))
        return {each for each in keys if each}

    def waiting(self, key: Key) -> list[Letter[S]]:
        return sorted(self._letters.get(key, {}).values(), key=lambda letter: letter.order)

    async def answer(self, key: Key, answer_to: Callable[[str], Answer | None]) -> None:
        for letter in self.waiting(key):
            letter.answer = letter.answer or answer_to(letter.uid)
            if letter.answer:
                await self._write(letter, letter.answer)
                del self._letters[key][letter.uid]
        if not self._letters[key]:
            del self._letters[key]

    async def _write(self, letter: Letter[S], answer: Answer) -> None:
        status = answer_status(letter.submission.metadata.generation, answer, clock.moment())
        try:
            await write_status(
                self._kube, letter.submission, lambda live: status if live.status.phase == "Pending" else live.status
            )
            self._answered.append(letter.uid)
        except GoneError:
            pass
        except ApiError as error:
            # One that takes no answer must not hold up the rest. The resync brings it back.
            if error.status >= 500:
                raise
            log.warning("an answer was refused", extra={"resource": {"uid": letter.uid}, "detail": str(error)})
        self._on_answer(letter)

    async def _refuse(self, kind: type[S], body: Json, cause: str) -> None:
        """A schema cannot say everything, such as what a map's keys may be."""
        metadata, answer = body["metadata"], Answer(phase="Refused", reason="Malformed", message=clip(cause))
        path = Kind(API_VERSION, kind.plural).at(metadata["namespace"], metadata["name"])
        with suppress(ApiError):
            status = answer_status(metadata["generation"], answer, clock.moment())
            await self._kube.replace(f"{path}/status", body | {"status": status.wire()})
