"""`proofplane mcp`: the server for agents, and the kubeconfig that it should run with."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from proofplane.api.errors import InputError
from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session


@click.group(invoke_without_command=True)
@click.option("--repo", type=options.FOLDER, default=".", help="The working tree whose evidence gaps are read.")
@click.option("--contract", default="evidence.yaml", show_default=True, help="Its contract, from the tree's root.")
@click.option("--pin", metavar="DIGEST", help="Only the contract of this digest can be met.")
@click.option("--allow-privileged", is_flag=True, help="Start even with credentials that are more than a worker's.")
@options.connection
def mcp(repo: Path, contract: str, pin: str | None, allow_privileged: bool, connection: options.Connection) -> None:
    """Serve an agent's tools over MCP, on stdin and stdout. None of them approves."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        if any(context.get_parameter_source(each) == click.core.ParameterSource.COMMANDLINE for each in context.params):
            raise click.UsageError(f"give the options after `{context.invoked_subcommand}`")
        return
    from proofplane.adapters.kube import worker

    async def serve(session: "Session") -> None:
        if found := await worker.overreach(session):
            if not allow_privileged:
                raise InputError(
                    f"{'; '.join(found)}. An agent can use its server's credentials without the server, and so pass"
                    " its own work. Make a worker's with `proofplane mcp kubeconfig FILE`, and set KUBECONFIG to that"
                )
            session.progress(f"Warning: {'; '.join(found)}")
        from proofplane.mcp import catalog, server

        await server.serve(session, catalog.standing(repo, contract, pin))

    connection.call(serve, lambda text: click.echo(terminal.line(text), err=True))


@mcp.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--service-account", "account", default="proofplane-agent", show_default=True, help="Made if missing.")
@click.option("--hours", type=click.IntRange(1, 24 * 365), default=24, show_default=True, help="The token's life.")
@options.connection
def kubeconfig(file: Path, account: str, hours: int, connection: options.Connection) -> None:
    """Write a kubeconfig that has a worker's rights in one namespace, and none of yours. Run it again to renew."""
    from proofplane.adapters.kube import worker

    async def write(session: "Session") -> str:
        until = await worker.write_kubeconfig(session, account, hours * 3600, file)
        return f"Wrote {file}: system:serviceaccount:{session.namespace}:{account}, until {until}"

    click.echo(terminal.line(connection.call(write)), err=True)
