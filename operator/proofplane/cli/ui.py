"""`proofplane ui`: the console."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from proofplane.cli import given_receipts, options

if TYPE_CHECKING:
    from proofplane.adapters.kube.submission import Session


@click.command()
@given_receipts.files
@given_receipts.key
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. By default a free one.")
@click.option("--agent-kubeconfig", type=options.FILE, help="A worker's, for the decision page's WebMCP tools.")
@options.local
@options.connection
def ui(
    files: tuple[Path, ...],
    pem: BinaryIO | None,
    port: int,
    agent_kubeconfig: Path | None,
    local: bool,
    connection: options.Connection,
) -> None:
    """Serve the console for a namespace, under your own name, and print its link.

    With FILES, folders or --local it shows those receipts and the playground, and needs no cluster.
    """
    import asyncio
    from contextlib import AsyncExitStack, aclosing, suppress
    from dataclasses import replace

    from proofplane.adapters.kube.client import Kube
    from proofplane.console.agent import Agent
    from proofplane.console.cluster import Cluster
    from proofplane.console.server import serve
    from proofplane.console.source import Files

    files, key = given_receipts.resolve(files, pem, local)
    if agent_kubeconfig and (files or local):
        raise click.UsageError("--agent-kubeconfig is for a cluster's decisions: drop it, or the files and --local")

    async def on_cluster(session: "Session") -> None:
        async with AsyncExitStack() as stack:
            agent = None
            if agent_kubeconfig:
                kube = await stack.enter_async_context(aclosing(await Kube.for_user(None, str(agent_kubeconfig))))
                agent = await Agent.beside(session, replace(session, kube=kube))
            await serve(Cluster(session, key), agent, port, _announce)

    with suppress(KeyboardInterrupt):
        if key and (files or local):
            asyncio.run(serve(Files(files, key), None, port, _announce))
        else:
            connection.call(on_cluster)


def _announce(link: str) -> None:
    click.echo("The console is at this link, which acts as you: keep it to yourself. Ctrl-C ends it.", err=True)
    click.echo(link)
