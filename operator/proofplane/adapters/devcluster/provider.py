"""What every way of running the cluster offers."""

from typing import Protocol

from proofplane.adapters.devcluster.images.definitions import OperatorSource
from proofplane.adapters.devcluster.programs import Say


class Provider(Protocol):
    name: str

    def obstacle(self) -> str | None:
        """What this machine lacks, if anything. Quick, and changes nothing."""

    def is_running(self) -> bool: ...

    def start(self, operator: OperatorSource, say: Say) -> None:
        """From an empty state folder to a cluster with DNS and the images."""

    def refresh(self, operator: OperatorSource, say: Say) -> None:
        """Bring a running cluster's images up to date, and finish whatever an interrupted `start` left undone."""

    def stop(self) -> None:
        """End whatever the state folder records, however little of it started or is left."""
