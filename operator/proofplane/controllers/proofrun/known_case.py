"""A small change whose verdict is known, to see whether this machine gives it."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from proofplane.adapters import local_store
from proofplane.adapters.git.checkout import Checkout
from proofplane.adapters.git.command import Git
from proofplane.api.base import Metadata, unique_name
from proofplane.api.errors import InputError, NoEvidenceError, VerificationError
from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.result import Verdict
from proofplane.controllers.proofrun.local import LocalExecutor
from proofplane.receipts import statement
from proofplane.receipts.proofrun import Proof
from proofplane.rules.doctor.findings import Finding, Health

_TESTS = """\
import unittest
from calc import add

class Add(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(add(2, 2), 4)

    def test_zero(self):
        self.assertEqual(add(2, 0), 2)
"""
_COMMITS = {
    "main": {"calc.py": "def add(a, b):\n    return a - b\n"},
    "fix": {"calc.py": "def add(a, b):\n    return a + b\n", "test_calc.py": _TESTS},
}
# The second passes on both sides, so a machine that calls everything a witness fails too.
_EXPECTED = {"test_sum": Verdict.WITNESSED, "test_zero": Verdict.NOT_WITNESSED}
_FIX = "install git, and a POSIX sh with tar, setsid and sha256sum; TMPDIR and XDG_STATE_HOME must be writable"
_FAULTS = (InputError, NoEvidenceError, VerificationError, OSError)


def local_key() -> Finding:
    try:
        local_store.signing_key()
        path = local_store.key_path()
        shared = path.stat().st_mode & 0o077
    except _FAULTS as error:
        fix = "make XDG_STATE_HOME writable, or restore proofplane/local-key.pem in it; without one a new key is made"
        return Finding(Health.BROKEN, f"the local key is unusable: {error}", fix)
    if shared:
        return Finding(Health.BROKEN, "other users have access to the local key", f"chmod 600 {shlex.quote(str(path))}")
    return Finding(Health.OK, "only you can read the key that signs local receipts")


async def local_proof() -> Finding:
    try:
        with tempfile.TemporaryDirectory(prefix="proofplane-") as folder:
            checkout = sample(Path(folder), _COMMITS["main"], _COMMITS["fix"])
            run, detail = await LocalExecutor(checkout, lambda _: None).prove(_run(Path(folder)))
        assert run.status.receipt
        stored = Path(run.status.receipt.name)
        bundle = stored.read_text()
        shutil.rmtree(stored.parent.parent)
        statement.verify(bundle, local_store.keyring(), Proof)
    except _FAULTS as error:
        return Finding(Health.BROKEN, f"a known case could not be proved: {error}", _FIX)
    found = {name: each.verdict for each in detail.tests for name in _EXPECTED if each.id.endswith(name)}
    if run.status.verdict != Verdict.WITNESSED or found != _EXPECTED:
        return Finding(Health.BROKEN, f"a known case ended {run.status.verdict}: {run.status.message}", _FIX)
    return Finding(Health.OK, "a known fix is Witnessed, its idle test is not, and the receipt verifies")


def sample(folder: Path, base: Mapping[str, str], change: Mapping[str, str]) -> Checkout:
    """A repository with the branches main and fix, made with none of the user's hooks, signing or identity."""
    git, stream = Git.bare(folder), ""
    for branch, files in {"main": base, "fix": change}.items():
        stream += f"commit refs/heads/{branch}\ncommitter proofplane <> 0 +0000\ndata 0\n"
        stream += "" if branch == "main" else "from refs/heads/main\n"
        stream += "".join(f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n" for name, text in files.items())
    git("fast-import", "--quiet", stdin=stream.encode())
    return Checkout(git, git.folder / "objects", "sha1")


def _run(folder: Path) -> ProofRun:
    fields = {"repository": folder.as_uri(), "base": "main", "head": "fix", "runs": 1, "timeout_seconds": 60}
    command = f"{shlex.quote(sys.executable)} -m unittest {{tests}}"
    spec = ProofRunSpec.model_validate(fields | {"test_command": command, "runner": "unittest"})
    return ProofRun(metadata=Metadata(name=unique_name("doctor")), spec=spec)
