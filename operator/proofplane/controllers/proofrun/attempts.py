"""A run's sandboxes on the cluster: a pair of Jobs per attempt, each on record before it is given any code."""

import asyncio

from proofplane.adapters import shim
from proofplane.adapters.kube.client import JOBS, Kube
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.tasks import together
from proofplane.api.errors import NoEvidenceError
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import MAX_ATTEMPTS, Attempt, SandboxRecord, Side
from proofplane.rules import pods
from proofplane.workloads import sandbox

_STATUS_SECONDS = 120


class Attempts:
    def __init__(self, kube: Kube, run: ProofRun) -> None:
        self._kube, self._run = kube, run
        self.records = [attempt.model_copy(deep=True) for attempt in run.status.attempts]
        self.sandboxes: dict[Side, JobSandbox] = {}

    async def open(self, profile: SandboxProfile, image: str) -> None:
        """Starts the next attempt, or takes up the one that is on record as under way."""
        if not self.records or self.records[-1].voided:
            names = {side: sandbox.job_name(self._run.metadata.uid, len(self.records), str(side)) for side in Side}
            self.records.append(Attempt(sandboxes=[SandboxRecord(side=s, job=names[s], image=image) for s in Side]))
        await together(*(self._open(record, profile) for record in self.records[-1].sandboxes))

    async def confirm(self) -> None:
        """Evidence counts only if both sides ran one known image, in pods that stayed sound."""
        try:
            await asyncio.wait_for(together(*(each.confirm() for each in self.sandboxes.values())), _STATUS_SECONDS)
        except TimeoutError:
            raise NoEvidenceError("Interrupted", "the kubelet never reported which image the sandboxes ran") from None
        images = {str(each.image_id).rpartition("@")[2] for each in self.sandboxes.values()}
        if len(images) > 1:
            raise NoEvidenceError("ImagesDiffer", f"the sides ran {' and '.join(sorted(images))}: name one by digest")

    def listed(self) -> list[Attempt]:
        for record in self.records[-1].sandboxes if self.sandboxes else ():
            if (each := self.sandboxes.get(record.side)) and each.pod:
                record.pod_uid, record.image_id = each.pod["metadata"]["uid"], each.image_id
        return self.records

    def may_retry(self, reason: str) -> bool:
        disruptions = sum(attempt.voided in pods.DISRUPTIONS for attempt in self.records)
        allowed = reason in pods.VOIDING or (reason in pods.DISRUPTIONS and disruptions < self._run.spec.retries)
        return allowed and len(self.records) < MAX_ATTEMPTS

    def void(self, reason: str) -> None:
        self.listed()[-1].voided = reason

    async def close(self, *, dismiss: bool) -> None:
        sandboxes, self.sandboxes = self.sandboxes, {}
        await together(*(each.close(dismiss=dismiss) for each in sandboxes.values()))

    async def delete_jobs(self, namespace: str) -> None:
        await self._kube.delete(JOBS.at(namespace), labelSelector=f"{sandbox.OWNER_LABEL}={self._run.metadata.uid}")

    async def _open(self, record: SandboxRecord, profile: SandboxProfile) -> None:
        labels, seconds = {sandbox.OWNER_LABEL: self._run.metadata.uid}, self._run.spec.timeout_seconds
        manifest = sandbox.job(record.job, profile, record.image, shim.script(), labels, seconds)
        opened = await JobSandbox.create(self._kube, manifest, profile.spec.start_timeout_seconds)
        self.sandboxes[record.side] = opened
        if record.job_uid not in (None, opened.job_uid):
            raise NoEvidenceError("Interrupted", f"Job {record.job} was lost while the operator was away")
        record.job_uid = opened.job_uid
