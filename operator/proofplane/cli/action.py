"""`proofplane action`: the one step of the GitHub action that matters, and how its inputs become options."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from proofplane.cli import options
from proofplane.cli.check import run_options

_VALUES = ("test-command", "setup-command", "comment-key", "comment-author")
_SWITCHES = {"cluster": {"true": ["--cluster"], "false": []}, "comment": {"true": [], "false": ["--no-comment"]}}


class _WithInputs(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if flags := list(_flags(os.environ)):
            ctx.help_option_names = []  # Help exits 0, which a job takes for a gate that passed.
        return super().parse_args(ctx, [*flags, *args])


def _flags(variables: Mapping[str, str]) -> Iterator[str]:
    """A value that is empty or misspelt is an error wherever a guess could drop the gate or the isolation."""
    from proofplane.cli.views.report import GATE_FLAGS

    given = {
        name.removeprefix("INPUT_").lower().replace("_", "-"): value.strip()
        for name, value in variables.items()
        if name.startswith("INPUT_")
    }
    yield from (f"--{name}={given[name]}" for name in _VALUES if given.get(name))
    for name, choices in (_SWITCHES | {"gate": GATE_FLAGS}).items():
        if name in given and given[name] not in choices:
            raise click.UsageError(f"the input {name} is {given[name]!r}, not one of {', '.join(choices)}")
        yield from choices.get(given.get(name, ""), ())
    try:
        yield from shlex.split(given.get("arguments", ""))
    except ValueError as error:
        raise click.UsageError(f"the input arguments cannot be split into words: {error}") from None


@click.command(cls=_WithInputs)
@run_options
@click.option("--comment/--no-comment", default=True, help="Keep a comment on the pull request.")
@click.option("--comment-key", default="check", metavar="WORD", help="Tells apart the comments of several checks.")
@click.option("--comment-author", metavar="LOGIN", help="Whom the token comments as, if it is a GitHub App's.")
@options.gate
@options.connection
def action(
    repo: Path,
    cluster: bool,
    memory: int | None,
    comment: bool,
    comment_key: str,
    comment_author: str | None,
    connection: options.Connection,
    **fields: Any,
) -> None:
    """Run `check` in a GitHub Actions job: write its summary and outputs, and keep one comment.

    action.yml calls this. The token is read from stdin, and the other inputs from INPUT_* variables.
    """
    from proofplane.adapters.github.api import Api
    from proofplane.adapters.github.comment import StickyComment
    from proofplane.adapters.github.job import Job
    from proofplane.cli import pull_request

    job, token = Job.of(os.environ), _token()
    if not re.fullmatch(r"\w[-\w.]{0,99}", comment_key, re.ASCII) or "--" in comment_key:
        raise click.UsageError("comment-key takes up to 100 letters, digits, dots and single hyphens")
    if job.head and fields["head"] != "HEAD":
        raise click.UsageError("--head would report on another commit than the event's: drop it")
    fields |= {"head": job.head or fields["head"], "base": fields["base"] or job.base}
    sticky = None
    if comment and token and job.number:
        api = Api(job.api_url, token)
        sticky = StickyComment(api, job.repository, job.number, fields["head"], job.run, comment_key, comment_author)
    request = pull_request.Request(
        repo, fields, memory, connection if cluster else None, os.getenv("INPUT_KUBECONFIG", "")
    )
    raise click.exceptions.Exit(pull_request.answer(job, request, sticky))


def _token() -> str:
    """Not from a variable: a process's first environment stays readable, whatever it unsets."""
    token = "" if sys.stdin.isatty() else sys.stdin.read(8192).strip()
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    if not re.fullmatch(r"[!-~]*", token):
        raise click.UsageError("the token has a space or a character that no token has")
    return token
