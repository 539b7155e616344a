"""What a run's receipt will say of the machine that its sandboxes ran on, and of their isolation."""

from proofplane.api.base import M
from proofplane.api.errors import QuotaFullError
from proofplane.api.profile import SandboxProfile
from proofplane.api.result import Isolation
from proofplane.api.vm import Accelerator, Guest, Machine
from proofplane.controllers.attempts import Attempts
from proofplane.controllers.profile import ProfileController
from proofplane.rules.masking import without_tokens


class Confinement:
    def __init__(self, profiles: ProfileController, attempts: Attempts, recorded: Isolation | None) -> None:
        self._profiles, self._attempts = profiles, attempts
        self.isolation, self._machine = recorded, recorded.machine if recorded else None

    async def choose_machine(
        self, profile: SandboxProfile, accelerator: Accelerator | None = None, guest: Guest | None = None
    ) -> Machine | None:
        """Chosen once. A later attempt only asks whether that choice is still allowed."""
        earlier = self._machine
        found = await self._profiles.machine(profile, earlier.accelerator if earlier else accelerator, guest)
        self._machine = found.model_copy(update={"reason": earlier.reason}) if found and earlier else found
        return self._machine

    async def check(self, profile: SandboxProfile) -> None:
        """Before code goes to a sandbox.

        An attempt that was checked before a restart may itself fill the quota that a new probe needs. It goes on,
        and its results count only after `recheck`.
        """
        earlier, self.isolation = self.isolation, None
        try:
            self._note(await self._profiles.isolator.check(profile))
        except QuotaFullError:
            if not (earlier and self._attempts.taken_up):
                raise
            self.isolation = earlier

    async def recheck(self, profile: SandboxProfile) -> None:
        """What the receipt will say must still be so. Results are in, so a full quota must not start the run anew."""
        self.isolation = None
        try:
            self._note(await self._profiles.isolator.recheck(profile))
        except QuotaFullError:
            self._attempts.listed()
            await self._attempts.discard()
            self._note(await self._profiles.isolator.await_room(profile))

    def publishable(self, record: M) -> M:
        """Without the token that its sandboxes had, if any. Elsewhere what looks like one is a test's own data."""
        return without_tokens(record) if self.isolation and self.isolation.service_account_name else record

    def _note(self, isolation: Isolation) -> None:
        self.isolation = isolation.model_copy(update={"machine": self._machine})
