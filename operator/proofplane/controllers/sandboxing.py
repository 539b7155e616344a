"""What every experiment needs of a sandbox, whichever executor provides it."""

import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from proofplane.adapters.shim import Sandbox

GRACE_SECONDS = 30  # For a sandbox to report that it met the deadline.

PackTree = Callable[[str, Path], Awaitable[None]]  # Writes a git tree to a tar file.


async def send_tree(pack: PackTree, tree: str, sandbox: Sandbox, name: str) -> None:
    with tempfile.NamedTemporaryFile(suffix=".tar") as spool:
        await pack(tree, Path(spool.name))
        await sandbox.store(name, Path(spool.name))
