"""The experiment itself, the same on a cluster and on a laptop.

Its steps follow from the plan and from earlier results alone, and a sandbox runs each named step once. So after
a restart the experiment starts again from the top, and catches up without running anything twice.
"""

import asyncio
import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from proofplane.adapters.shim import Sandbox
from proofplane.adapters.tasks import together
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRun
from proofplane.api.result import Detail, Result, Role, Side
from proofplane.controllers.proofrun.trees import Trees, checkout_variables
from proofplane.controllers.sandboxing import GRACE_SECONDS, PackTree, send_tree
from proofplane.rules import layout, old_tests, rounds, verdict
from proofplane.rules.events import Case
from proofplane.rules.reading import SideRun, discount_missing_files, read_step
from proofplane.rules.rounds import Observed, Round
from proofplane.workloads.runners import RUNNERS
from proofplane.workloads.step import Limits, Step, fill


def python_variables(plan: Plan, seed: int) -> dict[str, str]:
    return {
        "PROOFPLANE_SEED": str(seed),
        "PROOFPLANE_IMPORT_ROOTS": ":".join(plan.import_roots),
        "PROOFPLANE_PACKAGES": " ".join(plan.packages),
    }


@dataclass(frozen=True)
class _Task:
    """What one side is to run, perhaps in several steps."""

    name: str
    files: Sequence[str]
    seed: int
    only: Sequence[str] | None = None
    skip: Sequence[str] = ()
    old: bool = False


@dataclass
class Experiment:
    run: ProofRun
    plan: Plan
    sandboxes: Mapping[Role, Sandbox]
    pack: PackTree
    memory_mib: int
    shares_machine: bool
    progress: Callable[[str], None]
    _deadline: float = field(init=False)

    async def conduct(self) -> tuple[Result, Detail]:
        spec = self.run.spec
        trees = Trees(spec, self.plan, self.pack, self.memory_mib)
        await together(*(trees.furnish(self.sandboxes[Role(side)], side) for side in Side))
        self._deadline = time.monotonic() + spec.timeout_seconds
        try:
            async with asyncio.timeout(spec.timeout_seconds + GRACE_SECONDS) as limit:
                made = await self._rounds(careful=False)
                # Last, because only HEAD gets this step, and no side may learn which it is before its evidence is in.
                old = await self._old_tests(made[0])
        except TimeoutError:
            if not limit.expired():
                raise
            raise NoEvidenceError("TimedOut", f"the sandboxes gave no result in {spec.timeout_seconds} s") from None
        return verdict.decide(self.plan, Observed(made, spec.runs, old), [self._seed(n) for n in range(len(made))])

    async def _rounds(self, *, careful: bool) -> list[Round]:
        """Two shortcuts can mislead: a test may need the ones before it, and local sides may collide over a port.

        So if an edited test changes its result when it first runs alone, everything is run again without them.
        """
        self.progress("Running the tests on HEAD and BASE" + " again, with more care" * careful)
        name = "careful" if careful else "run"
        made = [await self._round(_Task(f"{name}0", self.plan.test_files, self._seed(0)), in_turn=careful)]
        if self.shares_machine and not careful and rounds.met_machine_error(made[0]):
            return await self._rounds(careful=True)
        held = rounds.held(self.plan, made)
        while self._seconds_left() and (cases := held.to_confirm()):
            required = held.runs_required(self.run.spec.runs)
            if len(made) >= required:
                break
            self.progress(f"Confirming, run {len(made) + 1} of {required}")
            files = {case.file for case in cases}
            task = _Task(
                name=f"{name}{len(made)}",
                files=sorted(files) if files <= set(self.plan.test_files) else self.plan.test_files,
                seed=self._seed(len(made)),
                only=None if careful else _functions(cases),
                skip=rounds.stopped(run for one in made for run in one),
            )
            checking = not careful and len(made) == 1
            made.append(await self._round(task, in_turn=careful or checking))
            held = rounds.held(self.plan, made)
            if checking and any(rounds.edited(self.plan, case) for case in held.flaky):
                return await self._rounds(careful=True)
        return made

    async def _round(self, task: _Task, *, in_turn: bool) -> Round:
        if in_turn and self.shares_machine:
            return Round(await self._side(Role.HEAD, task), await self._side(Role.BASE, task))
        return Round(*await together(self._side(Role.HEAD, task), self._side(Role.BASE, task)))

    async def _old_tests(self, first: Round) -> SideRun | None:
        per_test = any(case.file for case in first.head.cases.values())
        if not (self.run.spec.old_tests and self.plan.old_test_files and per_test and self._seconds_left()):
            return None
        self.progress("Running BASE's tests on HEAD's code")
        await send_tree(self.pack, self.plan.old_overlay_tree, self.sandboxes[Role.HEAD], "old-overlay")
        task = _Task("old", self.plan.old_test_files, self._seed(0), skip=rounds.stopped([first.head]), old=True)
        old = await self._side(Role.HEAD, task)
        for number in range(1, self.run.spec.runs):
            cases = old_tests.to_confirm(self.plan, first, old)
            if not cases or not self._seconds_left():
                break
            again = replace(task, name=f"old{number}", seed=self._seed(number), only=_functions(cases))
            old_tests.mark_flaky(old, await self._side(Role.HEAD, again), cases)
        return old

    async def _side(self, side: Role, task: _Task) -> SideRun:
        run, runner = SideRun(), RUNNERS[self.plan.judge.runner]
        folders, overlay = set(self.plan.test_folders), {*self.plan.overlay, *self.plan.test_files}

        def is_test_code(path: str) -> bool:
            return path in overlay or layout.is_test_side(path, folders)

        for restart in range(limits.RESTARTS + 1):
            files = [file for file in task.files if file not in run.broken_files]
            output = await self.sandboxes[side].run(f"{task.name}-{restart}", self._step(task, files, run))
            if not read_step(run, output, runner, is_test_code, files) or run.broken_files.keys() >= set(files):
                break
        if side == Role.BASE:
            discount_missing_files(run, self.plan.added_names)
        return run

    def _step(self, task: _Task, files: Sequence[str], so_far: SideRun) -> Step:
        spec, runner = self.run.spec, RUNNERS[self.plan.judge.runner]
        return Step(
            command=fill(
                runner.rewrite(self.plan.judge.command), runner.arguments(files), from_top=runner.takes_absolute_paths
            ),
            limits=Limits(self._seconds_left(), spec.test_timeout_seconds, self.memory_mib),
            setup=spec.setup_command,
            variables={
                **python_variables(self.plan, task.seed),
                **checkout_variables(spec),
                "PROOFPLANE_TEST_SECONDS": str(spec.test_timeout_seconds),
                "PROOFPLANE_JUNIT_REPORTS": spec.junit_reports or "",
            },
            verifiers=runner.verifiers,
            request={"files": files, "only": task.only, "skip": [*task.skip, *so_far.endings]},
            remove=self.plan.overlay if task.old else (),
            patch="old-overlay" if task.old else None,
        )

    def _seed(self, number: int) -> int:
        """Unknown until the run exists, and the same after a restart."""
        return int.from_bytes(hashlib.sha256(f"{self.run.metadata.uid}/{number}".encode()).digest()[:4]) >> 1

    def _seconds_left(self) -> int:
        return max(0, round(self._deadline - time.monotonic()))


def _functions(cases: Sequence[Case]) -> list[str]:
    return sorted({case.function for case in cases})
