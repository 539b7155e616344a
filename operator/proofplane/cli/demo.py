"""`proofplane demo`: a real bug fix, a causal replay, a migration and an earned deploy, each up to its receipt."""

from typing import TYPE_CHECKING, TypeVar

import click

from proofplane.cli import terminal
from proofplane.cli.options import Connection

if TYPE_CHECKING:
    from proofplane.api.base import Resource

R = TypeVar("R", bound="Resource")


@click.command()
def demo() -> None:
    """Prove a fix, replay a cause, migrate a database and earn a deploy. With no cluster, only the first."""
    import os

    from proofplane.adapters.devcluster.cluster import ClusterUnavailableError, up

    try:
        os.environ.update(up(lambda text: click.echo(text, err=True)).environment)
    except ClusterUnavailableError as error:
        click.echo(f"No cluster can start here, so this runs on the local executor.\n{error}\n", err=True)
        _prove(None)
        click.echo("Next: `proofplane check` on a feature branch of your own.")
        return
    click.secho("\n── A ProofRun: does pathspec 0.12.1 fix what its tests say? ──\n", bold=True)
    proof = _prove(Connection())
    click.secho("\n── A CausalReplay: apply a patch, and remove it again ──\n", bold=True)
    _replay(Connection())
    click.secho("\n── A Runbook: migrate PostgreSQL, then roll out a Deployment ──", bold=True)
    _migrate(Connection(namespace="shop"))
    click.secho("── An EarnedTool: that first proof and an approval earn one deploy ──\n", bold=True)
    _script("earnedtool/release/release.sh", proof)
    click.echo(
        '\nNext: `eval "$(proofplane cluster env)"; kubectl get proofplane -A`. `proofplane cluster down` ends it.'
    )


def _prove(connection: Connection | None) -> str:
    """Returns the run's name."""
    import asyncio

    from proofplane.adapters import local_store
    from proofplane.adapters.git.checkout import Checkout
    from proofplane.adapters.releases import example_repository
    from proofplane.api.proofrun import ProofRun
    from proofplane.cli.views import report
    from proofplane.controllers.proofrun.local import LocalExecutor
    from proofplane.receipts import statement
    from proofplane.receipts.proofrun import Proof

    run = _quickstart(ProofRun)
    with terminal.progress() as progress:
        if connection:
            run, detail = connection.call(lambda session: session.prove(run), progress)
            bundle = connection.call(lambda session: session.bundle(run.kind, run.metadata.name))
            ring = connection.call(lambda session: session.keyring())
        else:
            run, detail = asyncio.run(LocalExecutor(Checkout.open(example_repository("pathspec")), progress).prove(run))
            bundle, ring = local_store.load(run.kind, run.metadata.name)[0], local_store.keyring()
    report.show(run, detail)
    receipt = statement.verify(bundle, ring, Proof, verdict="Witnessed")
    click.echo(f"\nReceipt verified: sha256:{receipt.sha256}")
    return run.metadata.name


def _replay(connection: Connection) -> None:
    from proofplane.api.replay import CausalReplay
    from proofplane.cli.views import replay_report

    run = _quickstart(CausalReplay)
    with terminal.progress() as progress:
        finished = connection.call(lambda session: session.replay(run), progress)
    replay_report.show(finished, "text")


def _migrate(connection: Connection) -> None:
    import tempfile

    from proofplane.api.base import unique_name
    from proofplane.receipts.runbookrun import Execution

    name = unique_name("add-currency")
    with tempfile.TemporaryDirectory() as folder:
        for script in ("setup.sh", "worker.sh"):
            _script(f"runbook/migration/{script}", f"{folder}/agent.kubeconfig", name)
    receipt = connection.call(lambda session: session.receipt(Execution, name))
    click.echo(f"\nReceipt verified: sha256:{receipt.sha256}, {len(receipt.statement.predicate.record)} entries\n")


def _quickstart(kind: type[R]) -> R:
    from proofplane.api import manifests
    from proofplane.assets import ASSETS

    example = ASSETS / "examples" / kind.__name__.lower() / "quickstart.yaml"
    (run,) = (each for each in manifests.parse(example.read_bytes(), example.name) if isinstance(each, kind))
    run.metadata.name = "demo"
    return run


def _script(example: str, *arguments: str) -> None:
    import os
    import subprocess
    import sysconfig

    from proofplane.api.errors import InputError
    from proofplane.assets import ASSETS

    environment = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])}
    if subprocess.run(["sh", ASSETS / "examples" / example, *arguments], env=environment).returncode:
        raise InputError(f"examples/{example} failed")
