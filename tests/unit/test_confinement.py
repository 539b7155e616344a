"""When a run may go on although a full quota has no room for the isolation probe."""

import asyncio
from types import SimpleNamespace

import pytest

from proofplane.api.errors import NoEvidenceError, QuotaFullError
from proofplane.api.result import Attempt, Isolation
from proofplane.controllers.attempts import Attempts
from proofplane.controllers.confinement import Confinement

ENFORCED = Isolation(executor="Job", network="Enforced")
UNDER_WAY, VOIDED = Attempt(sandboxes=[]), Attempt(sandboxes=[], voided="Evicted")


def crowded(earlier, recorded):
    async def no_room(_):
        raise QuotaFullError

    async def found_open(_):
        raise NoEvidenceError("IsolationNotEnforced", "a port was open")

    profiles = SimpleNamespace(isolator=SimpleNamespace(check=no_room, recheck=no_room, await_room=found_open))
    profiles.delete_jobs = lambda _: asyncio.sleep(0)
    unused = SimpleNamespace(delete=None)  # These attempts have no Jobs.
    return Confinement(profiles, Attempts(unused, profiles, "uid", earlier), recorded)


@pytest.mark.parametrize(("earlier", "recorded"), [([], None), ([VOIDED], ENFORCED), ([UNDER_WAY], None)])
def test_an_attempt_that_was_never_checked_waits(earlier, recorded):
    with pytest.raises(QuotaFullError):
        asyncio.run(crowded(earlier, recorded).check(None))


def test_one_that_was_checked_goes_on_but_its_results_need_a_new_probe():
    confinement = crowded([UNDER_WAY], ENFORCED)
    asyncio.run(confinement.check(None))
    assert confinement.isolation == ENFORCED
    with pytest.raises(NoEvidenceError, match="a port was open"):
        asyncio.run(confinement.recheck(None))
    assert confinement.isolation is None
