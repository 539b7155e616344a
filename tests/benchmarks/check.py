"""`proofplane check` on real releases, against a shell script that makes two worktrees and runs each in turn."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from support.repos import BIN, git

from proofplane.adapters.releases import example_repository, release_repository

SAMPLES = 7
SCRIPT = """
set -e
base=$(git merge-base main HEAD) work=$(mktemp -d)
changed=$(git diff --name-only --diff-filter=d "$base" HEAD | grep -E '(^|/)test_[^/]*\\.py$')
git worktree add --quiet --detach "$work/head" HEAD
git worktree add --quiet --detach "$work/base" "$base"
git -C "$work/base" checkout --quiet fix -- $changed
(cd "$work/head" && PYTHONPATH=src:. python3 -m pytest -q $changed) || true
(cd "$work/base" && PYTHONPATH=src:. python3 -m pytest -q $changed) && echo NotWitnessed || echo Witnessed
git worktree remove --force "$work/head"
git worktree remove --force "$work/base"
rmdir "$work"
"""
ONCE = ("--runs", "1", "--no-old-tests")


def every_pair():
    """One sample is the sum over the release pairs; the one with a hanging test would stop the script for good."""
    cases = json.loads((Path(__file__).parents[1] / "e2e/releases.json").read_text())["cases"]
    repos = [
        release_repository(c["package"], c["old"], c["new"], c["sha256"]) for c in cases if c["id"] != "click-8.2.1"
    ]
    samples = [_measure(repo, ONCE) for repo in repos]
    return [[sum(turn) for turn in zip(*side, strict=True)] for side in zip(*samples, strict=True)]


def smallest():
    return _measure(example_repository("pathspec"), ONCE)


def confirmed():
    return _measure(example_repository("pathspec"), ())


def _measure(origin, options):
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "--quiet", "--branch", "main", str(origin), "repo")
        git(f"{folder}/repo", "switch", "--quiet", "fix")
        env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "XDG_STATE_HOME": folder}
        verdicts = set()

        def timed(*command):
            began = time.monotonic()
            done = subprocess.run(command, cwd=f"{folder}/repo", env=env, capture_output=True, text=True, check=True)
            verdicts.add(re.search(r"^(Not)?Witnessed", done.stdout, re.MULTILINE)[0])
            return time.monotonic() - began

        pairs = [(timed("proofplane", "check", *options), timed("sh", "-c", SCRIPT)) for _ in range(SAMPLES + 1)]
    assert len(verdicts) == 1, verdicts
    return tuple(zip(*pairs[1:], strict=True))
