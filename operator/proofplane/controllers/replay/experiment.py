"""What a CausalReplay does in each candidate's sandbox, whichever executor provides them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from proofplane.adapters.shim import Sandbox
from proofplane.adapters.tasks import together
from proofplane.api.errors import NoEvidenceError
from proofplane.api.frozen import Frozen
from proofplane.controllers.sandboxing import GRACE_SECONDS, PackTree, send_tree
from proofplane.rules import pods
from proofplane.rules.events import StepOutput
from proofplane.rules.reading import Fault
from proofplane.rules.replay import readings
from proofplane.rules.replay.design import Arm
from proofplane.rules.replay.readings import Reading, Readings
from proofplane.workloads import routes
from proofplane.workloads.replay import CHANGE, Steps
from proofplane.workloads.step import Step


@dataclass(frozen=True)
class Rig:
    """Where one candidate runs."""

    sandbox: Sandbox
    oracle: Sandbox  # The same one, unless the oracle is outside.
    address: Callable[[], Awaitable[tuple[str, int]]]
    reboot: Callable[[str], Awaitable[None]] | None = None


@dataclass(frozen=True)
class Experiment:
    steps: Steps
    frozen: Frozen | None
    pack: PackTree

    async def conduct(self, rigs: Mapping[str, Rig], arms: list[Arm]) -> list[Readings]:
        return await together(*(_Candidate(self, arm, rigs[arm.name]).read() for arm in arms))


@dataclass
class _Candidate:
    experiment: Experiment
    arm: Arm
    rig: Rig
    # Steps are named by their order alone: that makes a restart a replay, and tells a sandbox nothing of its role.
    _numbers: Iterator[int] = field(default_factory=count)

    def __post_init__(self) -> None:
        self.steps, self.spec = self.experiment.steps, self.experiment.steps.spec
        self.found = Readings(self.arm.name, self.arm.identity, self.spec.repeats)
        self.deadline = time.monotonic() + self.spec.timeout_seconds

    async def read(self) -> Readings:
        """A fault of this candidate leaves the others to finish. One that voids the attempt is raised."""
        try:
            async with asyncio.timeout(self.spec.timeout_seconds + GRACE_SECONDS):
                await self._conduct()
        except TimeoutError:
            self.found.fault = Fault("TimedOut", f"it did not finish in {self.spec.timeout_seconds} s")
        except NoEvidenceError as error:
            if error.reason in pods.VOIDING | pods.DISRUPTIONS:
                raise
            self.found.fault = Fault(error.reason, str(error))
        return self.found

    async def _conduct(self) -> None:
        frozen, intervention = self.experiment.frozen, self.arm.intervention
        change = frozen.changes.get(self.arm.change) if frozen else None
        if frozen and frozen.source.commit:
            await send_tree(self.experiment.pack, frozen.source.tree, self.rig.sandbox, "tree")
        await self._do(self.steps.setup(change), "the set-up", "SetupFailed")
        variables = self.spec.environment.env
        if intervention:
            if change:
                await send_tree(self.experiment.pack, change.tree, self.rig.sandbox, CHANGE)
            await self._do(self.steps.apply(intervention, change), "applying the intervention", "ApplyFailed")
            if self.arm.reverts:
                # Run under it once: that shows that it took, and lets it leave behind whatever it would.
                self.found.applied = await self._repeat(variables | intervention.env)
                await self._do(self.steps.undo(intervention, change), "removing the intervention", "UndoFailed")
            else:
                variables = variables | intervention.env
        for _ in range(self.spec.repeats):
            self.found.repeats.append(await self._repeat(variables))

    async def _repeat(self, variables: Mapping[str, str]) -> Reading:
        if self.spec.reboot and self.rig.reboot:
            await self.rig.reboot(self._name())
        outside = self.steps.oracle.outside
        if outside is None:
            return await self._ask(variables)
        host, port = await self.rig.address()
        target = {"PROOFPLANE_TARGET": routes.address(host, port)}
        if outside.serve_command is None:
            return await self._ask(target)
        serve = self.steps.serve(outside.serve_command, {**variables, "PORT": str(port)})
        await self._do(serve, "starting the service", "ServiceEnded")
        try:
            reading = await self._ask(target)
        except NoEvidenceError as error:
            if error.reason in ("PreconditionMissing", "OracleFailed"):
                await self._stop_serving()  # If it has died, that is the better cause to report.
            raise
        await self._stop_serving()
        return reading

    async def _stop_serving(self) -> None:
        """The oracle cannot tell a wrong answer from a service that ran out of memory, so neither counts."""
        await self._do(self.steps.stop_serving(), "the service", "ServiceEnded")

    async def _ask(self, variables: Mapping[str, str]) -> Reading:
        if precondition := self.steps.precondition(variables):
            readings.require_precondition(await self._run(self.rig.oracle, precondition))
        if not self.spec.cases:
            output = await self._run(self.rig.oracle, self.steps.observe(variables))
            return readings.observed(self.spec, readings.result_of(output))
        reading = {}
        for case in (each for each in self.spec.cases if each.name not in self.found.gaps):
            output = await self._run(
                self.rig.oracle, self.steps.observe({**variables, **case.env, "PROOFPLANE_CASE": case.name})
            )
            try:
                reading[case.name] = readings.outcome(readings.result_of(output))
            except NoEvidenceError as error:
                if error.reason == "OracleChanged":
                    raise
                self.found.gaps[case.name] = Fault(error.reason, str(error))
        return reading

    async def _do(self, step: Step | None, what: str, reason: str) -> None:
        if step:
            readings.require_success(await self._run(self.rig.sandbox, step), what, reason)

    async def _run(self, sandbox: Sandbox, step: Step) -> StepOutput:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        output = await sandbox.run(self._name(), step)
        self.found.output = output.tail or self.found.output
        return output

    def _name(self) -> str:
        return f"step{next(self._numbers)}"
