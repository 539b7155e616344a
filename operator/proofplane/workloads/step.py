"""One step for the shim: an archive of the scripts and files that a single command needs."""

import io
import json
import re
import shlex
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from proofplane.api import limits
from proofplane.api.base import Json


@dataclass(frozen=True)
class Limits:
    seconds: int
    test_seconds: int
    memory_mib: int


@dataclass(frozen=True)
class Step:
    command: str
    limits: Limits
    setup: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    verifiers: Sequence[str] = ()
    request: Json = field(default_factory=dict)
    # Paths to take out of the fresh tree, and the stored archive to unpack over it afterwards.
    remove: Sequence[str] = ()
    patch: str | None = None
    # More files for the step's own folder.
    files: Mapping[str, bytes] = field(default_factory=dict)
    # Carry on in the tree as the step before left it.
    keep: bool = False


def fill(command: str, files: Sequence[str], *, from_top: bool = False) -> str:
    """Puts the files where {tests} stands, each as one word that no program takes for an option.

    With `from_top`, a command that changes its folder gets paths that still lead to them.
    """
    words = shlex.join(f"./{file}" if file.startswith(("-", "@", "+")) else file for file in files)
    if from_top and re.search(r"\bcd\s", command):
        words = " ".join(f'"$PROOFPLANE_TREE"/{shlex.quote(file)}' for file in files)
    return command.replace('"{tests}"', "{tests}").replace("'{tests}'", "{tests}").replace("{tests}", words)


def script(variables: Mapping[str, str], lines: Iterable[str]) -> str:
    """It ends at the first line that fails. Set here, a lower-case name cannot overwrite a step's own variable."""
    exports = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    return "".join(f"{line} || exit\n" for line in (*exports, *lines))


def archive(step: Step, shipped: Mapping[str, bytes]) -> bytes:
    """`shipped` holds step.sh and the files of the step's verifiers."""
    files = {
        **shipped,
        **step.files,
        "request.sh": _request_script(step).encode(errors="surrogateescape"),
        "request.json": json.dumps(step.request).encode(),
        "command.sh": step.command.encode(errors="surrogateescape"),
    }
    for name in ("only", "skip"):  # Once more as lines, for verifiers written in sh.
        if step.request.get(name) is not None:
            files[name] = "".join(f"{test}\n" for test in step.request[name]).encode()
    if step.setup:
        files["setup.sh"] = step.setup.encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _request_script(step: Step) -> str:
    adjust = [f"rm -rf -- {shlex.quote(path)}" for path in step.remove]
    if step.patch:
        adjust.append(f'tar -xof "$root/in/{step.patch}"')
    environment = [
        'export PROOFPLANE_TREE="$tree" PROOFPLANE_EVENTS="$step/events" PROOFPLANE_REQUEST="$step/request.json"',
        *(f"export {name}={shlex.quote(value)}" for name, value in step.variables.items()),
        *(f'verifier="$step/verifiers/{name}"; . "$verifier/environment.sh"' for name in step.verifiers),
    ]
    return "\n".join(
        [
            f"seconds={step.limits.seconds} test_seconds={step.limits.test_seconds} keep={int(step.keep)}",
            f"memory_kib={step.limits.memory_mib * 1024} event_bytes={limits.EVENT_BYTES}",
            f"output_bytes={limits.OUTPUT_BYTES} tail_bytes={limits.OUTPUT_TAIL_BYTES}",
            "adjust() {\n" + " &&\n".join(adjust or [":"]) + "\n}",
            "environment() {\n" + "\n".join(environment) + "\n}\n",
        ]
    )
