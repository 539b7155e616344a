"""Compares test data, snapshots and files that list expected failures."""

import re
from collections.abc import Iterator, Mapping
from posixpath import basename

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.facts import Fact, Kind, digest, finding, surplus, weaker

UNDECODED = "\ufffd"  # Equal texts with this in them may come from different bytes.
_SNAPSHOT_ENTRY = re.compile(r"^(?=exports\[|# name: )", re.MULTILINE)


def changed_data(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Finding]:
    arrivals = {_identity(path, text): path for path, text in new.items() if path not in old}
    for path, text in old.items():
        if path in new:
            if UNDECODED in text or not (text == new[path] or _only_gains_snapshots(path, text, new[path])):
                yield weaker("DataChanged", path, first_difference(text, new[path]), "existing test data is edited")
        elif target := arrivals.get(_identity(path, text)):
            yield finding("DataMoved", Direction.MOVED, target, 1, f"moved from {path}")
        elif text.strip():
            yield weaker("DataDeleted", path, 1, "test data is deleted")


def _identity(path: str, text: str) -> str:
    """Decoding loses the difference between some bytes, so a binary file must keep its name too."""
    return digest(text, basename(path) if UNDECODED in text else "")


def _only_gains_snapshots(path: str, old: str, new: str) -> bool:
    if not path.endswith((".snap", ".ambr", ".snapshot")):
        return False
    before, after = ([entry.strip() for entry in _SNAPSHOT_ENTRY.split(text)] for text in (old, new))
    titles = {entry.partition("\n")[0].partition("] = ")[0] for entry in after}
    return set(before) <= set(after) and len(titles) == len(after)


def first_difference(old: str, new: str) -> int:
    before, after = old.split("\n"), new.split("\n")
    differing = (number for number, (was, now) in enumerate(zip(before, after, strict=False), 1) if was != now)
    return next(differing, min(len(before), len(after)))


def changed_failure_list(path: str, old: str, new: str) -> Iterator[Finding]:
    before, after = _entries(old), _entries(new)
    for fact in surplus(after, before):
        yield weaker("ExpectedFailureAdded", path, fact.line, fact.text)
    for fact in surplus(before, after):
        yield finding("ExpectedFailureRemoved", Direction.STRONGER, path, fact.line, fact.text)


def _entries(text: str) -> list[Fact]:
    lines = enumerate((line.partition(" #")[0].strip(" \t,[]{}") for line in text.split("\n")), 1)
    return [Fact(Kind.EXPECTED_FAILURE, line, number, line) for number, line in lines if line and line[0] != "#"]
