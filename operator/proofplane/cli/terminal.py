"""Writing to a terminal. Test names and output come from untrusted code, so they never carry control codes."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def line(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def lines(text: str) -> list[str]:
    return [line(each.removesuffix("\r")) for each in _COLOURS.sub("", text).split("\n")]


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """On stderr: a live line at a terminal, one line per step elsewhere."""
    if not sys.stderr.isatty():
        yield lambda text: click.echo(line(text), err=True)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda text: status.update(Text(line(text)))
