"""What follows a claim: make the change or read it back, check the post-state, and undo what has failed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from functools import partial

from proofplane.adapters import clock
from proofplane.adapters.kube.client import TRANSIENT, ApiError
from proofplane.adapters.kube.target import KINDS
from proofplane.api.base import Json, Metadata
from proofplane.api.errors import NoEvidenceError
from proofplane.api.operations import deploy_of
from proofplane.api.record import Check
from proofplane.api.tool_result import Temporary, ToolVerdict
from proofplane.api.verifier import Verifier
from proofplane.controllers.pods import Pods
from proofplane.controllers.tool import restoring
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.verification import Verification
from proofplane.receipts.tool import ObjectKind
from proofplane.rules.runbook import plan
from proofplane.rules.runbook.references import Scope
from proofplane.rules.runbook.summary import stamp
from proofplane.rules.tool import edits, objects, undoing
from proofplane.rules.tool.ledger import Ending, Ledger, Step, used

_NAME = "post-state"
# A claim that is carried out later than this, after a restart say, has all its checks made again.
_PROMPT = timedelta(seconds=2)


async def carry_out(desk: Desk, ledger: Ledger) -> None:
    """Takes a claimed ledger to Settled, from wherever a crash has left it. It never makes the change twice."""
    pods = Pods(desk.context, Metadata(**ledger.tool.wire()))
    async with aclosing(pods):
        await _Execution(desk, ledger, pods).finish()
        if ledger.spec.verifiers or ledger.spec.canary_verifiers:
            await pods.delete()


class _Execution:
    def __init__(self, desk: Desk, ledger: Ledger, pods: Pods) -> None:
        self.desk, self.ledger, self.pods, self.binding = desk, ledger, pods, ledger.bound
        self.target, self.checks = desk.target(ledger), list[Check]()
        self.changed_at: dict[ObjectKind, datetime] = {}

    async def finish(self) -> None:
        if self.binding.mode == "Redeem":
            ending = used(
                ToolVerdict.REDEEMED, "Redeemed", "the manifest was handed over; what was done with it is not known"
            )
        elif self.binding.mode == "Admit":
            ending = await self._follow_admitted()
        else:
            ending = await self._execute()
        temporary = list(self._temporary()) if ending.verdict == ToolVerdict.APPLIED else []

        def settle(live: Ledger) -> None:
            if live.step != Step.SETTLED:
                live.settle(ending, clock.moment())
                live.checks, live.temporary = self.checks, temporary

        await self.desk.ledgers.change(self.ledger, settle)

    async def _follow_admitted(self) -> Ending:
        """Taking it back would be a change of its own, which nobody has approved."""
        try:
            await self.target.check_protected()
            self._start_verifiers()
            await self._check_post_state()
        except NoEvidenceError as error:
            return used(ToolVerdict.NOT_VERIFIED, error.reason, f"the change was made, but {error}")
        return used(ToolVerdict.ADMITTED, "Admitted", f"the change was admitted, and holds: {self._changes()}")

    async def _execute(self) -> Ending:
        if self.ledger.step != Step.UNDOING:
            try:
                self._start_verifiers()
                await (self._apply() if await self._begin() else self._read_back())
                await self._check_post_state()
                return used(ToolVerdict.APPLIED, "Applied", self._changes())
            except NoEvidenceError as error:
                cause = used(ToolVerdict.ROLLED_BACK, error.reason, str(error))

            def give_up(live: Ledger) -> None:
                live.advance(Step.UNDOING)
                live.ending = cause

            self.ledger = await self.desk.ledgers.change(self.ledger, give_up)
        return await self._roll_back()

    async def _begin(self) -> bool:
        """True for the one attempt that may write to the target."""
        first = False

        def begin(live: Ledger) -> None:
            nonlocal first
            if first := live.step == Step.CLAIMED:
                live.advance(Step.APPLYING)

        self.ledger = await self.desk.ledgers.change(self.ledger, begin)
        return first

    async def _apply(self) -> None:
        """Traffic moves last, once the pods are ready for it."""
        assert self.ledger.claim
        deploy = deploy_of(self.binding.operations)
        if clock.moment() - self.ledger.claim.at > _PROMPT:
            await self._require(self.desk.obstacle(self.ledger))
        if deploy and deploy.canary_percent:
            await self._canary(deploy.canary_percent, deploy.canary_seconds)
            await self._require(self.desk.stale(self.ledger))
        for kind in sorted(self.binding.post_state, key=lambda kind: kind != "Deployment"):
            if kind != "Deployment":
                await self._await_rollout()
            self.changed_at[kind] = clock.moment()
            await self._refusable(self.target.replace(kind, partial(self._edited, kind)))

    async def _read_back(self) -> None:
        """The write may still be on its way, from a leader that was paused say. A new version makes it fail."""
        for kind in self.binding.post_state:
            await self._refusable(self.target.replace(kind, partial(objects.voided, self.binding.nonce)))
        for kind in self.binding.post_state:
            if objects.nonce(await self.target.get(kind)) != self.binding.nonce:
                raise NoEvidenceError("Interrupted", "the operator was cut off before it had made the whole change")

    def _edited(self, kind: ObjectKind, body: Json) -> Json:
        if objects.revision(kind, body) != next(each.revision for each in self.binding.target if each.kind == kind):
            raise NoEvidenceError(
                "TargetDrifted", f"{kind.lower()}/{body['metadata']['name']} has changed since the approval"
            )
        return objects.edited(body, (each for each in self.binding.edits if each.kind == kind), self.binding.nonce)

    async def _canary(self, percent: int, seconds: int) -> None:
        body = objects.canary(self._edited("Deployment", await self.target.get("Deployment")), percent)
        await self._refusable(self.target.kube.create(KINDS["Deployment"].at(self.target.namespace), body))
        ready_since: float | None = None

        async def soaked() -> bool:
            nonlocal ready_since
            pods = await self.target.pods(f"{objects.CANARY}={self.binding.nonce}")
            ready, fault = objects.canary_health(pods, body["spec"]["replicas"])
            if fault or (ready_since and not ready):
                raise NoEvidenceError("CanaryFailed", f"the canary failed: {fault or 'it did not stay ready'}")
            ready_since = ready_since or (time.monotonic() if ready else None)
            return ready_since is not None and time.monotonic() - ready_since >= seconds

        await self._until(
            soaked, self.ledger.spec.timeout_seconds + seconds, "CanaryFailed", "the canary did not become ready"
        )
        await self._verify("canary", self.ledger.spec.canary_verifiers, "CanaryFailed")
        await soaked()

    async def _check_post_state(self) -> None:
        await self._await_rollout()
        await self._remove_canary()
        await self._verify(_NAME, self.ledger.spec.verifiers, "PostStateFailed")
        for kind in self.binding.post_state:
            await self._as_expected(kind)

    async def _await_rollout(self) -> None:
        async def done() -> bool:
            return objects.rolled_out(await self._as_expected("Deployment"))

        if any(each.kind == "Deployment" and each.part != "paused" for each in self.binding.edits):
            await self._until(done, self.ledger.spec.timeout_seconds, "RolloutFailed", "the rollout did not complete")

    async def _as_expected(self, kind: ObjectKind) -> Json:
        body = await self.target.get(kind)
        if objects.revision(kind, body) != self.binding.post_state[kind]:
            raise NoEvidenceError(
                "Overtaken", f"{kind.lower()}/{body['metadata']['name']} is not in the approved state"
            )
        return body

    def _start_verifiers(self) -> None:
        spec = self.ledger.spec
        self.pods.seconds = 3 * spec.timeout_seconds + 3600
        self.pods.start([plan.verifier_need(_NAME, index, each) for index, each in enumerate(spec.verifiers)])

    async def _verify(self, name: str, verifiers: Sequence[Verifier], reason: str) -> None:
        spec, namespace = self.ledger.spec, self.ledger.tool.namespace
        verification = Verification(self.desk.context, self.pods, namespace, name, verifiers, Scope({}, {}, {}))
        # The change is live meanwhile, so this cannot wait for a turn or a quota without end.
        seconds = spec.timeout_seconds + spec.settle_seconds + sum(each.timeout_seconds for each in verifiers)
        try:
            found, _ = await asyncio.wait_for(verification.settle(spec.settle_seconds), seconds)
        except TimeoutError:
            raise NoEvidenceError(reason, f"the {name} verifiers gave no result in {seconds} s") from None
        self.checks += found.checks or []
        if found.outcome != "Passed":
            raise NoEvidenceError(reason, f"a {name} verifier did not pass ({found.reason}): {found.message}")

    async def _roll_back(self) -> Ending:
        cause = self.ledger.ending
        assert cause
        await self._remove_canary()
        restored: list[bool] = []
        for kind in sorted(self.binding.post_state, key=lambda kind: kind == "Deployment"):
            restored += await restoring.take_back(self.target, self.binding, kind)
        return undoing.outcome(cause, restored)

    async def _remove_canary(self) -> None:
        if (deploy := deploy_of(self.binding.operations)) and deploy.canary_percent:
            name = objects.canary_name(self.ledger.spec.target.deployment, self.binding.nonce)
            try:
                await self.target.kube.delete(KINDS["Deployment"].at(self.target.namespace, name))
            except ApiError as error:
                if error.status != 403 or await self.target.account():
                    raise

    def _temporary(self) -> Iterator[Temporary]:
        """After a restart the time counts from the claim, which can only make it shorter."""
        assert self.ledger.claim
        for each in (each for each in self.binding.edits if each.ttl_seconds):
            until = self.changed_at.get(each.kind, self.ledger.claim.at) + timedelta(seconds=each.ttl_seconds or 0)
            yield Temporary(change=edits.describe(self.ledger.spec.target, each), until=stamp(until))

    def _changes(self) -> str:
        return "; ".join(edits.describe(self.ledger.spec.target, each) for each in self.binding.edits)

    @staticmethod
    async def _require(check: Awaitable[Ending | None]) -> None:
        if ending := await check:
            raise NoEvidenceError(ending.reason, ending.message)

    @staticmethod
    async def _refusable(write: Awaitable[object]) -> None:
        try:
            await write
        except ApiError as error:
            if error.status >= 500:
                raise
            raise NoEvidenceError("ChangeRefused", f"the API server refused the change: {error}") from None

    @staticmethod
    async def _until(holds: Callable[[], Awaitable[bool]], seconds: int, reason: str, what: str) -> None:
        began = time.monotonic()
        while (waited := time.monotonic() - began) < seconds:
            with suppress(*TRANSIENT):
                if await holds():
                    return
            await asyncio.sleep(min(0.1 + waited / 20, 2))
        raise NoEvidenceError(reason, f"{what} within {seconds} s")
