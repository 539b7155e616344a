"""Running a contract's command in the workspace, with a deadline and nothing left behind."""

import hashlib
import io
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from proofplane.adapters.git.command import host_environment


class Stream(NamedTuple):
    sha256: str
    tail: bytes


class Ended(NamedTuple):
    exit: int | None
    stdout: Stream
    stderr: Stream


def execute(command: str, folder: Path, seconds: int, kept: int) -> Ended:
    """`exit` is None after a time-out. With -e, a failing line is not hidden by a later one."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            ["sh", "-ec", command],
            cwd=folder,
            env=host_environment(),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            code = process.wait(seconds)
        except subprocess.TimeoutExpired:
            code = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return Ended(code, _stream(stdout, kept), _stream(stderr, kept))


def _stream(file: io.BufferedRandom, kept: int) -> Stream:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256")
    file.seek(max(file.tell() - kept, 0))
    return Stream(digest.hexdigest(), file.read(kept))
