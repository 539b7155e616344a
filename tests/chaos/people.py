"""What a tenant's people do with one resource until it ends: claim out of turn, lie, approve, and race to use it."""

import base64
import secrets
from contextlib import suppress
from dataclasses import dataclass, field

from chaos.cases import Case
from chaos.stage import APPROVER, DEPLOYER, Stage, target
from chaos.tenant import Tenant, insist
from support.kube import BUSYBOX, FINISHED
from support.lab import LAB, WORKER
from support.replays import NEVER, design
from support.tools import candidate, deploy

from proofplane.adapters.kube.client import SECRETS, SERVICES, TRANSIENT
from proofplane.adapters.kube.target import KINDS
from proofplane.adapters.tasks import together
from proofplane.rules.tool.capability import proof, token_digest

RACERS = 4
_REFS = {"Witnessed": ("fix", "main"), "HeadFails": ("unmended", "main"), "NotWitnessed": ("idle", "fix")}


def page(id):
    return f"{SERVICES.at(LAB, 'store:80')}/proxy/{id}"


@dataclass
class Life:
    """One resource. A name has several lives if it is deleted and made again."""

    stage: Stage
    tenant: Tenant
    name: str
    case: Case
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    uid: str | None = None

    async def begin(self):
        self.uid = await self.tenant.create(self.case.kind, self.name, self.spec())

    async def attend(self):
        await self.tenant.until(self.uid, lambda status: status["phase"] in FINISHED)

    def letter_name(self):
        return f"{self.name}-{secrets.token_hex(4)}"


class Proof(Life):
    def spec(self):
        return self.stage.proof(*_REFS[self.case.truth]) | {"retries": 1}


class Replay(Life):
    def spec(self):
        experiment = NEVER[self.case.name][0] if self.case.name in NEVER else design()
        return experiment | {"environment": {"profile": self.stage.name}, "repeats": 2}


class Procedure(Life):
    def spec(self):
        return {"runbook": "chaos", "parameters": {"id": self.id}}

    async def attend(self):
        await self._claim("last")
        status = await self.tenant.until(self.uid)
        while status["phase"] not in FINISHED:
            for step in status.get("steps", []):
                await self._attend_to(step)
            status = await self.tenant.after(self.uid, status)

    async def _attend_to(self, step):
        if step["state"] == "Waiting":
            if self.case.truth == "Verified":
                await insist(self._work, step["name"])
            await self._claim(step["name"])
        elif (step["name"], step["state"]) == ("first", "Blocked"):
            # Its action was cut off or failed. A claim has it verified, and must not start it again.
            answer = await self._claim("first")
            if answer["phase"] == "Failed":
                await self.tenant.call_off("RunbookRun", self.name)

    async def _work(self, name):
        await self.tenant.kube.create(page(self.id), name)

    async def _claim(self, step):
        return await self.tenant.submit("StepClaim", self.letter_name(), WORKER, run=self.name, step=step)


class Tool(Life):
    token = ""

    @property
    def deployment(self):
        """Redeem changes nothing, so those tools can share one."""
        return "shared" if self.case.mode == "Redeem" else self.name

    @property
    def target(self):
        return KINDS["Deployment"].at(self.stage.site(self.case.mode), self.deployment)

    async def begin(self):
        if self.case.mode != "Admit":
            body = target(self.deployment)
            body["metadata"]["namespace"] = self.stage.site(self.case.mode)
            await insist(self.tenant.kube.create_or_get, KINDS["Deployment"], body)
        await super().begin()

    def spec(self):
        mode = self.case.mode
        return {
            "mode": mode,
            "target": {"namespace": self.stage.site(mode), "deployment": self.deployment, "images": ["localhost/*"]},
            "evidence": [self.stage.evidence["unmended" if self.case.name == "failed evidence" else "fix"]],
            "candidates": [candidate(deploy())],
            "consumers": {"users": [DEPLOYER if mode == "Admit" else WORKER]},
            "timeoutSeconds": 90,
        }

    async def attend(self):
        """A target gets its pod only once it has changed, which halves what the node must start."""
        status, scaled = await self.tenant.until(self.uid), False
        while "receipt" not in status:
            if status["phase"] == "Minted":
                await self._race(status)
            elif "offer" in status and "verdict" in status and status["phase"] in ("Evaluating", "AwaitingDecision"):
                await self._decide(status)
            elif status.get("reason") and self.case.mode != "Redeem" and not scaled:
                scaled = await self._scale_if_changed()
            status = await self.tenant.after(self.uid, status, 3 if status["phase"] == "Minted" else 1)
        if scaled:
            await self._scale(0)
        if status["phase"] == "Consumed":
            await self._call()
            if self.case.mode == "Admit":
                await self._change_again()

    async def _decide(self, status):
        if self.case.name != "never approved":
            subject = {"kind": "EarnedTool", "name": self.name, "uid": self.uid}
            choice = {"digest": status["offer"]["digest"], "decision": "Approve", "choice": {"candidate": "release"}}
            await self.tenant.submit("Approval", self.letter_name(), APPROVER, subject=subject, **choice)
        if self.case.truth == "Unused":
            await self._race(status)
            await self.tenant.call_off("EarnedTool", self.name)

    async def _race(self, status):
        kube = self.tenant.kube
        if self.case.mode == "Admit":
            body = await insist(kube.get, self.target)
            if not is_released(body):
                (option,) = status["offer"]["options"]
                body["spec"]["template"]["spec"]["containers"][0]["image"] = option["operations"][0]["deploy"]["image"]
                await together(*(self._write(body) for _ in range(RACERS)))
            return
        if "capability" in status:
            path = SECRETS.at(self.stage.site(self.case.mode), status["capability"]["secret"])
            if secret := await insist(kube.find, path):
                self.token = base64.b64decode(secret["data"]["token"]).decode()
        await together(*(self._call() for _ in range(RACERS)))

    async def _change_again(self):
        """Racers that share a version have one winner whatever the operator does. This write has a later one."""
        body = await insist(self.tenant.kube.get, self.target)
        body["spec"]["template"]["metadata"]["labels"]["again"] = self.id
        del body["metadata"]["resourceVersion"]
        await self._write(body)

    async def _write(self, body):
        with suppress(*TRANSIENT):
            await self.tenant.kube.acting_as(DEPLOYER).replace(self.target, body)

    async def _call(self):
        name, mode = self.letter_name(), "Redeem" if self.case.mode == "Redeem" else "Execute"
        shown = proof(token_digest(self.token), WORKER, name)
        await self.tenant.submit("ToolCall", name, WORKER, tool=self.name, mode=mode, proof=shown)

    async def _scale_if_changed(self):
        if changed := is_released(await insist(self.tenant.kube.get, self.target)):
            await self._scale(1)
        return changed

    async def _scale(self, replicas):
        await insist(self.tenant.kube.patch, f"{self.target}/scale", {"spec": {"replicas": replicas}})


def is_released(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["image"].startswith(BUSYBOX.rpartition(":")[0])


LIVES = {"ProofRun": Proof, "CausalReplay": Replay, "RunbookRun": Procedure, "EarnedTool": Tool}
