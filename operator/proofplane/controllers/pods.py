"""A run's sandboxes: started ahead of need, checked against the live profile at each use, and deleted when spent."""

import asyncio
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from proofplane.adapters.kube.client import JOBS, PODS, TRANSIENT
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.kube.secrets import read_secret
from proofplane.adapters.tasks import first_of, together
from proofplane.api.base import Metadata
from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.api.profile import SandboxProfile
from proofplane.api.record import SandboxUse
from proofplane.api.result import Isolation
from proofplane.api.vm import Machine
from proofplane.controllers.attempts import confirm
from proofplane.controllers.context import Context
from proofplane.controllers.ticket import Ticket
from proofplane.receipts import chain
from proofplane.rules import access
from proofplane.rules.masking import Mask, Unmaskable
from proofplane.rules.runbook.plan import Need
from proofplane.rules.slots import Ask, Rank
from proofplane.workloads import sandbox

_START_SECONDS, _GONE_SECONDS = 120, 30


@dataclass
class Pod:
    sandbox: JobSandbox
    mask: Mask
    machine: Machine | None = None
    secrets_version: str | None = None
    spent: bool = False
    steps: int = 0
    checked_at: float | None = None  # When this process last saw the evidence of its action hold.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    def lent(self, profile: SandboxProfile, image: str, isolation: Isolation) -> "Loan":
        job, isolation.machine = self.sandbox.job, self.machine
        use = SandboxUse(job=job["name"], job_uid=job["uid"], pod_uid="", image=image, isolation=isolation)
        use.secrets_version = self.secrets_version
        self.steps += 1
        return Loan(self, profile.command_mib, use)


@dataclass(frozen=True)
class Loan:
    pod: Pod
    memory_mib: int
    _use: SandboxUse

    async def confirmed(self) -> SandboxUse:
        """Once the kubelet has said which image it runs."""
        found = self.pod.sandbox
        await confirm(found)
        return self._use.model_copy(update={"pod_uid": found.pod["metadata"]["uid"], "image_id": found.image_id})


async def admit(context: Context, namespace: str, need: Need) -> tuple[SandboxProfile, str]:
    profile = await context.profiles.usable(need.profile)
    if need.built_in:
        access.check_use(profile, namespace, need.use)
        if profile.spec.vm:
            raise NoEvidenceError(
                "NotInAGuest", f"SandboxProfile {need.profile} is a VM's: it serves only custom verifiers"
            )
        return profile, context.settings.image
    return profile, access.sandbox_image(profile, namespace, need.image, need.use)


@dataclass
class _Seat:
    """One need's sandbox, from the wait for its turn until it is dropped."""

    ticket: Ticket
    pod: asyncio.Task[Pod] = field(init=False)
    kept: bool = False  # It holds an action, which no other run may displace.
    dropped: asyncio.Event = field(default_factory=asyncio.Event)

    async def until_dropped(self) -> NoReturn:
        await self.dropped.wait()
        raise NoEvidenceError("Interrupted", "the sandbox was given up before it started")


