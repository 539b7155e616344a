"""Running git so that no setting, hook or variable of the host changes its answer."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from proofplane.api.errors import NoEvidenceError

# Archives must hold what a checkout would, whatever the repository says about exports.
_ATTRIBUTES = "* -export-ignore -export-subst -filter\n"


class GitError(NoEvidenceError):
    def __init__(self, message: str) -> None:
        super().__init__("GitFailed", message)


def host_environment() -> dict[str, str]:
    """Without the variables by which git, as in a hook, points its children at a repository."""
    kept = ("GIT_SSL", "GIT_SSH", "GIT_EXEC_PATH", "GIT_CONFIG", "GIT_ASKPASS", "GIT_AUTHOR", "GIT_COMMITTER")
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(kept)}


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: int = 900

    @classmethod
    def bare(cls, folder: Path, object_format: str = "sha1") -> "Git":
        """A repository of our own, made if it is missing, that ignores the user's configuration."""
        git = cls(folder, {"GIT_DIR": str(folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
        if not (folder / "info/attributes").exists():
            (folder / "info").mkdir(parents=True, exist_ok=True)
            git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            (folder / "info/attributes").write_text(_ATTRIBUTES)
        return git

    def using(self, **variables: str) -> "Git":
        return Git(self.folder, {**self.variables, **variables})

    @property
    def environment(self) -> dict[str, str]:
        fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        return {**host_environment(), **fixed, "GIT_OPTIONAL_LOCKS": "0", **self.variables}

    def __call__(self, *arguments: str, stdin: bytes = b"", stdout: IO[bytes] | int = subprocess.PIPE) -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=self.environment,
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                timeout=self.seconds,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} gave no answer in {self.seconds} s") from None
        if done.returncode:
            raise GitError(" ".join(done.stderr.decode(errors="replace").split())[:1000])
        return done.stdout

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self(*arguments, stdin=stdin)).strip()

    def commit(self, name: str) -> str | None:
        try:
            return self.text("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        except GitError as error:
            if str(error) and "dereferences to" not in str(error):
                raise
            return None

    def merge_base(self, base: str, head: str) -> str:
        try:
            return self.text("merge-base", base, head)
        except GitError:
            shallow = self.text("rev-parse", "--is-shallow-repository") == "true"
            advice = "the clone is shallow: run `git fetch --unshallow`" if shallow else "name BASE exactly instead"
            raise NoEvidenceError("NoMergeBase", f"{base[:12]} and {head[:12]} share no history; {advice}") from None
