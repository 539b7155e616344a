"""Mode Admit's side of the webhooks. Nothing here uses a capability up: the Deployment's own write does that."""

import time

from proofplane.adapters.kube.status import announce_about
from proofplane.api.base import Json
from proofplane.api.errors import InputError
from proofplane.api.submissions import Authored
from proofplane.controllers.tool import using
from proofplane.controllers.tool.desk import Desk
from proofplane.controllers.tool.ledgers import key_of
from proofplane.rules.reading import Fault
from proofplane.rules.tool import admission, capability, objects
from proofplane.rules.tool.capability import Caller
from proofplane.rules.tool.ledger import Ledger


class Guard:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def stamp(self, request: Json) -> list[Json]:
        """Manifests in git carry no marker: a write gets that of the capability that it fits, or keeps the old one."""
        old, new = request["oldObject"], request["object"]
        ledger, _ = self._match(request) if admission.changes_what_runs(old, new) else (None, None)
        return admission.patch(
            new, admission.stamp(ledger.bound, request["userInfo"]["username"]) if ledger else objects.marker(old)
        )

    async def check(self, request: Json) -> None:
        """Sees the object as it will be stored, after every mutation."""
        old, new = request["oldObject"], request["object"]
        if not admission.changes_what_runs(old, new):
            if objects.marker(old) != objects.marker(new):
                raise InputError(f"only Proofplane sets the annotation {objects.MARKER}")
            return
        ledger, fault = self._match(request)
        if ledger and objects.marker(new) != admission.stamp(ledger.bound, request["userInfo"]["username"]):
            fault = Fault("NotStamped", "the write does not carry its capability's marker")
        if ledger and not (fault := fault or await using.check(self._desk, ledger, _caller(request))):
            # Noted before the last read, so that whoever closes the ledger after that read waits for this write.
            if not request.get("dryRun"):
                self._desk.admitted_at[key_of(ledger)] = time.monotonic()
            live = await self._desk.ledgers.read(key_of(ledger))
            same = live and live.binding == ledger.binding
            fault = (
                capability.call_fault(live, _caller(request))
                if live and same
                else Fault("NotMinted", "the tool is gone")
            )
        if fault:
            self._desk.meter.refused("Admit", fault.reason)
            where = f"deployment/{new['metadata']['name']} is in a protected namespace"
            raise InputError(f"{where}, and {fault.message} ({fault.reason}). {admission.HOW_TO_EARN}")

    async def record(self, request: Json) -> None:
        """The API server has already checked the right to break the glass."""
        body = request["object"] or request["oldObject"]
        if not request.get("dryRun"):
            subject = {key: body[key] for key in ("apiVersion", "kind")} | {
                "name": request["name"],
                "namespace": request["namespace"],
            }
            said = body["metadata"]["annotations"][admission.BREAK_GLASS]
            self._desk.meter.broke_glass()
            await announce_about(
                self._desk.context.kube, subject, "BreakGlass", f"{request['operation']} by {said}", warning=True
            )

    def _match(self, request: Json) -> tuple[Ledger | None, Fault | None]:
        """The capability that this write fits, or else why none does."""
        old, fault = request["oldObject"], Fault("NoTool", "no minted EarnedTool allows a change to it")
        for ledger in self._desk.ledgers.open:
            if (
                ledger.binding
                and not ledger.claim
                and any(each.uid == old["metadata"]["uid"] for each in ledger.binding.target)
            ):
                found = capability.call_fault(ledger, _caller(request)) or admission.transition_fault(
                    ledger.binding, old, request["object"]
                )
                if found is None:
                    return ledger, None
                fault = Fault(found.reason, f"for earnedtool/{ledger.tool.name}, {found.message}")
        return None, fault


def _caller(request: Json) -> Caller:
    user = request["userInfo"]
    return Caller(
        Authored.model_construct(user=user["username"], groups=user.get("groups", [])), "Admit", "admission", None
    )
