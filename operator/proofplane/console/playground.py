"""Four situations that all look green in CI. Each is a real repository, proven by the local executor when asked."""

import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from proofplane.adapters import local_store
from proofplane.api.base import Json, Metadata
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.console import documents
from proofplane.console.library import Held, Library
from proofplane.controllers.proofrun.known_case import sample
from proofplane.controllers.proofrun.local import LocalExecutor

_PRICES = "def total(cents, discount=0):\n    return {}\n"
_TESTS = """import unittest

from prices import total


class TotalTest(unittest.TestCase):
    def test_no_discount(self):
        self.assertEqual(total(500), 500)
"""
_CASE = "\n    def test_{}(self):\n        self.assertEqual(total(500, {}), {})\n"
_WORKFLOW = """on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: python -m unittest{}
"""
_BASE = {
    "prices.py": _PRICES.format("cents - discount"),
    "test_prices.py": _TESTS,
    ".github/workflows/ci.yml": _WORKFLOW.format(""),
}
_FIX = {
    "prices.py": _PRICES.format("max(cents - discount, 0)"),
    "test_prices.py": _TESTS + _CASE.format("never_negative", 800, 0),
}


@dataclass(frozen=True)
class Situation:
    title: str
    story: str
    change: dict[str, str]
    arguments: str = "{tests}"


SITUATIONS = {
    "real-regression": Situation("Real regression", "The new test fails before the fix, and passes after it.", _FIX),
    "weak-test": Situation(
        "Weak test",
        "The fix is the same, but its test would have passed without it.",
        _FIX | {"test_prices.py": _TESTS + _CASE.format("small_discount", 100, 400)},
    ),
    "judge-changed": Situation(
        "Judge changed",
        "The test is good, but the change also stops CI from ever failing.",
        _FIX | {".github/workflows/ci.yml": _WORKFLOW.format(" || true")},
    ),
    "full-suite": Situation(
        "Full suite", "The command can only run everything, so the new test is not run on its own.", _FIX, "discover"
    ),
}


def listed() -> list[Json]:
    return [{"name": name, "title": each.title, "story": each.story} for name, each in SITUATIONS.items()]


async def play(name: str) -> Json:
    situation = SITUATIONS[name]
    command = f"{shlex.quote(sys.executable)} -m unittest {situation.arguments}"
    with tempfile.TemporaryDirectory(prefix="proofplane-playground-") as folder:
        checkout = sample(Path(folder), _BASE, situation.change)
        base, head = checkout.resolve("main", "fix", exact=True)
        diff = checkout.git.text("diff", "--no-color", base, head)
        spec = ProofRunSpec(
            repository=Path(folder).as_uri(), base=base, head=head, test_command=command, runner="unittest"
        )
        run = ProofRun(metadata=Metadata(name=f"playground-{name}"), spec=spec)
        await LocalExecutor(checkout, lambda _: None).prove(run)
    (bundle, packed), key = local_store.load(run.kind, run.metadata.name), local_store.keyring()
    found = documents.of_receipt(Held.check("", bundle, key), packed, Library(key), documents.View())
    return found | {"diff": diff}
