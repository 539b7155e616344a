"""What the controllers of Runbooks and EarnedTools are given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from proofplane.adapters.kube.client import Kube
from proofplane.adapters.kube.memory import Memory
from proofplane.api.record import Entry
from proofplane.api.runbook import RunbookSpec
from proofplane.api.settings import Settings
from proofplane.controllers.examiner import Examiner
from proofplane.controllers.profile import ProfileController
from proofplane.receipts.envelope import PrivateKey
from proofplane.receipts.keyring import Keyring
from proofplane.rules.runbook.state import Run


class Meter(Protocol):
    def declared(self, runbook: str, spec: RunbookSpec) -> None: ...

    def decided(self, runbook: str, run: Run, entries: Sequence[Entry]) -> None: ...

    def claim_decided(self, seconds: float) -> None: ...

    def checked(self, verifier: str, seconds: float) -> None: ...

    def notified(self, delivered: bool) -> None: ...


@dataclass(frozen=True)
class Context:
    kube: Kube
    settings: Settings
    key: PrivateKey
    ring: Keyring
    profiles: ProfileController
    examiner: Examiner
    meter: Meter

    def memory(self, topic: str, *about: str) -> Memory:
        return Memory(self.kube, self.settings.namespace, topic, about)
