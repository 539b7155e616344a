"""The CausalReplay controller."""

import asyncio
from functools import partial

from proofplane.adapters import clock
from proofplane.adapters.kube.client import REPLAYS
from proofplane.adapters.tasks import together
from proofplane.api.base import Json, Observed, Phase
from proofplane.api.errors import InputError, NoEvidenceError
from proofplane.api.frozen import Frozen
from proofplane.api.profile import SandboxProfile
from proofplane.api.replay import CausalReplay, CausalReplaySpec
from proofplane.api.replay_result import ReplayResult
from proofplane.api.result import Course
from proofplane.controllers.attempts import Wanted
from proofplane.controllers.conduct import Bench, Conduct, Grant
from proofplane.controllers.replay.experiment import Experiment, Rig
from proofplane.receipts import replay
from proofplane.receipts.replay import Replay
from proofplane.receipts.statement import Receipt
from proofplane.rules import acceptance, access
from proofplane.rules.reading import Fault
from proofplane.rules.replay import design, verdict
from proofplane.rules.replay.readings import Readings
from proofplane.workloads.replay import Steps


async def reconcile(bench: Bench, namespace: str, name: str, changed: asyncio.Event) -> None:
    if found := await bench.unfinished(REPLAYS, namespace, name):
        try:
            design.runnable(found["spec"])
        except InputError as error:
            await _refuse(bench, found, str(error))
        else:
            run = CausalReplay.model_validate(found)
            await _Replaying(bench, run, changed).finish()
            await bench.sources.release(run)


async def _refuse(bench: Bench, found: Json, message: str) -> None:
    """It was applied while the webhook was absent. With no design that can be read there is none to sign."""
    run = CausalReplay(metadata=found["metadata"], spec=CausalReplaySpec())
    result = verdict.without_evidence("InvalidDesign", message).model_copy(update={"phase": Phase.FAILED})
    path = REPLAYS.at(run.metadata.namespace, run.metadata.name)
    await bench.kube.replace(f"{path}/status", found | {"status": verdict.status(run, result, clock.now()).wire()})


def _oracle_of(candidate: str) -> str:
    return f"oracle/{candidate}"


