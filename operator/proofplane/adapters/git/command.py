"""Running git so that no setting, hook or variable of the host changes its answer."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.rules.masking import Mask

# Archives must hold what a checkout would, whatever the repository says about exports.
_ATTRIBUTES = "* -export-ignore -export-subst -filter\n"

_WATCH_SECONDS = 0.25
_PARSED_GROWTH = 16  # What git prints takes up to so many times its size once it is parsed.


class GitError(NoEvidenceError):
    def __init__(self, message: str) -> None:
        super().__init__("GitFailed", message)

    @classmethod
    def of(cls, stderr: bytes, secrets: Iterable[str] = ()) -> "GitError":
        """It goes into a receipt, and git repeats what a server or a proxy says, which may quote a credential."""
        proxies = (value for name, value in os.environ.items() if name.lower().endswith("_proxy") and "@" in value)
        mask = Mask([*secrets, *(each if "://" in each else f"://{each}" for each in proxies)])
        return cls(" ".join(mask(stderr.decode(errors="replace")).split())[:1000])


def host_environment() -> dict[str, str]:
    """Without the variables by which git, as in a hook, points its children at a repository."""
    kept = ("GIT_SSL", "GIT_SSH", "GIT_EXEC_PATH", "GIT_CONFIG", "GIT_ASKPASS", "GIT_AUTHOR", "GIT_COMMITTER")
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(kept)}


@contextmanager
def _as_file(content: bytes) -> Iterator[IO[bytes]]:
    """Not a pipe: `communicate` does not go on writing to one after a time-out."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    seconds: int = limits.GIT_SECONDS
    watch: Callable[[], None] | None = None  # Called while git runs. If it raises, git is stopped.
    secrets: tuple[str, ...] = field(default=(), repr=False)
    memory: int | None = None  # A pack of a few bytes can stand for gigabytes of objects, or of paths.

    @classmethod
    def bare(cls, folder: Path, object_format: str = "sha1") -> "Git":
        """A repository of our own, made if it is missing, that ignores the user's configuration."""
        git = cls(folder, {"GIT_DIR": str(folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
        if not (folder / "info/attributes").exists():
            (folder / "info").mkdir(parents=True, exist_ok=True)
            git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            (folder / "info/attributes").write_text(_ATTRIBUTES)
        return git

    @classmethod
    def borrowing(cls, folder: Path, objects: Path, object_format: str = "sha1") -> "Git":
        """A repository that sees those objects, and keeps new ones to itself."""
        git, alternates = cls.bare(folder, object_format), folder / "objects/info/alternates"
        if not alternates.exists():
            alternates.with_suffix(".new").write_bytes(os.fsencode(objects) + b"\n")
            alternates.with_suffix(".new").rename(alternates)
        return git

    def using(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    @property
    def environment(self) -> dict[str, str]:
        fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        return {**host_environment(), **fixed, "GIT_OPTIONAL_LOCKS": "0", **self.variables}

    def command(self, *arguments: str) -> list[str]:
        limited = ["sh", "-c", f'ulimit -d {self.memory // limits.KIB} && exec "$@"', "sh"] if self.memory else []
        return [*limited, "git", *arguments]

    def check_size(self, what: str, size: int) -> None:
        """Of something that is to be read whole."""
        if self.memory and size > (most := self.memory // _PARSED_GROWTH):
            advice = "raise the chart's git.resources.limits.memory"
            raise NoEvidenceError("TreeTooLarge", f"{what} exceeds {most // limits.MIB} MiB: {advice}")

    def __call__(self, *arguments: str, stdin: bytes = b"", stdout: IO[bytes] | int = subprocess.PIPE) -> bytes:
        with (
            _as_file(stdin) as given,
            subprocess.Popen(
                self.command(*arguments),
                cwd=self.folder,
                env=self.environment,
                stdin=given,
                stdout=stdout,
                stderr=subprocess.PIPE,
                start_new_session=self.watch is not None,
            ) as process,
        ):
            try:
                output, complaint = self._await(process, arguments[0])
            except BaseException:
                with suppress(ProcessLookupError):
                    (os.killpg if self.watch else os.kill)(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            raise GitError.of(complaint, self.secrets)
        return output

    def _await(self, process: subprocess.Popen[bytes], verb: str) -> tuple[bytes, bytes]:
        deadline = time.monotonic() + self.seconds
        while (left := deadline - time.monotonic()) > 0:
            try:
                output, complaint = process.communicate(timeout=_WATCH_SECONDS if self.watch or self.memory else left)
            except subprocess.TimeoutExpired as so_far:
                output, complaint = so_far.output, so_far.stderr or b""
            self.check_size(f"the output of git {verb}", len(output or b"") + len(complaint))
            if process.returncode is not None:
                return output, complaint
            if self.watch:
                self.watch()
        raise GitError(f"git {verb} gave no answer in {self.seconds} s")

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
