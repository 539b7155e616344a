"""The steps that evaluate one candidate."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from shlex import quote
from typing import Literal

from proofplane.api.operations import Operation
from proofplane.api.tool import Evaluator
from proofplane.workloads.replay import SERVICE
from proofplane.workloads.step import Limits, Step, script

FixtureSet = Literal["visible", "holdout"]


@dataclass(frozen=True)
class Steps:
    evaluator: Evaluator
    operations: Sequence[Operation]
    memory_mib: int

    def serve(self) -> Step:
        assert self.evaluator.serve_command
        configured = {
            name: value for each in self.operations if each.configure for name, value in each.configure.env.items()
        }
        variables = configured | {"PORT": str(self.evaluator.port)}
        command = f'PROOFPLANE_CANDIDATE="$PROOFPLANE_STEP/candidate.json" {SERVICE} start'
        return self._step([command], variables, {"serve.sh": self.evaluator.serve_command.encode()})

    def stop_serving(self) -> Step:
        return self._step([f"{SERVICE} stop"], {}, {})

    def measure(self, which: FixtureSet, fixtures: bytes, address: str | None) -> Step:
        files = {f"files/{each.path}": each.content.encode() for each in self.evaluator.files} | {"fixtures": fixtures}
        lines = [
            'export PROOFPLANE_CANDIDATE="$PROOFPLANE_STEP/candidate.json"',
            'export PROOFPLANE_FIXTURES="$PROOFPLANE_STEP/fixtures"',
            'mkdir -p "$PROOFPLANE_STEP/files" && cd "$PROOFPLANE_STEP/files"',
            f"exec sh -c {quote(self.evaluator.command)}",
        ]
        return self._step(lines, {"PROOFPLANE_SET": which} | ({"PROOFPLANE_TARGET": address} if address else {}), files)

    def _step(self, lines: Sequence[str], variables: Mapping[str, str], files: Mapping[str, bytes]) -> Step:
        """The candidate goes without its name and summary, which are a worker's words and no part of its effect."""
        candidate = json.dumps({"operations": [each.wire() for each in self.operations]}).encode()
        seconds = self.evaluator.timeout_seconds
        return Step(
            script({**self.evaluator.env, **variables}, lines),
            Limits(seconds, seconds, self.memory_mib),
            verifiers=["replay"],
            files={**files, "candidate.json": candidate},
            keep=True,
        )
