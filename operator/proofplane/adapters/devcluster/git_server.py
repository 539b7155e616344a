"""The git server inside the cluster, and publishing local repositories on it."""

import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.devcluster.home import NAME, fingerprint
from proofplane.adapters.devcluster.images.definitions import PYTHON
from proofplane.adapters.devcluster.kubectl import Kubectl
from proofplane.adapters.devcluster.programs import run, run_binary

HOST = f"git.{NAME}.svc"
_FILES = files("proofplane.adapters.devcluster")
_EXEC = ("exec", "--stdin", "-n", NAME, "deployment/git", "--")


def install(kubectl: Kubectl) -> None:
    program = (_FILES / "git_http.py").read_text()
    template = Template((_FILES / "manifests" / "git-server.yaml").read_text())
    kubectl.apply(template.substitute(image=PYTHON, program=json.dumps(program), fingerprint=fingerprint(program)))
    kubectl.await_rollout(NAME, "git", PYTHON)


def publish(kubectl: Kubectl, repository: Path, name: str, *, private: bool) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ClusterError(f"{name!r} cannot name a repository. Use letters, digits, '_', '.' and '-'.")
    path = f"private/{name}.git" if private else f"{name}.git"
    branch = default_branch(repository)
    bundle = run_binary("git", "-C", repository, "bundle", "create", "--quiet", "-", "--all")
    script = (_FILES / "manifests" / "publish.sh").read_text()
    kubectl(*_EXEC, "sh", "-c", script, "publish", path, branch, stdin=bundle)
    return f"http://{HOST}/{path}"


def default_branch(repository: Path) -> str:
    """`main` or `master` where there is one, because what is checked out is usually the change under test."""
    try:
        listing = run("git", "-C", repository, "for-each-ref", "--sort=-HEAD", "--format=%(refname)", "refs/heads")
    except ClusterError as error:
        raise ClusterError(f"{repository} cannot be served. Name a git repository. {error}") from error
    branches = [ref.removeprefix("refs/heads/") for ref in listing.split()]
    if not branches:
        raise ClusterError(f"{repository} has no branch to serve. Commit something first.")
    return next(branch for branch in ("main", "master", *branches) if branch in branches)
