"""Gathers two commits from git, has rules/ choose the experiment, and writes the trees that it needs."""

import hashlib
from collections.abc import Callable, Sequence
from posixpath import basename, normpath
from typing import Literal

from proofplane.adapters.git import difference, objects, patches
from proofplane.adapters.git.command import Git
from proofplane.adapters.git.objects import Entries
from proofplane.api import limits
from proofplane.api.base import clip
from proofplane.api.errors import NoEvidenceError
from proofplane.api.plan import FileChange, Plan
from proofplane.api.proofrun import ProofRunSpec
from proofplane.api.result import Copied, Judge, Revision, Source
from proofplane.rules import integrity, layout
from proofplane.rules.selection import Change, Selection, select
from proofplane.workloads.runners.base import Tree

Origin = Literal["Repository", "Upload", "Local"]
ReadObject = Callable[[str], bytes]


def make_plan(
    git: Git, spec: ProofRunSpec, base_commit: str, head_commit: str, origin: Origin, base_tip: str | None
) -> Plan:
    head_commit, patched = patches.commit(git, head_commit, spec.patch) if spec.patch else (head_commit, None)
    with objects.object_reader(git) as read:
        base, head = (runnable_tree(objects.list_tree(git, c), spec.omit, read) for c in (base_commit, head_commit))
        change = Change(readable_tree(base, read), readable_tree(head, read), changed_paths(base, head))
        selection = select(spec, change)
        findings = integrity.inspect(change, selection)
        overlay = set(selection.overlay)
        overlaid = {path: entry for path, entry in base.items() if path not in overlay}
        overlaid |= {path: head[path] for path in selection.overlay if path in head}

        def revision(commit: str, entries: Entries) -> Revision:
            sha256 = hashlib.sha256(read(commit)).hexdigest()
            return Revision(commit=commit, tree=objects.write_tree(git, entries), sha256=sha256)

        source = Source(origin=origin, head=revision(head_commit, head), base=revision(base_commit, overlaid))
        source.base_tip = base_tip if spec.track == "HeadAndBase" else None
        source.patch, sent = patched, None
        if spec.checkout:
            source.checkout = Copied(commit=spec.checkout.commit or base_commit)
            held = runnable_tree(objects.list_tree(git, source.checkout.commit), spec.omit, read)
            sent = difference.between(git, held, head, overlaid)
    edited = [path for path in selection.test_files if path in overlay and path in head]
    lines = objects.changed_lines(git, base_commit, head_commit, [path for path in edited if path in base])
    return Plan(
        source=source,
        judge=_judge(spec, selection),
        test_files=selection.test_files,
        other_test_files=selection.other_test_files,
        findings=findings,
        added_names={basename(path) for path in change.paths if path in head and path not in overlaid},
        changes={
            path: FileChange(
                added=path not in base, lines=lines.get((base.get(path, head[path]).oid, head[path].oid), [])
            )
            for path in edited
        },
        overlay=selection.overlay,
        product_changed=source.head.tree != source.base.tree,
        test_folders=selection.test_folders,
        old_test_files=selection.old_test_files,
        old_overlay_tree=objects.write_tree(git, {path: base[path] for path in selection.overlay if path in base}),
        import_roots=selection.import_roots,
        packages=selection.packages,
        difference=sent,
    )


def _judge(spec: ProofRunSpec, selection: Selection) -> Judge:
    return Judge(
        runner=selection.runner.name,
        command=selection.command,
        selection="Suite" if "{tests}" not in selection.command else "Explicit" if spec.tests else "Changed",
        test_files=[clip(path, limits.LISTED_CHARACTERS) for path in selection.test_files[: limits.LISTED_IN_STATUS]],
        overlay=[clip(path, limits.LISTED_CHARACTERS) for path in selection.overlay[: limits.LISTED_IN_STATUS]],
    )


def changed_paths(base: Entries, head: Entries) -> list[str]:
    paths = sorted(path for path in base.keys() | head.keys() if base.get(path) != head.get(path))
    if len(paths) > limits.CHANGED_FILES:
        raise NoEvidenceError("ChangeTooLarge", f"{len(paths)} files changed; the limit is {limits.CHANGED_FILES}")
    for path in paths:
        if any("\ud800" <= character <= "\udfff" for character in path):
            raise NoEvidenceError(
                "UnusableTree", f"the name of the changed file {path!a} is not UTF-8: omit its folder"
            )
    return paths


def readable_tree(entries: Entries, read: ReadObject) -> Tree:
    def text(path: str) -> str | None:
        entry = entries.get(path)
        if entry is None or entry.size > limits.INSPECTED_FILE_BYTES:
            return None
        return read(entry.oid).decode("utf-8-sig", errors="replace")

    return Tree(entries.keys(), text)


def runnable_tree(entries: Entries, omit: Sequence[str], read: ReadObject) -> Entries:
    """The tree without omitted paths; refused where a sandbox would not get what a checkout has."""
    omitted = {normpath(path) for path in omit}
    kept = {path: entry for path, entry in entries.items() if not (omitted and layout.is_under(path, omitted))}
    size = sum(entry.size for entry in kept.values())
    if size > limits.TREE_BYTES:
        raise NoEvidenceError("TreeTooLarge", f"the tree has {size} bytes; the limit is {limits.TREE_BYTES}")
    uses_lfs = any(
        entry.size > limits.INSPECTED_FILE_BYTES or b"filter=lfs" in read(entry.oid)
        for path, entry in kept.items()
        if basename(path) == ".gitattributes"
    )
    advice = "if the tests do not need it, leave it out with omit (--omit)"
    for path, entry in kept.items():
        if not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/")):
            raise NoEvidenceError("UnusableTree", f"the tree has a path that git itself would not check out: {path!a}")
        if entry.mode == objects.SUBMODULE:
            raise NoEvidenceError("Submodule", f"{path} is a submodule, which sandboxes do not get; {advice}")
        if uses_lfs and 100 < entry.size < 1024 and read(entry.oid).startswith(b"version https://git-lfs"):
            raise NoEvidenceError("LfsPointer", f"{path} is stored in Git LFS, which sandboxes do not get; {advice}")
    return kept
