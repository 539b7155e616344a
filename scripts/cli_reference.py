"""The command's reference page, from the command itself."""

import inspect
from collections.abc import Iterator

import click

from proofplane.cli import options
from proofplane.cli.main import root

_INTRODUCTION = """# Command reference

`kubectl proof` is the same command. It exits 0 when done, 1 when a gate or a verification failed, and 2 on bad input or
set-up. Progress goes to stderr."""


def text() -> str:
    shared = click.command()(options.connection(lambda: None)).params
    contexts = list(_commands(click.Context(root, info_name="proofplane")))
    index = [
        f"| [`{name}`](#proofplane-{name}) | {_prose(command.get_short_help_str(200))} |"
        for name, command in sorted(root.commands.items())
    ]
    parts = [
        _INTRODUCTION,
        "\n".join(["| Command | Does |", "|---|---|", *index]),
        "## Cluster options",
        _table(shared, contexts[0]),
        *(part for context in contexts for part in _section(context, {each.name for each in shared})),
    ]
    return "\n\n".join(parts) + "\n"


def _commands(parent: click.Context) -> Iterator[click.Context]:
    if isinstance(parent.command, click.Group):
        for name, command in sorted(parent.command.commands.items()):
            context = click.Context(command, parent, name)
            yield context
            yield from _commands(context)


def _section(context: click.Context, shared: set[str]) -> Iterator[str]:
    command, own = context.command, [each for each in context.command.params if isinstance(each, click.Option)]
    yield f"{'#' * len(context.command_path.split())} {context.command_path}"
    yield f"```\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        verbatim = paragraph.removeprefix("\b\n")
        yield _prose(paragraph) if verbatim == paragraph else f"```\n{verbatim}\n```"
    reaches_a_cluster = shared <= {each.name for each in own}
    if listed := [each for each in own if not (reaches_a_cluster and each.name in shared)]:
        yield _table(listed, context)
    if reaches_a_cluster:
        yield "It takes the [cluster options](#cluster-options)."


def _table(parameters: "list[click.Parameter] | list[click.Option]", context: click.Context) -> str:
    records = filter(None, (each.get_help_record(context) for each in parameters))
    rows = ([f"`{flags}`", _prose(meaning)] for flags, meaning in records)
    cells = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {row} |" for row in cells)])


def _prose(said: str) -> str:
    return " ".join(said.split()).replace("*", r"\*")
