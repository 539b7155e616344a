"""What turns a copy of an image's checkout into either side's tree."""

import hashlib
import os
import subprocess
import tarfile
from collections.abc import Iterator
from posixpath import basename

from proofplane.adapters.git import objects
from proofplane.adapters.git.command import Git, GitError
from proofplane.adapters.git.objects import Entries, Entry
from proofplane.api.plan import Difference
from proofplane.workloads import copying


def between(git: Git, held: Entries, head: Entries, base: Entries) -> Difference:
    """Both sides get the same paths anew, so neither the archive's list nor a file's age tells them apart."""
    everything = held.keys() | head.keys() | base.keys()
    sent = {path for path in everything if not held.get(path) == head.get(path) == base.get(path)}
    attributes = {path for path in everything if basename(path) == ".gitattributes"}
    checked = {path for path, entry in held.items() if entry.mode != objects.SYMLINK and copying.can_check(path)}
    # Attributes decide how the files beside them come out of an archive.
    sent |= everything if sent & attributes else attributes | (held.keys() - checked)
    files = [file for file in _files(git, objects.write_tree(git, held)) if file.path in checked]
    recipe = {
        name: Entry("100644", git.text("hash-object", "-w", "--stdin", stdin=os.fsencode(text)), 0)
        for name, text in copying.recipe(files, sent).items()
    }
    return Difference(
        recipe=objects.write_tree(git, recipe),
        head=objects.write_tree(git, {path: head[path] for path in sent & head.keys()}),
        base=objects.write_tree(git, {path: base[path] for path in sent & base.keys()}),
    )


def _files(git: Git, tree: str) -> Iterator[copying.File]:
    """From an archive, since it has the line ends that a checkout would."""
    command = git.command(*objects.ARCHIVE, tree)
    with subprocess.Popen(command, cwd=git.folder, env=git.environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
            for member in archive:
                if member.isfile():
                    digest = hashlib.file_digest(archive.extractfile(member), "sha256")  # type: ignore[call-overload]
                    yield copying.File(member.name, digest.hexdigest(), executable=bool(member.mode & 0o100))
        process.stdout.read()
    if process.returncode:
        raise GitError(f"the files of tree {tree[:12]} could not be read")
