"""Where the cluster keeps its files: `state` lasts until `down`, `downloads` until `down --purge`."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from proofplane.adapters import user_folders
from proofplane.adapters.devcluster.errors import ClusterUnavailableError
from proofplane.adapters.devcluster.programs import Say

NAME = "proofplane-dev"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def of_user(cls) -> "Home":
        return cls(user_folders.cache() / "cluster")

    @property
    def state(self) -> Path:
        return self.root / "state"

    @property
    def kubeconfig(self) -> Path:
        return self.state / "kubeconfig"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def tools(self) -> Path:
        return self.downloads / "tools"

    @property
    def user_tools(self) -> Path:
        """Only the programs meant for a user's PATH: `tools` would also shadow their runc, jq and etcd."""
        return self.downloads / "bin"

    @contextmanager
    def locked(self, say: Say) -> Iterator[None]:
        try:
            # Private, because it holds the cluster's keys and root file systems with set-uid programs.
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.root / "lock").open("w")
        except OSError as error:
            raise ClusterUnavailableError(
                f"The development cluster cannot use {self.root}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a folder that you can write to."
            ) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                say("Waiting for another `proofplane cluster` command to finish")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def fingerprint(*parts: object) -> str:
    """A short name for whatever is built from `parts`, which must have a stable `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def read_tree(root: Path) -> dict[str, bytes]:
    """Every file below `root` by relative path, in order, through links and without byte code."""
    files = {}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if name != "__pycache__" and not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file():
                files[str(path.relative_to(root))] = path.read_bytes()
    return files


def write_tree(root: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
