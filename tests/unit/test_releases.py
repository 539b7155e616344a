"""Source releases as repositories, from archives made here."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

from proofplane.adapters import releases
from proofplane.api.errors import InputError

OLD = {".gitignore": b"PKG-INFO\n", "PKG-INFO": b"1\r\n", "gone/old.py": b""}
NEW = {".gitignore": b"PKG-INFO\n", "PKG-INFO": b"2\r\n", "new.py": b""}


def release(path: Path, files: dict[str, bytes]) -> tuple[str, Path]:
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"package-1/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path.name, path


def build(repository: Path, new: dict[str, bytes] = NEW) -> Path:
    releases.commit_releases(repository, release(repository.parent / "1", OLD), release(repository.parent / "2", new))
    return repository


def git(repository: Path, *arguments: str) -> list[str]:
    return subprocess.check_output(["git", "-C", repository, *arguments], text=True).split()


def test_main_is_the_old_release_and_fix_the_new_one_with_ignored_files(tmp_path: Path) -> None:
    repository = build(tmp_path / "repository")
    assert git(repository, "ls-tree", "-r", "--name-only", "main") == sorted(OLD)
    assert git(repository, "ls-tree", "-r", "--name-only", "fix") == sorted(NEW)
    assert git(repository, "rev-parse", "fix^") == git(repository, "rev-parse", "main")
    assert git(repository, "status", "--porcelain", "--branch") == ["##", "fix"]


def test_commit_ids_ignore_the_users_git_settings(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    plain = git(build(tmp_path / "plain"), "rev-parse", "fix")
    (tmp_path / ".gitconfig").write_text("[core]\nautocrlf = input\n[commit]\ngpgSign = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2020-02-02T02:02:02Z")
    assert git(build(tmp_path / "configured"), "rev-parse", "fix") == plain


@pytest.mark.parametrize("name", ["../outside", ".git/config"])
def test_a_path_outside_the_work_tree_is_refused(tmp_path: Path, name: str) -> None:
    with pytest.raises(InputError, match="unsafe path"):
        build(tmp_path / "repository", {name: b""})


def test_a_release_without_a_digest_is_refused() -> None:
    with pytest.raises(InputError, match="package 2 has no sha256"):
        releases.release_repository("package", "1", "2", {"1": "0" * 64})


def test_an_unknown_example_lists_the_known_ones() -> None:
    with pytest.raises(InputError, match="pathspec"):
        releases.example_repository("unknown")
