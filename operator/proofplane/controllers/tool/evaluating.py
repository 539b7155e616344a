"""Evaluating one candidate: a Job for the evaluator, and one that serves the candidate and can reach nothing."""

import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass

from proofplane.adapters import clock
from proofplane.adapters.kube.client import CONFIG_MAPS, HOLDOUTS, TRANSIENT
from proofplane.adapters.tasks import lasting, together
from proofplane.api.base import API_VERSION, clip
from proofplane.api.errors import NoEvidenceError
from proofplane.api.holdout import HoldoutReportSpec
from proofplane.api.profile import SandboxProfile
from proofplane.api.tool import Evaluator, Fixtures, Holdout
from proofplane.api.tool_result import Breach, Measured, Score
from proofplane.controllers.attempts import Attempts, Wanted
from proofplane.controllers.ticket import Ticket
from proofplane.controllers.tool.desk import Desk
from proofplane.receipts.statement import sha256
from proofplane.rules import access, pods
from proofplane.rules.replay.readings import require_success
from proofplane.rules.slots import Ask, Rank
from proofplane.rules.tool import bounds, evaluation
from proofplane.rules.tool.evaluation import Evaluation
from proofplane.rules.tool.ledger import Ledger
from proofplane.rules.tool.offer import Unmeasured
from proofplane.workloads import routes
from proofplane.workloads.evaluation import FixtureSet, Steps

_TRIES = 3


async def evaluate(desk: Desk, ledger: Ledger, unmeasured: Unmeasured) -> None:
    """Stores the result. It is tried again only if a sandbox was lost before the holdout came near it."""
    assert ledger.spec.evaluator
    for remaining in reversed(range(_TRIES)):
        try:
            found = await _Evaluating(desk, ledger, ledger.spec.evaluator, unmeasured).conduct()
            break
        except NoEvidenceError as error:
            found = Evaluation(reason=error.reason, message=clip(str(error), 1024))
            if not remaining or error.reason not in (*pods.VOIDING, *pods.DISRUPTIONS):
                break
    await desk.ledgers.change(ledger, lambda live: live.evaluations.setdefault(unmeasured.key, found))


async def check_ready(desk: Desk, ledger: Ledger) -> None:
    """What the owner has yet to put right holds up the tool, and counts against no candidate."""
    evaluator = ledger.spec.evaluator
    assert evaluator
    await _admit(desk, ledger, evaluator)
    await _fixtures(desk, ledger, evaluator.fixtures)
    await _fixtures(desk, ledger, evaluator.holdout)


async def _admit(desk: Desk, ledger: Ledger, evaluator: Evaluator) -> tuple[SandboxProfile, str]:
    profile = await desk.context.profiles.usable(evaluator.profile)
    evaluation.check_isolation(evaluator, profile)
    return profile, access.sandbox_image(profile, ledger.tool.namespace, evaluator.image)


async def _fixtures(desk: Desk, ledger: Ledger, wanted: Fixtures | Holdout | None) -> bytes:
    if wanted is None:
        return b""
    if isinstance(wanted, Holdout):
        name, content = f"Secret {wanted.secret}", await desk.target(ledger).holdout(wanted)
    else:
        name = f"ConfigMap {wanted.config_map}"
        found = await desk.context.kube.find(CONFIG_MAPS.at(ledger.tool.namespace, wanted.config_map)) or {}
        text, packed = found.get("data", {}).get(wanted.key, ""), found.get("binaryData", {}).get(wanted.key, "")
        content = text.encode() or base64.b64decode(packed)
    if sha256(content) != wanted.sha256:
        raise NoEvidenceError(
            "FixturesChanged", f"{name} has no key {wanted.key} with the SHA-256 that the tool commits to"
        )
    return content


