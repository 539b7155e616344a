"""Running other programs, so that a failure carries their own words."""

import os
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from proofplane.adapters.devcluster.errors import ClusterError

Say = Callable[[str], None]


def search_path() -> str:
    """PATH, with the administrator's folders that `su` and cron leave out."""
    return f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"


def run(
    *command: str | Path, stdin: bytes = b"", environment: Mapping[str, str] | None = None, timeout: float = 900
) -> str:
    return run_binary(*command, stdin=stdin, environment=environment, timeout=timeout).decode(errors="replace")


def run_binary(
    *command: str | Path, stdin: bytes = b"", environment: Mapping[str, str] | None = None, timeout: float = 900
) -> bytes:
    variables = {**os.environ, "PATH": search_path(), **(environment or {})}
    shown = shlex.join([Path(command[0]).name, *map(str, command[1:])])[:120]
    try:
        done = subprocess.run(command, input=stdin, env=variables, capture_output=True, timeout=timeout, umask=0o022)
    except subprocess.TimeoutExpired:
        raise ClusterError(f"`{shown}` did not finish in {timeout:g} s.") from None
    except OSError as error:
        raise ClusterError(f"`{shown}` could not start: {error.strerror}.") from error
    if done.returncode:
        raise ClusterError(f"`{shown}` failed:\n{last_lines((done.stderr or done.stdout).decode(errors='replace'))}")
    return done.stdout


def last_lines(text: str, count: int = 20) -> str:
    return "\n".join(text.strip().splitlines()[-count:])


def wait_until(condition: Callable[[], object], seconds: float, interval: float = 0.2) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval)
    return True
