"""The parts that every report for a terminal is made of."""

from collections.abc import Callable, Container, Iterable, Sequence

import click

from proofplane.cli.terminal import line


def page(blocks: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block)


def facts(named: Iterable[tuple[str, str]], width: int, indent: str = "  ") -> list[str]:
    return [f"{indent}{click.style(name.ljust(width), dim=True)} {line(value)}" for name, value in named]


def coloured(word: str, good: Container[str], bad: Container[str]) -> str:
    return click.style(word, fg="green" if word in good else "red" if word in bad else "yellow", bold=True)


def table(rows: Iterable[Sequence[str]], gap: str = "  ", style: Callable[[str], str] = str) -> list[str]:
    """Aligned by the room that text takes at a terminal."""
    from rich.cells import cell_len  # Here, so that `check` does not wait for it to load.

    cells = [[line(each) for each in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, width: int) -> str:
        return style(text) + " " * (width - cell_len(text))

    return [gap.join(map(padded, row, widths)).rstrip() for row in cells]