@dataclass
class _Evaluating:
    desk: Desk
    ledger: Ledger
    evaluator: Evaluator
    unmeasured: Unmeasured

    async def conduct(self) -> Evaluation:
        ticket = Ticket(self.desk.context.profiles.slots)
        try:
            return await ticket.through_quotas(lambda: self._in_turn(ticket))
        finally:
            ticket.release()

    async def _in_turn(self, ticket: Ticket) -> Evaluation:
        tool, size = self.ledger.tool, 2 if self.evaluator.serve_command else 1
        profile, image = await _admit(self.desk, self.ledger, self.evaluator)
        ticket.hold = ticket.slots.ask(Ask(tool.namespace, profile.spec.namespace, size, Rank.GATE), tool.uid)
        if not ticket.hold.granted.is_set():
            await ticket.hold.granted.wait()
            profile, image = await _admit(self.desk, self.ledger, self.evaluator)
        if ticket.quota is not None:  # The probe may need the room that the evaluation's own pods would take.
            await self.desk.context.profiles.isolator.check(profile)
        return await self._attempt(profile, image)

    async def _attempt(self, profile: SandboxProfile, image: str) -> Evaluation:
        context, evaluator, namespace = self.desk.context, self.evaluator, self.ledger.tool.namespace
        machine, token = await context.profiles.machine(profile), secrets.token_hex(8)
        judge, served = f"evaluator/{token}", f"candidate/{token}"
        calls = (served, evaluator.port) if evaluator.serve_command else None
        wanted = {judge: Wanted(image, machine, granted=False, calls=calls)}
        if calls:
            # It sees the holdout's requests, so it must have no way to pass them on.
            wanted[served] = Wanted(
                access.sandbox_image(profile, namespace, self.unmeasured.image), machine, granted=False
            )
        self._attempts = attempts = Attempts(context.kube, context.profiles, self.ledger.tool.uid, [])
        self._steps = Steps(evaluator, self.unmeasured.operations, profile.command_mib)
        try:
            await together(
                attempts.open(profile, wanted, 3 * evaluator.timeout_seconds), context.profiles.isolator.check(profile)
            )
            self._judge, self._served = attempts.sandboxes[judge], attempts.sandboxes.get(served)
            scores, breaches = await self._measure(
                "visible", await _fixtures(self.desk, self.ledger, evaluator.fixtures)
            )
            found = Evaluation(scores=scores, breaches=breaches, measured=await self._provenance(profile))
            return await self._try_holdout(found, evaluator.holdout) if evaluator.holdout and not breaches else found
        finally:
            await attempts.discard()

    async def _measure(self, which: FixtureSet, fixtures: bytes) -> tuple[list[Score], list[Breach]]:
        """A service that died under the evaluator gives no result: it may have run out of memory."""
        served, address = self._served, None
        if served:
            require_success(
                await served.run(f"serve-{which}", self._steps.serve()), "starting the candidate", "ServiceEnded"
            )
            address = routes.address(await served.address(), self.evaluator.port)
        output = await self._judge.run(which, self._steps.measure(which, fixtures, address))
        if served:
            require_success(
                await served.run(f"stop-{which}", self._steps.stop_serving()), "the candidate", "ServiceEnded"
            )
        await self._attempts.confirm(*self._attempts.sandboxes)
        return evaluation.read(self.ledger.spec, output)

    async def _provenance(self, profile: SandboxProfile) -> Measured:
        return Measured(
            job=self._judge.name,
            evaluator=self._judge.image_id or "",
            served=self._served and self._served.image_id,
            fixtures=self.evaluator.fixtures and self.evaluator.fixtures.sha256,
            network=(await self.desk.context.profiles.isolator.recheck(profile)).network,
            at=clock.now(),
        )

    async def _try_holdout(self, found: Evaluation, holdout: Holdout) -> Evaluation:
        """The attempt is on record first. However it goes wrong from there, a worker learns only that it failed."""
        fixtures, granted = await _fixtures(self.desk, self.ledger, holdout), False

        def spend(live: Ledger) -> None:
            nonlocal granted
            if granted := bool(live.holdout_attempts_left):
                live.holdout_attempts[holdout.sha256] = live.holdout_attempts.get(holdout.sha256, 0) + 1

        await self.desk.ledgers.change(self.ledger, spend)
        if not granted:
            spent = f"the holdout has judged its {holdout.attempts} candidate(s)"
            return found.model_copy(update={"reason": "HoldoutSpent", "message": spent})
        try:
            _, breaches = await lasting(holdout.seconds, self._measure("holdout", fixtures))
            cause = evaluation.told(breaches)
        except NoEvidenceError as error:
            breaches, cause = [], f"there was no result ({error.reason}): {error}"
        if cause:
            await self._report(cause, breaches)
        return found.model_copy(update={"holdout": "Failed" if cause else "Passed"})

    async def _report(self, cause: str, breaches: list[Breach]) -> None:
        tool = self.ledger.tool
        report = HoldoutReportSpec(
            tool=tool.name,
            tool_uid=tool.uid,
            candidate=self.unmeasured.candidate,
            manifest=bounds.manifest(self.unmeasured.operations),
            message=clip(cause),
            breaches=breaches,
        )
        owner = {"apiVersion": API_VERSION, "kind": "EarnedTool", "name": tool.name, "uid": tool.uid}
        metadata = {"generateName": f"{tool.name[:50].rstrip('-.')}-", "ownerReferences": [owner]}
        body = {"apiVersion": API_VERSION, "kind": "HoldoutReport", "metadata": metadata, "spec": report.wire()}
        # A refused report must not turn a failure into another try.
        with suppress(*TRANSIENT):
            await self.desk.context.kube.create(HOLDOUTS.at(tool.namespace), body)
