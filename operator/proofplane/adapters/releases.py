"""Real bug fixes as git repositories, made from pairs of PyPI source releases.

The commit ids depend on the releases alone: not on the clock, the user or their git configuration.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from proofplane.adapters import user_folders
from proofplane.api.errors import InputError
from proofplane.assets import ASSETS

_GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
    **{
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Proofplane"), ("EMAIL", "examples@proofplane.invalid"), ("DATE", "@0 +0000"))
    },
}


def cache_directory() -> Path:
    return user_folders.cache() / "releases"


def examples() -> dict[str, dict[str, Any]]:
    listed: dict[str, dict[str, Any]] = yaml.safe_load((ASSETS / "examples" / "repositories.yaml").read_text())
    return listed


def example_repository(name: str) -> Path:
    listed = examples()
    if name not in listed:
        raise InputError(f"There is no example repository {name!r}. Choose one of: {', '.join(listed)}.")
    return release_repository(**listed[name])


def release_repository(package: str, old: str, new: str, sha256: Mapping[str, str]) -> Path:
    """A repository with `old` on `main` and `new` on `fix`, which is checked out. It is shared: clone it to edit."""
    for version in (old, new):
        if version not in sha256:
            raise InputError(f"{package} {version} has no sha256. Add the digest of its source release.")
    pins = hashlib.sha256(f"{sha256[old]} {sha256[new]}".encode()).hexdigest()[:12]
    repository = cache_directory() / f"{package}-{old}-{new}-{pins}"
    if repository.exists():
        return repository
    repository.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=repository.parent) as scratch, ThreadPoolExecutor() as pool:
        archives = pool.map(lambda version: _download(package, version, sha256[version], Path(scratch)), (old, new))
        built = Path(scratch, "repository")
        commit_releases(built, *zip((f"{package} {old}", f"{package} {new}"), archives, strict=True))
        try:
            built.rename(repository)
        except OSError:
            if not repository.exists():  # Otherwise a concurrent caller built the same thing first.
                raise
    return repository


def commit_releases(repository: Path, old: tuple[str, Path], new: tuple[str, Path]) -> None:
    """Create `repository` from two (commit message, source archive) pairs."""
    repository.mkdir()
    _git(repository, "init", "--template=", "--initial-branch=main", "--object-format=sha1")
    _git(repository, "config", "init.defaultBranch", "main")
    _commit(repository, *old)
    _git(repository, "switch", "--create", "fix")
    _git(repository, "rm", "-r", ".")
    _commit(repository, *new)


def _download(package: str, version: str, sha256: str, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    requirement = folder / "requirement.txt"
    requirement.write_text(f"{package}=={version} --hash=sha256:{sha256}\n")
    options = ["--quiet", "--no-deps", "--require-hashes", f"--no-binary={package}", f"--dest={folder / 'archive'}"]
    done = subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, "-r", requirement], capture_output=True, text=True
    )
    if done.returncode:
        raise InputError(
            f"pip could not download the source release {package} {version}. "
            f"Check its sha256 and pip's access to the package index.\n{done.stderr.strip()}"
        )
    return next((folder / "archive").iterdir())


def _commit(repository: Path, message: str, archive: Path) -> None:
    with tarfile.open(archive) as release:
        for member in release:
            _unpack(release, member, repository)
    _git(repository, "add", "--all", "--force")
    _git(repository, "commit", "--allow-empty", "--message", message)


def _unpack(release: tarfile.TarFile, member: tarfile.TarInfo, repository: Path) -> None:
    """Write one file, without the archive's top folder. A link becomes a copy, so nothing points outside."""
    parts = Path(member.name).parts[1:]
    if ".." in parts or ".git" in parts:
        raise InputError(f"{release.name!s} holds the unsafe path {member.name}. Choose another release.")
    if content := release.extractfile(member):
        path = repository.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)


def _git(repository: Path, *arguments: str) -> None:
    environment = {"PATH": os.environ.get("PATH", os.defpath), **_GIT_SETTINGS}
    subprocess.run(["git", *arguments], cwd=repository, env=environment, check=True, capture_output=True)