class Pods:
    """A sandbox that nothing is using is spare, so a run that waits for somebody keeps no other run waiting."""

    def __init__(self, context: Context, run: Metadata) -> None:
        self._context, self._kube, self._run = context, context.kube, run
        self._slots = context.profiles.slots
        self._seats: dict[Need, _Seat] = {}
        self._users = Counter[Need]()
        self._chores: set[asyncio.Future[None]] = set()
        self._selector = f"{sandbox.OWNER_LABEL}={run.uid}"
        self.seconds = 0

    async def take_over(self, acting: dict[Need, SandboxUse]) -> None:
        """After a restart. An action's sandbox holds its result; the others hold nothing that is needed."""
        for need, use in acting.items():
            seat = self._seats[need] = _Seat(Ticket(self._slots), kept=True)
            seat.ticket.hold = self._slots.ask(self._ask(use.isolation.namespace or ""), self._run.uid, started=True)
            seat.pod = asyncio.create_task(self._adopt(use))
        kept = {use.job for use in acting.values()}
        for namespace in self._context.settings.sandbox_namespaces:
            for job in await self._kube.list(JOBS.at(namespace), labelSelector=self._selector):
                if job["metadata"]["name"] not in kept:
                    await self._kube.delete(JOBS.at(namespace, job["metadata"]["name"]))

    def start(self, needs: Sequence[Need], *, soon: Sequence[Need] = ()) -> None:
        """Those that are needed `soon` are attached to as well."""
        for need in needs:
            if need not in self._seats:
                seat = self._seats[need] = _Seat(Ticket(self._slots))
                seat.pod = asyncio.create_task(self._open(need, seat))
        for need in soon:
            self._chore(self._connect(self._seats[need].pod))

    def keep_only(self, needs: Sequence[Need]) -> None:
        for need in self._seats.keys() - set(needs):
            self._drop(need, self._seats[need])

    async def released(self, need: Need) -> Pod:
        """The very sandbox that the record names for an action, and never a new one."""
        pod = await asyncio.shield(self._seats[need].pod)
        pod.spent = True
        return pod

    @asynccontextmanager
    async def borrow(self, need: Need) -> AsyncIterator[Loan]:
        """One user at a time. A sandbox that was left in the middle of a request serves nobody else."""
        self._users[need] += 1
        try:
            while True:
                waited = need in self._seats
                self.start([need])
                seat = self._seats[need]
                self._rank(need, seat)
                try:
                    pod = await asyncio.shield(seat.pod)
                except (NoEvidenceError, *TRANSIENT):
                    self._drop(need, seat)
                    if waited:
                        continue
                    raise
                async with pod.lock:
                    # Only now, because a grant can be withdrawn while a sandbox waits for its turn.
                    profile, image = await admit(self._context, self._run.namespace, need)
                    current = pod.sandbox.job["annotations"][sandbox.PROFILE_VERSION] == sandbox.profile_version(
                        profile
                    )
                    if seat.dropped.is_set() or not current or (waited and (pod.spent or not pod.sandbox.sound)):
                        self._drop(need, seat)
                        continue
                    try:
                        isolation = await self._context.profiles.isolator.check(profile)
                    except QuotaFullError:
                        self._drop(need, seat)
                        await self._context.profiles.isolator.await_room(profile)
                        continue
                    try:
                        yield pod.lent(profile, image, isolation)
                    except BaseException:
                        self._drop(need, seat)
                        raise
                    seat.kept = pod.spent
                    return
        finally:
            self._users[need] -= 1
            if need in self._seats:
                self._rank(need, self._seats[need])

    async def delete(self, *, wait: bool = False) -> None:
        """With `wait`, until no pod of the run is left that could still be acting."""
        self.keep_only([])
        await self._context.profiles.delete_jobs(self._run.uid)
        for namespace in self._context.settings.sandbox_namespaces if wait else ():
            following = self._kube.follow(PODS.at(namespace), labelSelector=self._selector)
            with suppress(TimeoutError):
                async with aclosing(following), asyncio.timeout(_GONE_SECONDS):
                    while await anext(following):
                        pass
        await asyncio.gather(*self._chores, return_exceptions=True)

    async def aclose(self) -> None:
        """Lets go and deletes nothing: an action goes on, and its result waits for whoever attaches next."""
        tasks: list[asyncio.Future[Any]] = [*self._chores, *(each.pod for each in self._seats.values())]
        for seat in list(self._seats.values()):
            seat.ticket.release()
        for task in tasks:
            task.cancel()
        for found in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(found, Pod):
                await found.sandbox.close(dismiss=False)

    def _ask(self, place: str) -> Ask:
        return Ask(self._run.namespace, place, 1, Rank.GATE)

    def _rank(self, need: Need, seat: _Seat) -> None:
        if seat.ticket.hold and (self._users[need] or seat.kept):
            self._slots.use(seat.ticket.hold, Rank.GATE)
        elif seat.ticket.hold:
            self._slots.rest(seat.ticket.hold, partial(self._drop, need, seat))

    async def _open(self, need: Need, seat: _Seat) -> Pod:
        async def in_turn() -> Pod:
            profile, image = await admit(self._context, self._run.namespace, need)
            evict = partial(self._drop, need, seat)
            hold = seat.ticket.hold = self._slots.spare(self._ask(profile.spec.namespace), self._run.uid, evict)
            self._rank(need, seat)
            await first_of(seat.until_dropped(), hold.granted.wait())
            return await self._launch(profile, image, seat)

        try:
            return await seat.ticket.through_quotas(in_turn)
        except BaseException:
            seat.ticket.release()
            raise

    async def _launch(self, profile: SandboxProfile, image: str, seat: _Seat) -> Pod:
        profiles, name = self._context.profiles, sandbox.job_name(secrets.token_hex())
        machine = await profiles.machine(profile)
        mask, version = await self._secrets(profile)
        launched = await profiles.launch(profile, name, image, self._run.uid, self.seconds, machine=machine)
        try:
            await first_of(launched.await_pod(), seat.until_dropped())
        except BaseException:
            await launched.discard()
            raise
        return Pod(launched, mask, machine, version)

    async def _adopt(self, use: SandboxUse) -> Pod:
        job = await self._kube.find(JOBS.at(use.isolation.namespace or "", use.job))
        if job is None or job["metadata"]["uid"] != use.job_uid:
            raise NoEvidenceError("PodDeleted", f"Job {use.job} was lost while the operator was away")
        mask: Mask = Unmaskable()
        with suppress(NoEvidenceError):
            current, version = await self._secrets(await self._context.profiles.read(use.isolation.profile or ""))
            mask = current if version == use.secrets_version else mask
        return Pod(JobSandbox(self._context.profiles.watch, job, _START_SECONDS), mask)

    async def _secrets(self, profile: SandboxProfile) -> tuple[Mask, str | None]:
        """A mask for the profile's Secrets, and what tells later whether they are still the same."""
        spec = profile.spec
        found = await together(
            *(read_secret(self._kube, spec.namespace, each.secret, each.key) for each in spec.secrets)
        )
        versions = [[each.key, secret.version] for each, secret in zip(spec.secrets, found, strict=True)]
        return Mask(each.value for each in found), chain.digest(versions)[:16] if versions else None

    async def _connect(self, task: asyncio.Task[Pod]) -> None:
        pod = await asyncio.shield(task)
        if not pod.steps and not pod.lock.locked():
            async with pod.lock:
                await pod.sandbox.connect()

    def _drop(self, need: Need, seat: _Seat) -> None:
        if self._seats.get(need) is seat:
            del self._seats[need]
            seat.dropped.set()
            self._chore(self._discard(seat)).add_done_callback(lambda _: seat.ticket.release())

    async def _discard(self, seat: _Seat) -> None:
        await (await seat.pod).sandbox.discard()

    def _chore(self, work: Awaitable[None]) -> asyncio.Future[None]:
        """A failure is met again at the next use, or mended when the run's Jobs are deleted."""

        async def quietly() -> None:
            with suppress(NoEvidenceError, *TRANSIENT):
                await work

        self._chores.add(chore := asyncio.ensure_future(quietly()))
        chore.add_done_callback(self._chores.discard)
        return chore
