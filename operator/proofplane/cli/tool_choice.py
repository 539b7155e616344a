"""The person's part of `proofplane tool`: look at the offer, weigh it, and choose or reject."""

import math
import sys
from typing import TYPE_CHECKING

import click

from proofplane.api.errors import InputError
from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.tool_session import Exchange, Tools
    from proofplane.api.holdout import HoldoutReport
    from proofplane.api.submissions import Approval
    from proofplane.api.tool import EarnedTool
    from proofplane.api.tool_result import Offer

Numbers = dict[str, float]
_SHORTEST_DIGEST = 8


def _numbers(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Numbers:
    try:
        numbers = {name: float(text) for name, text in options.pairs(context, parameter, given).items()}
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not all(map(math.isfinite, numbers.values())):
        raise click.BadParameter("expected a finite number")
    return numbers


_budget = click.option(
    "--budget", multiple=True, callback=_numbers, metavar="METRIC=VALUE", help="The worst value that you accept."
)
_prefer = click.option(
    "--prefer", multiple=True, callback=_numbers, metavar="METRIC=WEIGHT", help="An objective's weight. By default 1."
)


@click.command()
@options.earned_tool
@_budget
@_prefer
@options.output
@options.connection
def show(name: str, budget: Numbers, prefer: Numbers, output: str, connection: options.Connection) -> None:
    """Show what became of each candidate, and the trade-offs between those that remain.

    The JSON is the resource, with `weighing` and `holdoutReports` beside its status.
    """
    from proofplane.cli.views import tool_report
    from proofplane.rules.tool.weighing import weigh

    found, reports = _look(name, connection)
    weighed = weigh(found.spec, found.status.offer, budget, prefer) if found.status.offer else None
    if output == "json":
        readable = None if reports is None else [each.spec.wire() for each in reports]
        terminal.echo_json(found.wire() | {"weighing": weighed and weighed.wire(), "holdoutReports": readable})
    else:
        tool_report.show(found, output, weighed, reports or ())


@click.command()
@options.earned_tool
@click.argument("candidate", required=False)
@_budget
@_prefer
@click.option("--digest", help="The offer's digest or its start, as `tool show` gives it. Needed but at a terminal.")
@options.reason
@options.output
@options.connection
def choose(
    name: str,
    candidate: str | None,
    budget: Numbers,
    prefer: Numbers,
    digest: str | None,
    reason: str | None,
    output: str,
    connection: options.Connection,
) -> None:
    """Approve one option and accept its costs, under your own name. Exits 1 if that does not count.

    Without CANDIDATE, it is the only option that fits, or the best by --prefer.
    """
    from proofplane.api.base import validated
    from proofplane.api.tool_result import Choice
    from proofplane.cli.views import tool_report
    from proofplane.rules.tool.weighing import weigh

    if digest is None and not _at_a_terminal():
        raise click.UsageError(
            f"candidates can change at any moment, so give the --digest that `proofplane tool show {name}` prints"
        )
    if digest is not None and len(digest) < _SHORTEST_DIGEST:
        raise click.UsageError(f"--digest needs at least {_SHORTEST_DIGEST} characters")
    seen, reports = _look(name, connection)
    offer = _offer_meant(seen, digest)
    weighed = weigh(seen.spec, offer, budget, prefer)
    if digest is None:
        tool_report.show(seen, "text", weighed, reports or (), err=True)
        if candidate is None and len(weighed.ranking) > 1 and not prefer:
            candidate = click.prompt("\nWhich option", type=click.Choice(weighed.ranking), err=True)
    fields = {"candidate": candidate or weighed.favourite(), "budget": budget, "preferences": prefer}
    choice = validated(Choice, fields, "the choice is not valid: ")
    for option in offer.options:
        if option.name == choice.candidate and option.name in weighed.ranking:
            tool_report.show_accepted(seen, option, choice)
    if digest is None:
        click.confirm(terminal.line(f"Approve {choice.candidate}?"), abort=True, err=True)
    sent = connection.tools(lambda tools: tools.choose(seen, choice, reason))
    tool_report.exit_if_refused(sent, output)
    click.echo(terminal.line(f"Recorded: {sent.submission.status.message}"), err=True)
    tool_report.show_outcome(sent.tool, output)
    status = sent.tool.status
    stands = any(each.approval == sent.submission.metadata.uid for each in status.votes)
    terminal.exit_if(not stands or status.phase in ("Expired", "Revoked"))


def reject(name: str, digest: str | None, reason: str | None, output: str, connection: options.Connection) -> None:
    """A rejection earns nothing, so it needs no digest."""
    from proofplane.cli.views import runbook_report

    async def send(tools: "Tools") -> "Exchange[Approval]":
        found = await tools.get(name)
        if digest is not None:
            _offer_meant(found, digest)
        return await tools.reject(found, reason)

    runbook_report.show_answer(connection.tools(send).submission, output)


def _offer_meant(found: "EarnedTool", digest: str | None) -> "Offer":
    """The error does not give the new digest: that comes only with a look at the new offer."""
    offer, look = found.status.offer, f"proofplane tool show {found.metadata.name} -n {found.metadata.namespace}"
    if offer is None:
        raise InputError(f"{found.reference} has no offer: it is {found.status.reason or found.status.phase}")
    if not offer.digest.startswith(digest or ""):
        raise InputError(f"{found.reference} no longer offers {digest}, or never did; look again: {look}")
    return offer


def _look(name: str, connection: options.Connection) -> "tuple[EarnedTool, list[HoldoutReport] | None]":
    async def read(tools: "Tools") -> "tuple[EarnedTool, list[HoldoutReport] | None]":
        found = await tools.get(name)
        return found, await tools.holdout_reports(found)

    return connection.tools(read)


def _at_a_terminal() -> bool:
    """Both ways: the offer is shown on stderr, and a pipe would answer unseen."""
    return sys.stdin.isatty() and sys.stderr.isatty()
