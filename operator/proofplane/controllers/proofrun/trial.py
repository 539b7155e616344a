"""Everything that a ProofRun does with its sandboxes, whichever executor provides them: the tests, then the oracle."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from proofplane.adapters.shim import Sandbox
from proofplane.api.errors import NoEvidenceError
from proofplane.api.plan import Plan
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.result import Detail, OracleResult, Result, Role
from proofplane.controllers.proofrun.experiment import Experiment
from proofplane.controllers.proofrun.oracle import Consultation
from proofplane.controllers.sandboxing import PackTree
from proofplane.rules import oracle, pods, verdict


class Confirm(Protocol):
    async def __call__(self, *roles: Role) -> None:
        """Raises unless these sandboxes are still sound."""


def roles(spec: ProofRunSpec) -> list[Role]:
    """The service gets a sandbox of its own, where no test has left anything to answer in its place."""
    serves = spec.oracle is not None and spec.oracle.serve_command is not None
    return [Role.HEAD, Role.BASE, *[Role.ORACLE] * bool(spec.oracle), *[Role.SERVICE] * serves]


@dataclass(frozen=True)
class Trial:
    run: ProofRun
    plan: Plan
    sandboxes: Mapping[Role, Sandbox]
    pack: PackTree
    memory_mib: int
    service_address: Callable[[], Awaitable[tuple[str, int]]]
    confirm: Confirm
    shares_machine: bool = False
    progress: Callable[[str], None] = lambda _: None

    async def conduct(self) -> tuple[Result, Detail]:
        if self.plan.test_files:
            experiment = Experiment(
                self.run, self.plan, self.sandboxes, self.pack, self.memory_mib, self.shares_machine, self.progress
            )
            result, detail = await experiment.conduct()
            await self.confirm(Role.HEAD, Role.BASE)
        else:
            result, detail = verdict.nothing_to_run(self.plan)
        result.oracle = await self._consult()
        return result, detail

    async def _consult(self) -> OracleResult | None:
        """A fault here leaves the oracle Unverified, and the tests' verdict as it is."""
        spec = self.run.spec
        if spec.oracle is None:
            return None
        self.progress("Asking the product oracle")
        try:
            found = await Consultation(
                spec, spec.oracle, self.plan, self.sandboxes, self.pack, self.memory_mib, self.service_address
            ).conduct()
            await self.confirm(Role.ORACLE, Role.SERVICE)
        except NoEvidenceError as error:
            if error.reason in pods.VOIDING:
                raise
            return oracle.unverified(f"{error.reason}: {error}")
        return found
