"""Examining again the receipts that a run relies on."""

import asyncio
from collections.abc import Callable, Sequence

from proofplane.adapters.kube.client import TRANSIENT
from proofplane.api.errors import NoEvidenceError
from proofplane.controllers.examiner import Examiner
from proofplane.rules.runbook import reliance
from proofplane.rules.runbook.attempts import Finding
from proofplane.rules.runbook.reliance import Doubt, Recheck, Reliance
from proofplane.rules.runbook.state import Run


async def doubts(examiner: Examiner, namespace: str, relied: Sequence[Reliance]) -> list[Doubt]:
    """Those that have failed, or else the first that gives no answer."""
    found = []
    for each in relied:
        try:
            finding, _ = await examiner.examine(namespace, each.demand, each.receipt)
        except (NoEvidenceError, *TRANSIENT) as error:
            reason = error.reason if isinstance(error, NoEvidenceError) else "Unavailable"
            finding = Finding("Inconclusive", reason, str(error) or repr(error))
        if finding.outcome != "Passed":
            found.append(Doubt(each, finding))
    return [each for each in found if each.found.outcome == "Failed"] or found[:1]


async def watch(examiner: Examiner, namespace: str, due: Recheck) -> Callable[[Run], None]:
    """Returns once there is something new to record."""
    pause = 0.5
    while True:
        moved = examiner.lifecycles.next_move(namespace)
        found = await doubts(examiner, namespace, due.relied)
        if found and found[0].found.outcome == "Failed":
            return lambda run: reliance.rechecked(run, found)
        reason = found[0].found.reason if found else None
        if due.final and (reason is None or reason != due.known):
            return lambda run: reliance.conclude(run, due.relied, found)
        if not due.final and reason in (None, "Unresolved"):  # The poll will tell if that ref has moved.
            await moved.wait()
        else:
            await asyncio.sleep(pause := min(pause * 2, 30))
