"""A run's sandboxes on the cluster: new Jobs for each attempt, each on record before it is given any code."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from proofplane.adapters.kube.client import JOBS, POLICIES, ApiError, Kube
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.tasks import first_of, together
from proofplane.api.base import Json
from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.api.profile import SandboxProfile
from proofplane.api.result import MAX_ATTEMPTS, Attempt, SandboxRecord
from proofplane.api.vm import Machine
from proofplane.controllers.profile import ProfileController
from proofplane.rules import pods
from proofplane.workloads import routes, sandbox

_STATUS_SECONDS = 120
_HALF_ADMITTED_SECONDS = 60


@dataclass(frozen=True)
class Wanted:
    image: str
    machine: Machine | None = None
    granted: bool = True  # Whether it gets the profile's egress and credentials.
    calls: tuple[str, int] | None = None  # For an oracle: the role that it may reach, and the port.


async def confirm(*sandboxes: JobSandbox) -> None:
    """Evidence counts only from known images, in pods that stayed sound."""
    try:
        await asyncio.wait_for(together(*(each.confirm() for each in sandboxes)), _STATUS_SECONDS)
    except TimeoutError:
        raise NoEvidenceError("Interrupted", "the kubelet never reported which image a sandbox ran") from None


class Attempts:
    def __init__(
        self, kube: Kube, profiles: ProfileController, uid: str, earlier: Sequence[Attempt], *, urgent: bool = True
    ) -> None:
        """Only what is `urgent` takes sandboxes from the pool, or attaches before their pods are reported to run."""
        self._kube, self._profiles, self._uid, self._urgent = kube, profiles, uid, urgent
        self.records = [attempt.model_copy(deep=True) for attempt in earlier]
        self.sandboxes: dict[str, JobSandbox] = {}
        self._jobs: set[str] = set()
        self._taken_over, self._fresh = bool(earlier), False

    @property
    def under_way(self) -> bool:
        return bool(self.records) and not self.records[-1].voided

    @property
    def taken_up(self) -> bool:
        """The attempt under way is an earlier reconcile's, so its sandboxes may hold results."""
        return self.under_way and not self._fresh

    async def open(self, profile: SandboxProfile, wanted: Mapping[str, Wanted], seconds: int) -> None:
        """Starts the next attempt, or takes up the one that is on record as under way. Returns once each has a pod."""
        self._fresh = not self.under_way
        if self._fresh:
            self._plan(profile, wanted)
        ports = dict(each.calls for each in wanted.values() if each.calls)

        async def launch(record: SandboxRecord) -> None:
            each, path = wanted[record.role], JOBS.at(profile.spec.namespace, record.job)
            self._jobs.add(path)
            if opened := self.sandboxes.get(record.role):
                await self._own(opened, path, sandbox.handed_over(profile, opened.job, self._uid, seconds))
            else:
                opened = self.sandboxes[record.role] = await self._profiles.launch(
                    profile,
                    record.job,
                    record.image,
                    self._uid,
                    seconds,
                    machine=each.machine,
                    granted=each.granted,
                    port=ports.get(record.role),
                )
            if record.job_uid not in (None, opened.job["uid"]):
                raise NoEvidenceError("Interrupted", f"Job {record.job} was lost while the operator was away")
            record.job_uid, opened.urgent = opened.job["uid"], self._urgent
            await opened.await_pod()

        await first_of(together(*map(launch, self.records[-1].sandboxes)), self._half_admitted(profile))
        for role, (callee, port) in ((role, each.calls) for role, each in wanted.items() if each.calls):
            for policy in routes.one_way(self.sandboxes[role].job, self.sandboxes[callee].job, port):
                await self._kube.create_or_get(POLICIES, policy)

    async def _half_admitted(self, profile: SandboxProfile) -> NoReturn:
        """Kueue admits Job by Job, so runs could fill a queue with one side each and wait for ever for the other."""
        rounds = 0
        while rounds < 3:
            await asyncio.sleep(_HALF_ADMITTED_SECONDS / 3)
            waiting = [each for each in self.sandboxes.values() if not each.pod]
            stuck = len(waiting) < len(self.sandboxes) and any(each.suspended for each in waiting)
            rounds = rounds + 1 if stuck else 0
        raise QuotaFullError(f"only some Jobs were admitted under the quota: {profile.spec.scheduling.queue_name}")

    def _plan(self, profile: SandboxProfile, wanted: Mapping[str, Wanted]) -> None:
        for image in {each.image for each in wanted.values()} if self._urgent else ():
            roles = [role for role, each in wanted.items() if each.image == image and each.granted]
            self.sandboxes |= zip(roles, self._profiles.pool.take(profile, image, len(roles)), strict=False)
        planned = [
            SandboxRecord(role=role, job=warm.name, job_uid=warm.job["uid"], image=each.image)
            if (warm := self.sandboxes.get(role))
            else SandboxRecord(
                role=role, job=sandbox.job_name(self._uid, len(self.records), str(role)), image=each.image
            )
            for role, each in wanted.items()
        ]
        self._jobs |= {JOBS.at(profile.spec.namespace, each.job) for each in planned}
        self.records.append(Attempt(sandboxes=planned))

    async def _own(self, warm: JobSandbox, path: str, patch: Json) -> None:
        try:
            warm.job = (await self._kube.patch(path, patch))["metadata"]
        except ApiError as error:
            if error.status >= 500:
                raise
            raise NoEvidenceError("Interrupted", f"Job {warm.name} was lost as it left the pool: {error}") from None

    async def withdraw(self) -> None:
        """Gives back what a full quota left half started. A new attempt had been given no code, and is not listed."""
        if self.under_way and self._fresh:
            self.records.pop()
        elif self.under_way:
            self.void("Interrupted")
        self._fresh = False
        await self.discard()

    async def running(self) -> None:
        await together(*(each.await_running() for each in self.sandboxes.values()))

    async def confirm(self, *roles: str) -> None:
        await confirm(*(self.sandboxes[role] for role in roles if role in self.sandboxes))

    def digests(self, roles: Iterable[str]) -> list[str]:
        """The different images that these are known to run."""
        known = (self.sandboxes[role].image_id for role in roles if role in self.sandboxes)
        return sorted({image.rpartition("@")[2] for image in known if image})

    def listed(self) -> list[Attempt]:
        for record in self.records[-1].sandboxes if self.sandboxes else ():
            if (each := self.sandboxes.get(record.role)) and each.pod:
                record.pod_uid, record.image_id = each.pod["metadata"]["uid"], each.image_id
        return self.records

    def may_retry(self, reason: str, retries: int) -> bool:
        disruptions = sum(attempt.voided in pods.DISRUPTIONS for attempt in self.records)
        allowed = reason in pods.VOIDING or (reason in pods.DISRUPTIONS and disruptions < retries)
        return allowed and len(self.records) < MAX_ATTEMPTS

    def void(self, reason: str) -> None:
        self.listed()[-1].voided = reason

    async def close(self, *, dismiss: bool) -> None:
        sandboxes, self.sandboxes = self.sandboxes, {}
        await together(*(each.close(dismiss=dismiss) for each in sandboxes.values()))

    async def discard(self) -> None:
        """Deletes the Jobs."""
        await self.close(dismiss=True)
        await together(*map(self._kube.delete, self._jobs))
        self._jobs.clear()
        if self._taken_over:
            await self._profiles.delete_jobs(self._uid)
