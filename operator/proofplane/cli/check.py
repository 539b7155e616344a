"""`proofplane check`: a ProofRun on the repository at hand."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.adapters.git.checkout import Checkout
    from proofplane.api.proofrun import ProofRun
    from proofplane.api.result import Detail

_OPTIONS = (
    click.option("--repo", type=options.FOLDER, default=".", help="The repository."),
    click.option("--base", metavar="REF", help="What to compare with. By default the main branch."),
    click.option("--head", metavar="REF", default="HEAD", show_default=True, help="The change."),
    click.option("--exact-base", is_flag=True, help="Take --base itself, not its merge base with --head."),
    click.option("--test-command", metavar="'CMD {tests}'", help="How to run tests. By default it is detected."),
    click.option("--setup-command", metavar="CMD", help="Run once on each side, before the tests."),
    click.option("--runner", "--result-protocol", metavar="NAME", help="How results are read, such as json-v1."),
    click.option("--junit-reports", metavar="GLOB", help="Where the command writes JUnit XML, if not to {junit}."),
    click.option("--test", "tests", metavar="FILE", multiple=True, help="Run this test file, not the changed ones."),
    click.option("--support-file", "support_files", metavar="PATH", multiple=True, help="Overlay this on BASE too."),
    click.option("--omit", metavar="PATH", multiple=True, help="Leave this out of both sides, such as a submodule."),
    click.option("--runs", type=int, help="How often a witness must repeat on each side.  [default: 5]"),
    click.option("--old-tests/--no-old-tests", default=True, help="Run BASE's tests on HEAD's code too."),
    click.option(
        "--timeout", "timeout_seconds", type=int, metavar="S", help="The limit for everything.  [default: 1800]"
    ),
    click.option("--test-timeout", "test_timeout_seconds", type=int, metavar="S", help="For one test.  [default: 20]"),
    click.option("--memory", type=click.IntRange(16), metavar="MIB", help="For each local side.  [default: a quarter]"),
    click.option("--cluster", is_flag=True, help="Send the two commits to the cluster and run there, in isolation."),
    click.option("--image", help="With --cluster, the image. By default the profile's."),
    click.option("--profile", help="With --cluster, the SandboxProfile.  [default: default]"),
    click.option(
        "--oracle-command", metavar="CMD", help="A product oracle for HEAD's files, in $PROOFPLANE_CANDIDATE."
    ),
    click.option("--oracle-precondition", metavar="CMD", help="Exits 0 if the oracle applies."),
    click.option(
        "--oracle-serve-command", metavar="CMD", help="Starts HEAD's service on $PORT, for the oracle to call."
    ),
    click.option("--oracle-image", help="With --cluster, the oracle's own image."),
)


def run_options(command: options.Command) -> options.Command:
    """What to prove, and where."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@run_options
@options.gate
@options.output
@options.connection
def check(
    repo: Path, cluster: bool, memory: int | None, output: str, connection: options.Connection, **fields: Any
) -> None:
    """Do this branch's tests fail before the change and pass after it?

    Compares commits; the working tree is never touched. Without --cluster the tests run here, unisolated.
    """
    from proofplane.adapters.git.checkout import Checkout
    from proofplane.cli.views import report

    checkout = Checkout.open(repo)
    run = proof_run(checkout, cluster, fields)
    if fields["head"] == "HEAD" and checkout.has_uncommitted_changes():
        click.echo("Note: uncommitted changes are not part of this check; only commits are compared.", err=True)
    run, detail = on_cluster(run, checkout, connection) if cluster else locally(run, checkout, memory)
    if output == "json":
        summary = run.status.model_dump(mode="json", exclude_none=True, exclude={"conditions", "observed_generation"})
        found = detail.wire()
        summary.get("integrity", {})["findings"] = found.pop("findings")
        terminal.echo_json({"name": run.metadata.name, **summary, **found})
    else:
        report.show(run, detail)
    report.exit_if_gate_failed([run])


def proof_run(checkout: "Checkout", cluster: bool, fields: dict[str, Any]) -> "ProofRun":
    from pydantic import ValidationError

    from proofplane.api.base import Metadata, explain, unique_name
    from proofplane.api.errors import InputError
    from proofplane.api.proofrun import ProofRun, ProofRunSpec

    if not cluster and (fields["image"] or fields["profile"] or fields["oracle_image"]):
        raise click.UsageError("--image, --oracle-image and --profile need --cluster")
    exact = fields.pop("exact_base")
    base, head = checkout.resolve(fields["base"], fields["head"], exact=exact)
    given = {name: value for name, value in fields.items() if value is not None}
    oracle = {name.removeprefix("oracle_"): given.pop(name) for name in list(given) if name.startswith("oracle_")}
    given["oracle"] = oracle or None
    source = {"repository": checkout.git.folder.as_uri(), "base": base, "head": head}
    try:
        spec = ProofRunSpec.model_validate(given | source | {"base_mode": "Exact" if exact else "MergeBase"})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return ProofRun(metadata=Metadata(name=unique_name(f"check-{head[:7]}")), spec=spec)


def locally(run: "ProofRun", checkout: "Checkout", memory: int | None) -> "tuple[ProofRun, Detail]":
    import asyncio

    from proofplane.controllers.proofrun.local import LocalExecutor

    with terminal.progress() as progress:
        return asyncio.run(LocalExecutor(checkout, progress, memory).prove(run))


def on_cluster(run: "ProofRun", checkout: "Checkout", connection: options.Connection) -> "tuple[ProofRun, Detail]":
    import tempfile

    with terminal.progress() as progress, tempfile.NamedTemporaryFile(suffix=".pack") as file:
        progress("Packing the two commits")
        pack = Path(file.name)
        run.spec.repository, run.spec.upload = None, checkout.pack((str(run.spec.base), run.spec.head), pack)
        return connection.call(lambda session: session.prove(run, pack), progress)
