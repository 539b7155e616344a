"""The product oracle: in a sandbox of its own, it reads HEAD's files as data or calls HEAD's running service."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from proofplane.adapters.shim import Sandbox
from proofplane.adapters.tasks import cancel, first_of
from proofplane.api.plan import Plan
from proofplane.api.proofrun import Oracle, ProofRunSpec
from proofplane.api.result import OracleResult, Role, Side
from proofplane.controllers.proofrun.experiment import python_variables
from proofplane.controllers.proofrun.trees import Trees
from proofplane.controllers.sandboxing import GRACE_SECONDS, PackTree, send_tree
from proofplane.rules import oracle as rules
from proofplane.rules.events import StepOutput
from proofplane.workloads import routes
from proofplane.workloads.step import Limits, Step

# Out of the candidate's folder, where `python -m` or `make` would pick up the candidate's code.
_PRELUDE = 'export PROOFPLANE_CANDIDATE="$PWD"; cd "$TMPDIR" || exit\n'
_SETTLE_SECONDS = 2


@dataclass(frozen=True)
class Consultation:
    spec: ProofRunSpec
    oracle: Oracle
    plan: Plan
    sandboxes: Mapping[Role, Sandbox]
    pack: PackTree
    memory_mib: int
    service_address: Callable[[], Awaitable[tuple[str, int]]]

    async def conduct(self) -> OracleResult:
        if self.oracle.serve_command:
            await Trees(self.spec, self.plan, self.pack, self.memory_mib).furnish(self._holder, Side.HEAD)
        else:
            await send_tree(self.pack, self.plan.source.head.tree, self._holder, "tree")
        try:
            async with asyncio.timeout(self._seconds + GRACE_SECONDS):
                return await (self._with_service() if self.oracle.serve_command else self._inspect())
        except TimeoutError:
            return rules.unverified("the oracle gave no result in time")

    @property
    def _holder(self) -> Sandbox:
        return self.sandboxes[Role.SERVICE if self.oracle.serve_command else Role.ORACLE]

    @property
    def _seconds(self) -> int:
        return self.oracle.precondition_seconds + self.oracle.timeout_seconds

    async def _inspect(self) -> OracleResult:
        missing = await self._precondition(self.oracle.precondition, {})
        return missing or await self._ask({})

    async def _with_service(self) -> OracleResult:
        assert self.oracle.serve_command
        host, port = await self.service_address()
        target = {"PROOFPLANE_TARGET": routes.address(host, port)}
        step = Step(
            self.oracle.serve_command,
            self._limits(self._seconds + GRACE_SECONDS),
            setup=self.spec.setup_command,
            variables={**python_variables(self.plan, seed=0), "PORT": str(port)},
            verifiers=["python"],
        )
        service = asyncio.create_task(self._holder.run("serve", step))

        async def ended(*, was_ready: bool) -> OracleResult:
            return rules.service_ended(await asyncio.shield(service), was_ready=was_ready)

        try:
            poll = f"until sh -c {shlex.quote(self.oracle.precondition or 'false')}; do sleep 1; done"
            missing = await first_of(ended(was_ready=False), self._precondition(poll, target))
            return missing or await first_of(ended(was_ready=True), self._ask(target, _SETTLE_SECONDS))
        finally:
            await cancel(service)

    async def _precondition(self, command: str | None, variables: Mapping[str, str]) -> OracleResult | None:
        if command is None:
            return None
        return rules.after_precondition(await self._run("ready", command, self.oracle.precondition_seconds, variables))

    async def _ask(self, variables: Mapping[str, str], settle_seconds: int = 0) -> OracleResult:
        result = rules.from_output(await self._run("ask", self.oracle.command, self.oracle.timeout_seconds, variables))
        if result.status == "Contradicted":
            # A service that died under the oracle is reported a moment after the oracle's complaint.
            await asyncio.sleep(settle_seconds)
        return result

    async def _run(self, name: str, command: str, seconds: int, variables: Mapping[str, str]) -> StepOutput:
        step = Step(_PRELUDE + command, self._limits(seconds), variables=variables)
        return await self.sandboxes[Role.ORACLE].run(name, step)

    def _limits(self, seconds: int) -> Limits:
        return Limits(seconds, seconds, self.memory_mib)
