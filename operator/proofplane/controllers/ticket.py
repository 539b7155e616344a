"""One piece of work's place among the slots, which it gives up and asks for again whenever a quota has no room."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from proofplane.api.errors import QuotaFullError
from proofplane.controllers.slots import Hold, Slots
from proofplane.rules import pods

T = TypeVar("T")


@dataclass
class Ticket:
    slots: Slots
    hold: Hold | None = None
    quota: str | None = None  # The last that had no room for it.

    async def through_quotas(self, work: Callable[[], Awaitable[T]]) -> T:
        """Repeats `work` until no quota refuses it.

        `work` asks for `hold` where there is none, waits for it, and deletes what it has started if it is refused.
        """
        while True:
            try:
                return await work()
            except QuotaFullError as error:
                if self.hold:
                    self.slots.quota_full(self.hold)
                self.hold, self.quota = None, pods.quota_name(str(error))

    def release(self) -> None:
        hold, self.hold = self.hold, None
        self.slots.release(hold)
