"""A run's sandboxes on the cluster: new Jobs for each attempt, each on record before it is given any code."""

import asyncio
from collections.abc import Mapping

from proofplane.adapters import shim
from proofplane.adapters.kube.client import JOBS, POLICIES, Kube
from proofplane.adapters.kube.job_sandbox import JobSandbox
from proofplane.adapters.tasks import together
from proofplane.api.errors import NoEvidenceError
from proofplane.api.profile import SandboxProfile
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import MAX_ATTEMPTS, Attempt, Role, SandboxRecord
from proofplane.rules import pods
from proofplane.workloads import routes, sandbox

_STATUS_SECONDS = 120


class Attempts:
    def __init__(self, kube: Kube, run: ProofRun) -> None:
        self._kube, self._run = kube, run
        self.records = [attempt.model_copy(deep=True) for attempt in run.status.attempts]
        self.sandboxes: dict[Role, JobSandbox] = {}

    async def open(self, profile: SandboxProfile, images: Mapping[Role, str]) -> None:
        """Starts the next attempt, or takes up the one that is on record as under way."""
        if not self.records or self.records[-1].voided:
            uid, number = self._run.metadata.uid, len(self.records)
            planned = [
                SandboxRecord(role=role, job=sandbox.job_name(uid, number, str(role)), image=image)
                for role, image in images.items()
            ]
            self.records.append(Attempt(sandboxes=planned))
        await together(*(self._open(record, profile) for record in self.records[-1].sandboxes))
        if self._run.spec.oracle and Role.SERVICE in self.sandboxes:
            oracle, service = self.sandboxes[Role.ORACLE].job, self.sandboxes[Role.SERVICE].job
            for policy in routes.one_way(oracle, service, self._run.spec.oracle.port):
                await self._kube.create_or_get(POLICIES, policy)

    async def confirm(self, *roles: Role) -> None:
        """Evidence counts only from known images, the same for every candidate, in pods that stayed sound."""
        used = [self.sandboxes[role].confirm() for role in roles if role in self.sandboxes]
        try:
            await asyncio.wait_for(together(*used), _STATUS_SECONDS)
        except TimeoutError:
            raise NoEvidenceError("Interrupted", "the kubelet never reported which image the sandboxes ran") from None
        known = (each.image_id for role, each in self.sandboxes.items() if role != Role.ORACLE)
        images = {image.rpartition("@")[2] for image in known if image}
        if len(images) > 1:
            raise NoEvidenceError("ImagesDiffer", f"the sides ran {' and '.join(sorted(images))}: name one by digest")

    def listed(self) -> list[Attempt]:
        for record in self.records[-1].sandboxes if self.sandboxes else ():
            if (each := self.sandboxes.get(record.role)) and each.pod:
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
        spec, labels = self._run.spec, {sandbox.OWNER_LABEL: self._run.metadata.uid}
        seconds = spec.timeout_seconds + (
            spec.oracle.precondition_seconds + spec.oracle.timeout_seconds if spec.oracle else 0
        )
        granted = record.role != Role.ORACLE
        manifest = sandbox.job(record.job, profile, record.image, shim.script(), labels, seconds, granted=granted)
        opened = await JobSandbox.create(self._kube, manifest, profile.spec.start_timeout_seconds)
        self.sandboxes[record.role] = opened
        if record.job_uid not in (None, opened.job["uid"]):
            raise NoEvidenceError("Interrupted", f"Job {record.job} was lost while the operator was away")
        record.job_uid = opened.job["uid"]
