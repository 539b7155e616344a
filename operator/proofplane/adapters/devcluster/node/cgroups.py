"""The control groups that hold the node: as near to the caller's own as possible, and so within the caller's limits."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from proofplane.adapters.devcluster.errors import ClusterError

ROOT = Path("/sys/fs/cgroup")
_NEEDED = ("cpu", "cpuset", "memory", "pids")
_USED_IN_V1 = {*_NEEDED, "cpuacct", "devices", "freezer", "blkio", "hugetlb"}


@dataclass(frozen=True)
class Group:
    path: str
    controllers: str = ""
    """Those of a v1 hierarchy, such as "cpu,cpuacct". Empty in v2."""


def plan(name: str, membership: str, root: Path = ROOT) -> list[Group]:
    """Where the node's groups go, given the text of /proc/self/cgroup."""
    own = {fields[1]: fields[2].lstrip("/") for line in membership.splitlines() if (fields := line.split(":", 2))}
    if (root / "cgroup.controllers").exists():
        return [Group(str(_v2_parent(root, root / own[""]) / name))]
    return [
        Group(str(_v1_parent(root / controllers, path) / name), controllers)
        for controllers, path in own.items()
        if _USED_IN_V1.intersection(controllers.split(","))
    ]


def create(group: Group) -> None:
    path = Path(group.path)
    path.mkdir(exist_ok=True)
    if not group.controllers:
        delegate(path.parent, _NEEDED)
    elif "cpuset" in group.controllers.split(","):
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (path / setting).write_text((path.parent / setting).read_text())


def delegate(parent: Path, controllers: tuple[str, ...]) -> None:
    (parent / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def join(path: Path) -> None:
    (path / "cgroup.procs").write_text("0")


def remove(group: Group) -> bool:
    """Whether it is gone. A group stays for as long as a process is in it."""
    for folder, _, _ in os.walk(group.path, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not Path(group.path).exists()


def _v1_parent(hierarchy: Path, own: str) -> Path:
    # A container without a cgroup namespace has its own group mounted as the top.
    return hierarchy / own if (hierarchy / own).is_dir() else hierarchy


def _v2_parent(root: Path, own: Path) -> Path:
    """The nearest group that can pass controllers on: v2 allows that only to the real root and to empty groups."""
    for group in (own, *own.parents):
        if group.is_relative_to(root) and set(_NEEDED) <= set((group / "cgroup.controllers").read_text().split()):
            is_real_root = not (group / "cgroup.type").exists()
            if is_real_root or not (group / "cgroup.procs").read_text():
                return group
    raise ClusterError(
        f"no cgroup above {own} can delegate {', '.join(_NEEDED)}. "
        "In a container, move its processes into a child cgroup first."
    )
