"""The part of `proofplane run` for EarnedTools and Proposals, which come after the runs that they rest on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from proofplane.api.base import Resource, refuse
from proofplane.api.submissions import Proposal
from proofplane.api.tool import EarnedTool
from proofplane.cli import terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session


def check(resources: Iterable[Resource]) -> None:
    """Before anything is created."""
    for each in resources:
        if each.kind in ("ToolCall", "HoldoutReport"):
            who = "`proofplane tool use`" if each.kind == "ToolCall" else "the operator"
            raise click.UsageError(f"a {each.kind} is made by {who}, not from a file")
        if isinstance(each, EarnedTool):
            from proofplane.rules.tool import lint

            refuse(lint.faults(each.spec), f"{each.reference} is not valid: ")


async def submit(resources: Sequence[Resource], written: Sequence[str], session: "Session") -> list[Resource]:
    """The tools once they are judged, and any refused Proposal. `written` has the names as the file gave them."""
    if not any(isinstance(each, EarnedTool | Proposal) for each in resources):
        return []
    from proofplane.adapters.kube.tool_session import Tools
    from proofplane.rules.tool import renaming

    def renamed_beside(resource: Resource) -> renaming.Renamed:
        namespace = resource.metadata.namespace or session.namespace
        pairs = zip(resources, written, strict=True)
        return {(each.kind, name): each.metadata.name for each, name in pairs if each.metadata.namespace == namespace}

    tools: dict[str, EarnedTool] = {}
    for tool in (each for each in resources if isinstance(each, EarnedTool)):
        renaming.follow_in_demands(tool.spec, renamed_beside(tool))
        renaming.follow_in_candidates(tool.spec, tool.spec.candidates, renamed_beside(tool))
        created = await session.create(tool)
        tools[created.metadata.uid] = created
    refused: list[Resource] = []
    for proposal in (each for each in resources if isinstance(each, Proposal)):
        there = Tools(replace(session, namespace=proposal.metadata.namespace or session.namespace))
        renamed = renamed_beside(proposal)
        proposal.spec.tool = renamed.get(("EarnedTool", proposal.spec.tool), proposal.spec.tool)
        tool = await there.get(proposal.spec.tool)
        renaming.follow_in_candidates(tool.spec, proposal.spec.candidates, renamed)
        sent = await there.submit(tool, proposal)
        tools[tool.metadata.uid] = sent.tool
        if not sent.accepted:
            answer = sent.submission.status
            click.echo(
                terminal.line(f"{sent.submission.reference} is {answer.phase} ({answer.reason}): {answer.message}"),
                err=True,
            )
            refused.append(sent.submission)
    return [*[await Tools(session).judged(each) for each in tools.values()], *refused]


def exit_if_failed(resources: Iterable[Resource]) -> None:
    if tools := [each for each in resources if isinstance(each, EarnedTool)]:
        from proofplane.cli.views.tool_report import has_failed

        terminal.exit_if(any(map(has_failed, tools)))
