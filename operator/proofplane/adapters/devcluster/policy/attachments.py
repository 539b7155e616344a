"""Which network interface belongs to which pod.

The container runtime records this before it starts the pod's containers, about a second before the pod's status
shows an address. So an allowed pod finds its network open from its first instruction.
"""

import ctypes
import json
import os
from collections.abc import Callable
from pathlib import Path

RESULTS = Path("/var/lib/cni/results")
_IN_CLOSE_WRITE, _IN_MOVED_TO, _IN_DELETE = 0x8, 0x80, 0x200


def read(folder: Path) -> dict[str, str]:
    """The pod's UID for each interface on the node's side."""
    owners = {}
    for path in folder.glob("pods-*"):
        try:
            record = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            continue  # Being written or removed, which will be announced.
        for interface in record["result"]["interfaces"]:
            if not interface.get("sandbox"):
                owners[interface["name"]] = dict(record["cniArgs"])["K8S_POD_UID"]
    return owners


def follow(folder: Path, changed: Callable[[], None]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    events = libc.inotify_init1(os.O_CLOEXEC)
    if libc.inotify_add_watch(events, bytes(folder), _IN_CLOSE_WRITE | _IN_MOVED_TO | _IN_DELETE) < 0:
        raise OSError(ctypes.get_errno(), f"cannot watch {folder}")
    while True:
        changed()
        os.read(events, 1 << 16)