class _Replaying(Conduct[CausalReplay, ReplayResult, Replay]):
    predicate = Replay
    frozen: Frozen | None = None

    async def admit(self) -> Grant:
        spec, environment, namespace = self.run.spec, self.run.spec.environment, self.run.metadata.namespace
        profile = await self.bench.profiles.usable(environment.profile)
        named = {arm.name: arm.prebuilt.image if arm.prebuilt else environment.image for arm in design.arms(spec)}
        if spec.oracle and spec.oracle.outside:
            named |= dict.fromkeys(map(_oracle_of, list(named)), spec.oracle.outside.image or environment.image)
        images = {role: access.sandbox_image(profile, namespace, image) for role, image in named.items()}
        if spec.reboot and not profile.spec.vm:
            raise NoEvidenceError("NotAGuest", f"reboot needs a VM profile, and {environment.profile} is none")
        credential = await self.bench.sources.admit(namespace, environment.repository, environment.credential)
        return Grant(profile, images, credential)

    async def attempt(self, grant: Grant) -> ReplayResult:
        spec, arms = self.run.spec, design.arms(self.run.spec)
        profile, images, credential = grant
        wanted = await self._wanted(profile, images)

        async def freeze() -> None:
            self.frozen = await self.bench.sources.freeze(self.run, credential) if design.needs_git(spec) else None

        await together(
            self.attempts.open(profile, wanted, spec.timeout_seconds), freeze(), self.confinement.check(profile)
        )
        await self.report_start(
            "Replaying", f"observing {', '.join(arm.name for arm in arms)} {spec.repeats} time(s) each"
        )
        experiment = Experiment(
            Steps(spec, profile.command_mib), self.frozen, partial(self.bench.sources.archive, self.run)
        )
        readings = await experiment.conduct({arm.name: self._rig(arm.name) for arm in arms}, arms)
        result = await self._judge(readings)
        await self.confinement.recheck(profile)
        if acceptance.replay_missed(result):
            source = self._with_source(result).source
            await self.record_miss(*acceptance.replay_inputs(self.run.metadata.namespace, spec, source))
        return result

    def without_evidence(self, reason: str, message: str) -> ReplayResult:
        return verdict.without_evidence(reason, message)

    def issue(self, concluded: ReplayResult) -> tuple[Receipt[Replay], bytes]:
        result = self.confinement.publishable(
            verdict.settle(self.run.spec, self._with_source(self.described(concluded)))
        )
        result.finished_at = clock.now()
        return replay.issue(self.run, design.digest(self.run.spec), result, self.bench.key), b""

    def interim_status(self, run: CausalReplay, course: Course) -> Observed:
        return verdict.status(run, self._with_source(ReplayResult(**dict(course))), clock.now())

    def final_status(self, run: CausalReplay, receipt: Receipt[Replay], stored_as: str) -> Observed:
        return verdict.final_status(run, receipt, stored_as, clock.now())

    async def _wanted(self, profile: SandboxProfile, images: dict[str, str]) -> dict[str, Wanted]:
        spec, wanted = self.run.spec, {}
        machine = await self.confinement.choose_machine(profile, spec.environment.accelerator, spec.environment.guest)
        for arm in design.arms(spec):
            own = machine
            if arm.prebuilt and arm.prebuilt.guest:
                own = await self.bench.profiles.machine(
                    profile, machine.accelerator if machine else None, arm.prebuilt.guest
                )
            wanted[arm.name] = Wanted(images[arm.name], own)
            if spec.oracle and spec.oracle.outside:
                role, calls = _oracle_of(arm.name), (arm.name, spec.oracle.outside.port)
                wanted[role] = Wanted(images[role], machine, granted=False, calls=calls)
        return wanted

    def _rig(self, name: str) -> Rig:
        sandbox = self.attempts.sandboxes[name]

        async def address() -> tuple[str, int]:
            assert self.run.spec.oracle
            assert self.run.spec.oracle.outside
            return await sandbox.address(), self.run.spec.oracle.outside.port

        return Rig(sandbox, self.attempts.sandboxes.get(_oracle_of(name), sandbox), address, sandbox.reboot)

    async def _judge(self, readings: list[Readings]) -> ReplayResult:
        sound = [each.name for each in readings if not each.fault]
        await self.attempts.confirm(*sound, *map(_oracle_of, sound))
        for each in readings:
            each.console = self.attempts.sandboxes[each.name].console
        result = verdict.judge(self.run.spec, readings)
        fault = self._image_fault(sound)
        return verdict.without_evidence(*fault, result) if fault else result

    def _image_fault(self, names: list[str]) -> Fault | None:
        """A tag can stand for another image on each node, and two tags for the same."""
        if len(oracles := self.attempts.digests(map(_oracle_of, names))) > 1:
            return Fault("OraclesDiffer", f"the oracles ran {' and '.join(oracles)}: name one by digest")
        if not self.run.spec.images:
            found = self.attempts.digests(names)
            return (
                Fault("ImagesDiffer", f"the candidates ran {' and '.join(found)}: name one by digest")
                if found[1:]
                else None
            )
        prebuilt = [
            (arm.name, arm.prebuilt.guest) for arm in design.arms(self.run.spec) if arm.prebuilt and arm.name in names
        ]
        ran = {(*self.attempts.digests([name]), guest and design.digest(guest)) for name, guest in prebuilt}
        return (
            Fault("NotDistinct", "two of the candidates' images have the same digest")
            if len(ran) < len(names)
            else None
        )

    def _with_source(self, result: ReplayResult) -> ReplayResult:
        result.source = self.frozen.source if self.frozen else self.run.status.source
        return result
