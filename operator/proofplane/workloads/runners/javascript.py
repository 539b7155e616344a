"""JavaScript's runners."""

from proofplane.workloads.runners.base import Runner

RUNNERS: tuple[Runner, ...] = ()
IN_ANY_COMMAND: tuple[str, ...] = ()
