"""A sandbox in a Job: released over attach as soon as its container runs, and watched until it is dismissed."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NoReturn, TypeVar

import aiohttp

from proofplane.adapters.kube.attachment import Attachment
from proofplane.adapters.kube.client import EVENTS, JOBS, TRANSIENT, ApiError
from proofplane.adapters.kube.pod_watch import PodWatch
from proofplane.adapters.shim import ChannelLostError, Shim
from proofplane.adapters.tasks import first_of
from proofplane.api import limits
from proofplane.api.base import Json
from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.rules import pods
from proofplane.rules.events import StepOutput
from proofplane.rules.vm import console_tail
from proofplane.workloads import vm
from proofplane.workloads.sandbox import CONTAINER, PROFILE_VERSION
from proofplane.workloads.step import Step

T = TypeVar("T")

_PULL_PATIENCE_SECONDS = 15  # The kubelet's first retry comes after ten.
_QUOTA_PATIENCE_SECONDS = 2  # The pods of a run that has just ended still count.
_ANSWER_SECONDS = 10
_RECONNECTS, _KNOCKING = 10, 6
# A hung guest cannot keep its own limits. These are added to them, and kept from outside.
_GRACE_SECONDS, _SLOWEST_BYTES_A_SECOND = 20, limits.MIB // 2


class JobSandbox:
    def __init__(self, watch: PodWatch, job: Json, start_seconds: int) -> None:
        self.name: str = job["metadata"]["name"]
        self.job: Json = job["metadata"]
        self.pod: Json = {}
        self.suspended = False
        self._kube, self._namespace = watch.kube, job["metadata"]["namespace"]
        self.urgent = True
        self._start_seconds, self._knocking = start_seconds, watch.knocking
        self._changed = asyncio.Condition()
        self._pull_failing_since: float | None = None
        self._attachment: Attachment | None = None
        self._shim: Shim | None = None
        self._guest = vm.terms(job)
        self._console = bytearray()
        self._step_seconds: dict[str, int] = {}
        self._given_up: NoEvidenceError | None = None
        self._watcher = asyncio.create_task(self._watch(watch))

    @classmethod
    async def create(cls, watch: PodWatch, manifest: Json, start_seconds: int) -> "JobSandbox":
        """Creates the Job, or takes over the one that an earlier operator made from the same profile."""
        try:
            job = await watch.kube.create_or_get(JOBS, manifest)
        except ApiError as error:
            if pods.is_quota(str(error)):
                raise QuotaFullError(str(error)) from None
            if error.status in (400, 403, 404, 422):
                raise NoEvidenceError("SandboxRefused", f"the sandbox's Job was refused: {error}") from None
            raise
        if job["metadata"]["annotations"][PROFILE_VERSION] != manifest["metadata"]["annotations"][PROFILE_VERSION]:
            raise NoEvidenceError("Interrupted", "the SandboxProfile changed while the operator was away")
        if vm.terms(job) != vm.terms(manifest):
            raise NoEvidenceError("Interrupted", "the machine changed while the operator was away")
        return cls(watch, job, start_seconds)

    async def await_pod(self) -> None:
        """Until the Job has made its pod, which a quota can refuse and a queue can put off."""
        if not self.pod:
            await first_of(asyncio.shield(self._watcher), self.until(lambda: bool(self.pod)), self._refusal())

    async def await_running(self) -> None:
        await self.until(lambda: pods.is_running(self.pod))

    async def failure(self) -> NoReturn:
        await asyncio.shield(self._watcher)
        raise AssertionError("the watcher only ever raises")

    async def address(self) -> str:
        await self._guarded(lambda _: self.until(lambda: "podIP" in self.pod["status"]))
        return str(self.pod["status"]["podIP"])

    async def store(self, name: str, file: Path) -> None:
        await self._guarded(lambda shim: shim.store(name, file), file.stat().st_size // _SLOWEST_BYTES_A_SECOND)

    async def run(self, name: str, step: Step) -> StepOutput:
        await self.address()  # Some network plugins confine a pod only once its status has one.
        return await self._guarded(lambda shim: shim.run(name, step), step.limits.seconds)

    async def connect(self) -> None:
        await self._guarded(lambda shim: asyncio.sleep(0))

    async def prepare(self, name: str, step: Step) -> None:
        self._step_seconds[name] = step.limits.seconds
        await self._guarded(lambda shim: shim.prepare(name, step))
        await self.address()

    async def release(self, name: str) -> StepOutput:
        seconds = self._step_seconds.get(name, self._guest.work_seconds if self._guest else 0)
        return await self._guarded(lambda shim: shim.release(name), seconds)

    async def withdraw(self, name: str) -> bool:
        return await self._guarded(lambda shim: shim.withdraw(name))

    async def reboot(self, name: str) -> None:
        """Once for each name, however often it is asked."""
        if not self._guest:
            raise NoEvidenceError("NotAGuest", "only a guest can reboot: use a SandboxProfile with vm")
        if not self._guest.has_disk:
            raise NoEvidenceError("GuestHasNoDisk", "a guest without a disk would lose everything in a reboot")
        await self._guarded(lambda shim: shim.reboot(name), self._guest.boot_seconds)

    @property
    def console(self) -> str | None:
        """The end of a guest's console, as far as this operator saw it."""
        return console_tail(bytes(self._console)) if self._guest else None

    @property
    def sound(self) -> bool:
        return not (self._watcher.done() or self._given_up)

    async def confirm(self) -> None:
        """Waits until the kubelet has said which image ran, and refuses if the pod is no longer sound."""
        if self._given_up:
            raise self._given_up
        await first_of(asyncio.shield(self._watcher), self.until(lambda: self.image_id is not None))

    @property
    def image_id(self) -> str | None:
        return pods.image_id(self.pod)

    async def close(self, *, dismiss: bool) -> None:
        """Without `dismiss` the shim keeps its results for whoever attaches next."""
        self._watcher.cancel()
        await asyncio.gather(self._watcher, return_exceptions=True)
        with suppress(*TRANSIENT):
            if dismiss and self._shim:
                await asyncio.wait_for(self._shim.dismiss(), 1)
        await self._detach()

    async def discard(self) -> None:
        await self.close(dismiss=True)
        await self._kube.delete(JOBS.at(self._namespace, self.name))

    async def _guarded(self, action: Callable[[Shim], Awaitable[T]], seconds: int = 0) -> T:
        """`seconds` is how long a sound guest may be busy with the action."""
        if self._given_up:
            raise self._given_up
        try:
            return await first_of(asyncio.shield(self._watcher), self._persist(action, seconds + _GRACE_SECONDS))
        except NoEvidenceError as error:
            if self._guest:
                self._given_up = error
                if self._attachment:
                    await self._attachment.drain()
            raise

    async def _persist(self, action: Callable[[Shim], Awaitable[T]], seconds: int) -> T:
        for _ in range(_RECONNECTS):
            try:
                shim = self._shim or await self._connect()
                return await (_unless_hung(action(shim), seconds, "gave no answer") if self._guest else action(shim))
            except (ChannelLostError, aiohttp.ClientError, ConnectionError):
                await self._detach()
                if self._guest:  # Its pod's status must have time to tell a crash from a stream that merely broke.
                    await asyncio.sleep(0.5)
        raise NoEvidenceError("Interrupted", f"the stream to Job {self.name} broke {_RECONNECTS} times")

    async def _connect(self) -> Shim:
        await self.await_pod()
        try:
            async with asyncio.timeout(self._start_seconds):
                await self.until(lambda: bool(self.pod["spec"]["nodeName"]))
                self._attachment = await self._attach()
        except TimeoutError:
            raise self._late(*pods.pull_failure(self.pod) or ("StartTimeout", pods.waiting_for(self.pod))) from None
        finally:
            self._knocking.discard(self)
        shim = Shim(self._attachment)
        try:
            if self._guest:
                await _unless_hung(shim.greet(), self._guest.boot_seconds, "did not boot and start its agent")
            else:
                await asyncio.wait_for(shim.greet(), _ANSWER_SECONDS)
        except TimeoutError:
            raise NoEvidenceError("Interrupted", f"Job {self.name} was cut off while it received a file") from None
        self._shim = shim
        return shim

    async def _attach(self) -> Attachment:
        """Asks the kubelet itself, which knows of a running container up to a second before the pod's status does."""
        began = time.monotonic()
        while True:
            if pods.is_running(self.pod) or self._may_knock():
                with suppress(*TRANSIENT):
                    socket = await self._kube.attach(self._namespace, self.pod["metadata"]["name"], CONTAINER)
                    return Attachment(self._kube, socket, self._console)
            if failure := pods.pull_failure(self.pod):
                self._pull_failing_since = self._pull_failing_since or time.monotonic()
                if time.monotonic() - self._pull_failing_since > _PULL_PATIENCE_SECONDS:
                    raise NoEvidenceError(*failure)
            waited = time.monotonic() - began
            pause = asyncio.sleep(0.25 if waited < 0.2 else min(max(0.05, waited / 10), 2))
            await (pause if pods.is_running(self.pod) else first_of(pause, self.await_running()))

    def _may_knock(self) -> bool:
        """Each try costs the API server a connection, which in a crowd slows down the very pods that it waits for."""
        if self.urgent and len(self._knocking) < _KNOCKING:
            self._knocking.add(self)
        return self in self._knocking

    async def _refusal(self) -> NoReturn:
        """A Job that makes no pod says why only in its Events. While a queue keeps it suspended, it is not late."""
        began, pause = time.monotonic(), 0.5
        while True:
            await asyncio.sleep(pause := min(pause * 2, 5))
            job = await self._kube.find(JOBS.at(self._namespace, self.name))
            if job is None or job["metadata"]["uid"] != self.job["uid"] or job["status"].get("failed"):
                raise NoEvidenceError("PodDeleted", f"Job {self.name} or its pod was deleted before it gave a result")
            self.suspended = bool(job["spec"].get("suspend"))
            if self.suspended:
                began = time.monotonic()
                continue
            # An Event outlasts its cause, and the watch may only be late.
            failure = "" if job["status"].get("active") else await self._creation_failure()
            if pods.is_quota(failure):
                if time.monotonic() - began > _QUOTA_PATIENCE_SECONDS:
                    raise QuotaFullError(failure)
            elif pods.is_refusal(failure):
                raise NoEvidenceError("SandboxRefused", f"the sandbox's pod was refused: {failure}")
            elif time.monotonic() - began > self._start_seconds:
                raise self._late("StartTimeout", failure or "it made no pod")

    def _late(self, reason: str, cause: str) -> NoEvidenceError:
        return NoEvidenceError(reason, f"Job {self.name} did not start in {self._start_seconds} s: {cause}")

    async def _creation_failure(self) -> str:
        selector = f"involvedObject.uid={self.job['uid']},reason=FailedCreate"
        events = await self._kube.list(EVENTS.at(self._namespace), fieldSelector=selector)
        return str(events[-1]["message"]) if events else ""

    async def _watch(self, watch: PodWatch) -> NoReturn:
        async with aclosing(watch.follow(self.job)) as following:
            async for current in following:
                if len(current) > 1:
                    raise NoEvidenceError("SecondPod", f"Job {self.name} started a second pod")
                if not current and not self.pod:
                    continue
                uid = self.pod["metadata"]["uid"] if self.pod else next(iter(current))
                self.pod = current.get(uid, self.pod)
                if fault := pods.fault(self.pod, deleted=uid not in current):
                    raise NoEvidenceError(*fault)
                async with self._changed:
                    self._changed.notify_all()
        raise AssertionError("follow() never ends")

    async def until(self, condition: Callable[[], bool]) -> None:
        async with self._changed:
            await self._changed.wait_for(condition)

    async def _detach(self) -> None:
        attachment, self._attachment, self._shim = self._attachment, None, None
        if attachment:
            await attachment.socket.close()


async def _unless_hung(work: Awaitable[T], seconds: int, what: str) -> T:
    try:
        return await asyncio.wait_for(work, seconds)
    except TimeoutError:
        raise NoEvidenceError("GuestHung", f"the guest {what} in {seconds} s") from None
