"""Launching the node so that it outlives its caller, finding it again, and ending it."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.devcluster.home import NAME, Home, fingerprint
from proofplane.adapters.devcluster.node import cgroups, layout
from proofplane.adapters.devcluster.programs import search_path, wait_until

UNSHARE = ("unshare", "--pid", "--fork", "--kill-child", "--mount", "--mount-proc", "--net", "--uts", "--ipc")


def launch(home: Home, listener: socket.socket) -> None:
    _create_groups(home)
    (home.state / "logs").mkdir()
    init = (sys.executable, "-m", "proofplane.adapters.devcluster.node.init", home.root, str(listener.fileno()))
    # The caller's proxies and Kubernetes settings would misdirect the components.
    environment = {"PATH": f"{layout.TOOLS / 'bin'}:{search_path()}", "HOME": str(layout.STATE)}
    environment |= {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    with (home.state / "logs" / "init.log").open("w") as log:
        process = subprocess.Popen(
            (*UNSHARE, *init),
            cwd=home.state,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            start_new_session=True,
            umask=0o022,
        )
    (home.state / "process").write_text(f"{process.pid} {identity(process.pid)}")
    threading.Thread(target=process.wait, daemon=True).start()


def identity(pid: int) -> str | None:
    """What tells a live process from any other that had or will have its id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    state, started = fields[0], fields[19]
    return None if state == "Z" else f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


def find(home: Home) -> int | None:
    """The id of the node's `unshare`, which shares its mount and network namespaces, if that still runs."""
    try:
        pid, recorded = (home.state / "process").read_text().split()
    except (OSError, ValueError):
        return None
    return int(pid) if identity(int(pid)) == recorded else None


def end(home: Home) -> None:
    if pid := find(home):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    groups = recorded_groups(home)
    if not wait_until(lambda: all(list(map(cgroups.remove, groups))), seconds=30, interval=0.05):
        raise ClusterError(f"Processes of the node are still in {groups[0].path}. Run `proofplane cluster down` again.")


def recorded_groups(home: Home) -> list[cgroups.Group]:
    try:
        return [cgroups.Group(**group) for group in json.loads((home.state / "cgroups.json").read_text())]
    except (FileNotFoundError, ValueError):
        return []


def _create_groups(home: Home) -> None:
    groups = cgroups.plan(f"{NAME}-{fingerprint(str(home.root))[:6]}", Path("/proc/self/cgroup").read_text())
    # Recorded first, so that `end` finds them however far this gets.
    (home.state / "cgroups.json").write_text(json.dumps([asdict(group) for group in groups]))
    for group in groups:
        cgroups.create(group)
