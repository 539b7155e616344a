"""The ProofRun controller."""

import asyncio
from functools import partial

from proofplane.adapters import clock
from proofplane.adapters.kube.client import RUNS
from proofplane.adapters.tasks import together
from proofplane.api.base import Observed, Phase
from proofplane.api.errors import NoEvidenceError
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import Course, Detail, Result, Role
from proofplane.controllers.attempts import Wanted
from proofplane.controllers.conduct import Bench, Conduct, Grant
from proofplane.controllers.proofrun.trial import Trial, roles
from proofplane.receipts import proofrun
from proofplane.receipts.proofrun import Proof
from proofplane.receipts.statement import Receipt
from proofplane.rules import acceptance, access, claims, gate, status, verdict

Concluded = tuple[Result, Detail]


async def reconcile(bench: Bench, namespace: str, name: str, changed: asyncio.Event) -> None:
    if found := await bench.unfinished(RUNS, namespace, name):
        run = ProofRun.model_validate(found)
        del found  # A run can wait for long, and thousands with it.
        await _Proving(bench, run, changed).finish()
        await bench.sources.release(run)


class _Proving(Conduct[ProofRun, Concluded, Proof]):
    predicate = Proof
    plan: Plan | None = None

    async def prepare(self) -> None:
        if self.run.spec.upload:
            await self.admit()
        ask = partial(self.report, Phase.PENDING, "AwaitingUpload", "waiting for the commits to be uploaded")
        await self.bench.sources.await_upload(self.run, ask)

    async def admit(self) -> Grant:
        spec, namespace = self.run.spec, self.run.metadata.namespace
        profile = await self.bench.profiles.usable(spec.profile)
        named = dict.fromkeys(roles(spec), spec.image)
        named |= {Role.ORACLE: spec.oracle.image} if spec.oracle and spec.oracle.image else {}
        images: dict[str, str] = {role: access.sandbox_image(profile, namespace, each) for role, each in named.items()}
        return Grant(profile, images, await self.bench.sources.admit(namespace, spec.repository, spec.credential))

    async def attempt(self, grant: Grant) -> Concluded:
        """The pods start while git works and isolation is checked; they get no code until both are done."""
        (profile, images, credential), oracle = grant, self.run.spec.oracle
        machine = await self.confinement.choose_machine(profile)
        wanted = {role: Wanted(image, machine) for role, image in images.items()}
        seconds = self.run.spec.timeout_seconds
        if oracle:
            calls = (Role.SERVICE, oracle.port) if Role.SERVICE in images else None
            wanted[Role.ORACLE] = Wanted(images[Role.ORACLE], machine, granted=False, calls=calls)
            seconds += oracle.precondition_seconds + oracle.timeout_seconds

        async def make_plan() -> None:
            self.plan = await self.bench.sources.plan(self.run, credential)

        await together(self.attempts.open(profile, wanted, seconds), make_plan(), self.confinement.check(profile))
        assert self.plan
        source = self.plan.source
        await self.report_start("Testing", f"comparing {source.head_label} with {source.base.commit[:12]}")
        archive = partial(self.bench.sources.archive, self.run)
        sandboxes = {role: self.attempts.sandboxes[role] for role in roles(self.run.spec)}
        trial = Trial(
            self.run, self.plan, sandboxes, archive, profile.command_mib, self._service_address, self._confirm
        )
        concluded = await trial.conduct()
        await self.confinement.recheck(profile)
        if gate_missed := acceptance.missed(self.run.spec, gate.settle(self.run.spec, self.described(concluded[0]))):
            inputs = acceptance.inputs(self.run.metadata.namespace, self.run.spec, source)
            await self.record_miss(*inputs, gate_missed)
        return concluded

    def without_evidence(self, reason: str, message: str) -> Concluded:
        return (
            verdict.cancelled(self.plan)
            if reason == Phase.CANCELLED
            else verdict.no_evidence(reason, message, self.plan)
        )

    def issue(self, concluded: Concluded) -> tuple[Receipt[Proof], bytes]:
        result = gate.settle(self.run.spec, self._with_plan(self.described(concluded[0])))
        result.claims, result.finished_at = claims.of_proof(self.run.spec, result, concluded[1]), clock.now()
        publishable = self.confinement.publishable
        return proofrun.issue(self.run, publishable(result), publishable(concluded[1]), self.bench.key)

    def interim_status(self, run: ProofRun, course: Course) -> Observed:
        return status.run_status(run, self._with_plan(Result(**dict(course))), clock.now())

    def final_status(self, run: ProofRun, receipt: Receipt[Proof], stored_as: str) -> Observed:
        return status.final_status(run, receipt, stored_as, clock.now())

    async def _confirm(self, *roles: Role) -> None:
        await self.attempts.confirm(*roles)
        if len(images := self.attempts.digests([Role.HEAD, Role.BASE, Role.SERVICE])) > 1:
            raise NoEvidenceError("ImagesDiffer", f"the sides ran {' and '.join(images)}: name one by digest")

    async def _service_address(self) -> tuple[str, int]:
        assert self.run.spec.oracle
        return await self.attempts.sandboxes[Role.SERVICE].address(), self.run.spec.oracle.port

    def _with_plan(self, result: Result) -> Result:
        result.source = self.plan.source if self.plan else self.run.status.source
        result.judge = result.judge or (self.plan.judge if self.plan else self.run.status.judge)
        return result
