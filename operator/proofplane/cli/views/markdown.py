"""Writing Markdown in which other people's text stays text."""

import re
from collections.abc import Iterable, Sequence

from proofplane.cli.terminal import line


def span(text: str) -> str:
    """A code span, for use outside a table. No forge looks for mentions, references or links in one."""
    text = _literal(text) or " "
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def code(text: str) -> str:
    """In a table a pipe ends the cell even inside a code span, unless an odd number of backslashes stand before it."""
    return re.sub(r"(\\*)\|", r"\1\1\\|", span(text))


def table(headings: Sequence[str], *rows: Sequence[str]) -> str:
    """Of cells that are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def block(lines: Iterable[str]) -> str:
    return "\n".join(["````text", *map(_literal, lines), "````"])


def prose(text: str) -> str:
    """A word joiner keeps a forge from making a mention, a reference or a link of it."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&#!$]|^[-+=]|(?<=^\d)[.)]", r"\\\g<0>", line(" ".join(text.split())))
    return re.sub(r"@|#|:(?=//)|www(?=\.)|\b[Gg][Hh](?=-\d)", "\\g<0>\u2060", escaped)


def _literal(text: str) -> str:
    """Fences cannot simply grow: GitHub's parser gives up on a long one, and reads what follows as Markdown."""
    return re.sub(r"`{4,}", lambda run: r"\x60" * len(run[0]), line(text))
