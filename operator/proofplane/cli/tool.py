"""`proofplane tool`: propose candidates, weigh them, choose one, and use it once."""

from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import options, terminal
from proofplane.cli.tool_choice import choose, show

if TYPE_CHECKING:
    from proofplane.adapters.kube.tool_session import Exchange, Tools
    from proofplane.api.submissions import Proposal, ToolCall
    from proofplane.api.tool import EarnedTool


@click.group(commands=[choose, show])
def tool() -> None:
    """Narrow candidates by evidence, choose one, and make that change once."""


@tool.command("list")
@click.option("-A", "--all-namespaces", "everywhere", is_flag=True, help="Those of every namespace.")
@options.output
@options.connection
def list_(everywhere: bool, output: str, connection: options.Connection) -> None:
    """List the tools, and what each waits for."""
    from proofplane.cli.views import tool_report

    found = connection.tools(lambda tools: tools.listed(everywhere=everywhere))
    if output == "json":
        terminal.echo_json({"apiVersion": "v1", "kind": "List", "items": found})
    elif found:
        tool_report.show_list(found, namespaces=everywhere)
    else:
        click.echo("No EarnedTool found", err=True)


@tool.command()
@options.earned_tool
@click.option("-f", "--file", type=click.File("rb"), help="A Proposal, or just candidates; - for stdin.")
@click.option("--deploy", "image", metavar="IMAGE", help="In place of a file: one candidate that deploys this image.")
@click.option(
    "-e", "--evidence", multiple=True, callback=options.pairs, metavar="NAME=VALUE", help="With --deploy, its evidence."
)
@options.reason
@options.output
@options.connection
def propose(
    name: str,
    file: BinaryIO | None,
    image: str | None,
    evidence: dict[str, str],
    reason: str | None,
    output: str,
    connection: options.Connection,
) -> None:
    """Replace the candidates, and wait until they are judged. Exits 1 if none is eligible."""
    from proofplane.api import limits, proposals
    from proofplane.cli.views import tool_report

    if (file is None) == (image is None) or (file and evidence):
        raise click.UsageError("give either -f FILE, or --deploy IMAGE with its -e NAME=VALUE")
    if file:
        candidates = proposals.parse(file.read(limits.MANIFEST_BYTES + 1), file.name, name)
    else:
        plain = {"name": "deploy", "operations": [{"deploy": {"image": image}}], "evidence": evidence}
        candidates = proposals.checked([plain], "the candidate is not valid: ")

    async def send(tools: "Tools") -> "Exchange[Proposal]":
        return await tools.propose(await tools.get(name), candidates, reason)

    with terminal.progress() as progress:
        sent = connection.tools(send, progress)
    tool_report.exit_if_refused(sent, output)
    tool_report.show(sent.tool, output)
    terminal.exit_if(tool_report.has_failed(sent.tool))


@tool.command()
@options.earned_tool
@options.output
@options.connection
def use(name: str, output: str, connection: options.Connection) -> None:
    """Use a minted tool, once. Exits 1 if the call is refused, or the change is not Applied.

    In mode Execute it waits for the outcome. In mode Redeem it prints the binding as JSON. In mode Admit it uses
    nothing up, and says what to apply.
    """
    from proofplane.api.tool import EarnedTool
    from proofplane.cli.views import tool_report

    async def call(tools: "Tools") -> "Exchange[ToolCall] | EarnedTool":
        found = await tools.get(name)
        return found if found.spec.mode == "Admit" else await tools.use(found)

    with terminal.progress() as progress:
        sent = connection.tools(call, progress)
    if isinstance(sent, EarnedTool):
        tool_report.show_admissible(sent, output)
        terminal.exit_if(sent.status.phase != "Minted")
        return
    tool_report.exit_if_refused(sent, output, err=sent.tool.spec.mode == "Redeem")
    if sent.binding:
        terminal.echo_json(sent.binding.wire())
    else:
        tool_report.show_outcome(sent.tool, output)
        terminal.exit_if(sent.tool.status.verdict != "Applied")


@tool.command()
@options.earned_tool
@options.output
@options.connection
def revoke(name: str, output: str, connection: options.Connection) -> None:
    """End a tool unused. Exits 1 if it was used first."""
    from proofplane.cli.views import tool_report

    async def end(tools: "Tools") -> "EarnedTool":
        return await tools.revoke(await tools.get(name))

    ended = connection.tools(end)
    tool_report.show_outcome(ended, output)
    terminal.exit_if(ended.status.phase == "Consumed")


@tool.command()
@click.argument("files", nargs=-1, required=True, type=click.File("rb"))
@options.output
def lint(files: tuple[BinaryIO, ...], output: str) -> None:
    """Check the EarnedTools in files as the cluster would, and print each one's digest. Exits 2 on a fault."""
    from proofplane.api.tool import EarnedTool
    from proofplane.cli.linting import lint_files
    from proofplane.rules.tool import lint

    valid = lint_files(
        files,
        EarnedTool,
        lambda each: lint.faults(each.spec),
        lambda each: f"mode {each.spec.mode}, digest {lint.digest(each.spec)}",
        err=output == "json",
    )
    if output == "json":
        terminal.echo_json([{"name": each.metadata.name, "digest": lint.digest(each.spec)} for each in valid])
