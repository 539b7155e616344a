"""Reads tests in a language that has no reader of its own: every line counts, apart from comments and layout."""

import re

from proofplane.rules.integrity.facts import Fact, Kind, Role, Unit

_BLOCK_COMMENT = re.compile(r"(?<!\S)/\*.*?(?:\*/|\Z)|^=begin.*?(?:^=end|\Z)", re.DOTALL | re.MULTILINE)
_NOISE = re.compile(r"//|#(?![\[!]|if|el|end|define)|-- |(import|using|use|require|package) ")
_KINDS = {
    Kind.SKIP: re.compile(
        r"@(Ignore|Disabled|Enabled|tag :skip)|\[(ignore|Ignore|Explicit|should_panic)|\bSkip ?=|DISABLED_|GTEST_SKIP"
        r"|^(skip|pending|omit|[xf](it|describe|context))\b|\b(skip|focus): |markTest(Skipped|Incomplete)|XCTSkip"
        r"|\bassume(True|False|That)|^#if 0|cfg\(any\(\)\)"
    ),
    Kind.ESCAPE: re.compile(
        r"\breturn ?;|^return( 0| (if|unless) .*)?$|\bexit 0|\|\| ?(true|:)|set \+e|\b(catch|rescue)\b"
    ),
    Kind.ASSERTION: re.compile(r"assert|expect|should|verify|check", re.IGNORECASE),
}


def read(path: str, text: str) -> list[Unit]:
    if not path.endswith((".sh", ".bats")):
        text = _BLOCK_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    facts = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = " ".join(raw.split())
        if line and not _NOISE.match(line):
            kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(line)), Kind.STEP)
            facts.append(Fact(kind, line, number, line))
    return [Unit(Role.TEST, path, path.rpartition("/")[2], 1, facts)] if facts else []
