"""Installed outside the checkout, the command has everything that it needs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.repos import BIN, BUG, FIX, commit, git, make_repo

ROOT = Path(__file__).parents[2]


def copy_of_the_project(folder):
    """A repository of the files as they are now, committed or not."""
    for name in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git(folder, "init", "--quiet")
    commit(folder, {})
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_check_and_cluster_up_work_from_an_installed_copy(kubectl, tmp_path, origin):
    def run(*command):
        env = os.environ | {"PATH": f"{tmp_path}/venv/bin:{BIN}:{os.environ['PATH']}", "UV_SYSTEM_CERTS": "1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    project = copy_of_the_project(tmp_path / "project")
    run("uv", "venv", "--python", sys.executable, "venv")
    if origin == "wheel":
        run("uv", "build", "--python", sys.executable, "--out-dir", "dist", project)  # By way of the sdist.
    source = next(tmp_path.glob("dist/*.whl")) if origin == "wheel" else f"git+{project.as_uri()}"
    run("uv", "pip", "install", "--python", "venv/bin/python", "-c", ROOT / "requirements/dev.txt", source)
    shutil.rmtree(project)
    repo = make_repo(tmp_path / "repo", BUG, FIX)
    command = ("check", "--repo", repo, "--runs", "1", "-o", "json")

    local = run("venv/bin/proofplane", *command, "--test-command", f"{sys.executable} -m pytest {{tests}}")
    assert json.loads(local)["verdict"] == "Witnessed"
    run("venv/bin/proofplane", "cluster", "up")
    as_plugin = f'eval "$(proofplane cluster env)"; kubectl proof {" ".join(map(str, command))} --cluster'
    assert json.loads(run("sh", "-c", as_plugin))["verdict"] == "Witnessed"
