"""What ProofRun and CausalReplay share: from any state of a run, to one receipt and a status that repeats it."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from proofplane.adapters import clock
from proofplane.adapters.git.mirror import Credential
from proofplane.adapters.kube import receipt_store
from proofplane.adapters.kube.client import TRANSIENT, ApiError, Kind, Kube
from proofplane.adapters.kube.memory import Memory
from proofplane.adapters.kube.status import GoneError, announce, read_again, write_status
from proofplane.adapters.tasks import cancel, first_of
from proofplane.api import limits
from proofplane.api.base import FINISHED, Json, Observed, Phase, clip
from proofplane.api.errors import NoEvidenceError, QuotaFullError, VerificationError
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun
from proofplane.api.replay import CausalReplay
from proofplane.api.result import Course
from proofplane.api.settings import Settings
from proofplane.controllers.attempts import Attempts
from proofplane.controllers.confinement import Confinement
from proofplane.controllers.lifecycle import Lifecycles
from proofplane.controllers.profile import ProfileController
from proofplane.controllers.sources import Sources
from proofplane.controllers.ticket import Ticket
from proofplane.receipts.envelope import PrivateKey
from proofplane.receipts.keyring import Keyring
from proofplane.receipts.proofrun import Proof
from proofplane.receipts.replay import Replay
from proofplane.receipts.statement import Identity, Receipt
from proofplane.rules.lifecycle import Evidence
from proofplane.rules.slots import Ask, Rank
from proofplane.rules.status import with_lifecycle

R = TypeVar("R", bound=ProofRun | CausalReplay)
C = TypeVar("C")
P = TypeVar("P", bound=Proof | Replay)
S = TypeVar("S", bound=Course)

_QUEUED = "Queued"

log = logging.getLogger(__name__)


@dataclass
class Bench:
    """What experiments are given."""

    kube: Kube
    settings: Settings
    key: PrivateKey
    ring: Keyring
    profiles: ProfileController
    sources: Sources
    lifecycles: Lifecycles
    on_finish: Callable[[ProofRun | CausalReplay, float], None]
    # Thousands of runs can arrive at once, and must neither flood the API server nor hold up other work.
    intake: dict[tuple[str, Rank | None], asyncio.Semaphore] = field(
        default_factory=lambda: defaultdict(lambda: asyncio.Semaphore(4))
    )

    async def unfinished(self, kind: Kind, namespace: str, name: str) -> Json | None:
        async with self.intake[namespace, None]:
            found = await self.kube.find(kind.at(namespace, name))
        return found if found and found["status"]["phase"] not in FINISHED else None


class Grant(NamedTuple):
    """What a run may use."""

    profile: SandboxProfile
    images: dict[str, str]  # For each of its sandboxes, by role.
    credential: Credential


class Conduct(ABC, Generic[R, C, P]):
    """One reconcile, as long as the run. An error leaves the sandboxes as they are, for the next to take up.

    `C` is what an attempt concludes, and `P` the receipt's predicate.
    """

    predicate: type[P]

    def __init__(self, bench: Bench, run: R, changed: asyncio.Event) -> None:
        self.bench, self.kube, self.run, self.changed = bench, bench.kube, run, changed
        self.rank = Rank.of(run.spec.priority)
        self._ticket = Ticket(bench.profiles.slots)
        self._starting: asyncio.Task[None] | None = None
        self.attempts = Attempts(
            self.kube, bench.profiles, run.metadata.uid, run.status.attempts, urgent=self.rank != Rank.LOW
        )
        self.started_at = run.status.started_at or clock.now()
        self.resumes = run.status.resumes + (run.status.started_at is not None and run.status.reason != _QUEUED)
        self.confinement = Confinement(bench.profiles, self.attempts, run.status.isolation)

    async def prepare(self) -> None:
        """Whatever must be waited for before the run takes its turn."""

    @abstractmethod
    async def admit(self) -> Grant:
        """Refuses a run that could not start. Asked again after any wait, in which a grant can be withdrawn."""

    @abstractmethod
    async def attempt(self, grant: Grant) -> C: ...

    @abstractmethod
    def without_evidence(self, reason: str, message: str) -> C: ...

    @abstractmethod
    def issue(self, concluded: C) -> tuple[Receipt[P], bytes]:
        """The receipt, and any detail to store beside it."""

    @abstractmethod
    def interim_status(self, run: R, course: Course) -> Observed: ...

    @abstractmethod
    def final_status(self, run: R, receipt: Receipt[P], stored_as: str) -> Observed: ...

    async def finish(self) -> None:
        began, over = asyncio.get_running_loop().time(), False
        try:
            receipt, name = await self._receipt(), receipt_store.receipt_name(self.run.metadata)
            lifecycle = await self.bench.lifecycles.admit(Evidence.signed(receipt))
            self.run = await write_status(
                self.kube,
                self.run,
                lambda run: with_lifecycle(self.final_status(run, receipt, name), lifecycle, clock.now()),
            )
            over = True
            self.bench.on_finish(self.run, asyncio.get_running_loop().time() - began)
            status = self.run.status
            proven = status.conditions[0].status == "True"
            await announce(self.kube, self.run, str(status.verdict), status.message or "", warning=not proven)
        except GoneError:
            over = True
            self.changed.set()
        finally:
            try:
                await cancel(self._starting)
                await (self._give_back() if over else self.attempts.close(dismiss=False))
            finally:
                self._leave_turn()

    def _leave_turn(self) -> None:
        """Sandboxes that an error leaves running go on counting, until the next reconcile takes them up."""
        if self._ticket.hold and self.attempts.under_way:
            self.bench.profiles.slots.leave(self._ticket.hold)
        else:
            self._ticket.release()

    async def report(self, phase: Phase, reason: str, message: str) -> None:
        course = self.described(Course(phase=phase, reason=reason, message=clip(message)))

        def status_for(run: R) -> Observed:
            """A final status that was given up for lost, or is an earlier leader's, can arrive late."""
            return run.status if run.status.phase in FINISHED else self.interim_status(run, course)

        self.run = await write_status(self.kube, self.run, status_for)

    async def report_start(self, reason: str, message: str) -> None:
        """The Jobs, and what was resolved, are on record before any code goes to a sandbox."""
        await cancel(self._starting)
        self._starting = asyncio.create_task(self._note_start())
        await self.report(Phase.RUNNING, reason, message)
        await announce(self.kube, self.run, "Started", message)

    async def record_miss(self, *inputs: str) -> None:
        """So that no other run on the same inputs opens a gate."""
        await Memory(self.kube, self.bench.settings.namespace, "missed", inputs).claim(Identity.of(self.run.metadata))

    async def _note_start(self) -> None:
        await self.attempts.running()
        if self._ticket.hold:
            self.bench.profiles.slots.started(self._ticket.hold)

    def described(self, course: S) -> S:
        """Adds what is known of the run, whatever became of it."""
        course.started_at, course.resumes = self.started_at, self.resumes
        course.isolation, course.attempts = self.confinement.isolation, self.attempts.listed()
        return course

    async def _receipt(self) -> Receipt[P]:
        if self.resumes:
            with suppress(VerificationError):
                if stored := await receipt_store.find(self.kube, self.run.metadata, self.bench.ring, self.predicate):
                    return stored
        try:
            concluded = await first_of(self._until_cancelled(), self._conclude())
        except TRANSIENT as error:
            await self.report(self.run.status.phase, "Retrying", str(error) or repr(error))
            raise
        return await self._store(*await asyncio.to_thread(self.issue, concluded))

    async def _store(self, receipt: Receipt[P], detail: bytes) -> Receipt[P]:
        """A namespace can refuse the receipt for long, by quota say. The run then waits, and holds no pods."""
        pause = 1
        while True:
            try:
                return await receipt_store.store(self.kube, receipt, self.bench.ring, detail)
            except (VerificationError, ApiError) as error:
                if isinstance(error, ApiError) and error.status >= 500:
                    raise
                await self.report(self.run.status.phase, "ReceiptRefused", str(error))
            await self._give_back()
            await asyncio.sleep(pause := min(pause * 2, 60))

    async def _until_cancelled(self) -> C:
        cancelled = self.run.spec.cancel
        while not cancelled:
            await self.changed.wait()
            self.changed.clear()
            cancelled = (await read_again(self.kube, self.run)).spec.cancel
        return self.without_evidence(Phase.CANCELLED, "the run was cancelled")

    async def _conclude(self) -> C:
        if self.resumes > limits.RESUMES:
            message = f"the run was cut off {self.resumes} times, last at: {self.run.status.message}"
            return self.without_evidence("Interrupted", message)
        try:
            await self.prepare()
            return await self._try_until_sound()
        except NoEvidenceError as error:
            return self.without_evidence(error.reason, str(error))
        except (*TRANSIENT, GoneError):
            raise
        except Exception as error:
            # A fault of ours would come back on every retry, and the run would never end.
            log.exception("the run failed inside the operator", extra={"resource": {"uid": self.run.metadata.uid}})
            # Only its type: an error can quote what it was reading.
            message = f"the operator failed with {type(error).__name__}: see its log"
            return self.without_evidence("InternalError", message)

    async def _take_turn(self) -> Grant:
        ticket, metadata, status = self._ticket, self.run.metadata, self.run.status
        why = (
            "waiting for other runs to end" if ticket.quota is None else f"waiting for room in a quota: {ticket.quota}"
        )
        async with self.bench.intake[metadata.namespace, self.rank]:
            grant = await self.admit()
            ask = Ask(metadata.namespace, grant.profile.spec.namespace, len(grant.images), self.rank)
            since = metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else None
            hold = ticket.hold = ticket.slots.ask(ask, metadata.uid, since, started=self.attempts.under_way)
            waits = not hold.granted.is_set()
            if waits and (status.reason, status.message) != (_QUEUED, clip(why)):
                await self.report(status.phase, _QUEUED, why)
        if waits:
            await hold.granted.wait()
            grant = await self.admit()
        if ticket.quota is not None:  # The probe may need the room that the run's own pods would take.
            await self.confinement.check(grant.profile)
        return grant

    async def _attempt_in_turn(self) -> C:
        try:
            return await self.attempt(await (self.admit() if self._ticket.hold else self._take_turn()))
        except QuotaFullError:
            await self.attempts.withdraw()
            raise

    async def _try_until_sound(self) -> C:
        while True:
            try:
                return await self._ticket.through_quotas(self._attempt_in_turn)
            except NoEvidenceError as error:
                if not self.attempts.records or not self.attempts.may_retry(error.reason, self.run.spec.retries):
                    raise
                self.attempts.void(error.reason)
                await self.report(Phase.RUNNING, "Retrying", str(error))
                await announce(self.kube, self.run, "AttemptVoided", str(error), warning=True)
                await self.attempts.discard()

    async def _give_back(self) -> None:
        await self.attempts.discard()
        self._ticket.release()
