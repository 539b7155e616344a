"""`proofplane check` on a real fix, against a shell script that makes two worktrees and runs each in turn."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from support.repos import BIN, git

from proofplane.adapters.releases import example_repository, release_repository

SAMPLES = 9
SCRIPT = """
set -e
base=$(git merge-base main HEAD) work=$(mktemp -d)
changed=$(git diff --name-only --diff-filter=d "$base" HEAD | grep -E '(^|/)test_[^/]*\\.py$')
git worktree add --quiet --detach "$work/head" HEAD
git worktree add --quiet --detach "$work/base" "$base"
git -C "$work/base" checkout --quiet fix -- $changed
(cd "$work/head" && PYTHONPATH=src:. python3 -m pytest -q $changed) || true
(cd "$work/base" && PYTHONPATH=src:. python3 -m pytest -q $changed) || echo Witnessed
git worktree remove --force "$work/head"
git worktree remove --force "$work/base"
rmdir "$work"
"""
ONCE = ("--runs", "1", "--no-old-tests")


def small():
    return _measure(example_repository("pathspec"), ONCE)


def confirmed():
    return _measure(example_repository("pathspec"), ())


def larger():
    cases = json.loads((Path(__file__).parents[1] / "e2e/releases.json").read_text())["cases"]
    case = next(case for case in cases if case["id"] == "click-8.3.1")
    return _measure(release_repository(case["package"], case["old"], case["new"], case["sha256"]), ONCE)


def _measure(origin, options):
    with tempfile.TemporaryDirectory() as folder:
        git(folder, "clone", "--quiet", "--branch", "main", str(origin), "repo")
        git(f"{folder}/repo", "switch", "--quiet", "fix")
        env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "XDG_STATE_HOME": folder}

        def timed(*command):
            began = time.monotonic()
            done = subprocess.run(command, cwd=f"{folder}/repo", env=env, capture_output=True, text=True, check=True)
            assert any(line.startswith("Witnessed") for line in done.stdout.splitlines()), done.stdout
            return time.monotonic() - began

        pairs = [(timed("proofplane", "check", *options), timed("sh", "-c", SCRIPT)) for _ in range(SAMPLES + 1)]
    return tuple(zip(*pairs[1:], strict=True))
