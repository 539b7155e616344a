"""`proofplane farm`: many ProofRuns, from commits, pull requests or a dataset."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click

from proofplane.api.errors import InputError, VerificationError
from proofplane.cli import options, terminal
from proofplane.cli.check import check

if TYPE_CHECKING:
    from proofplane.adapters.farm.plan import FarmPlan
    from proofplane.adapters.farm.results import Results
    from proofplane.adapters.kube.submission import Session
    from proofplane.rules.farm.tally import Tally

T = TypeVar("T")

_WINDOW = 40
_AS_IN_CHECK = {
    *("test_command", "setup_command", "runner", "junit_reports", "tests", "support_files", "omit", "runs"),
    *("old_tests", "timeout_seconds", "test_timeout_seconds"),
}
_offline = click.option("--offline", is_flag=True, help="Read only the archive. Needs --key.")


@dataclass(frozen=True)
class Place:
    """Which farm, and where its results are."""

    name: str
    plan: Path
    archive: str | None
    pems: tuple[BinaryIO, ...]
    connection: options.Connection

    def call(self, action: "Callable[[Results, FarmPlan], Awaitable[T]]", *, offline: bool = False) -> T:
        import asyncio

        from proofplane.adapters import receipt_files
        from proofplane.adapters.archive.receipts import Archive
        from proofplane.adapters.farm import plan as plans
        from proofplane.adapters.farm.results import Results

        async def run(session: "Session | None") -> T:
            keys = await session.keyring() if session and not self.pems else receipt_files.keyring(*self.pems)
            results = Results(farm, session.kube if session else None, archive, keys)
            await results.survey()
            return await action(results, plan)

        with plans.opened(self.plan) as plan:
            farm, location = plan.farm, self.archive or plan.farm.archive
            if farm.name != self.name or self.connection.namespace not in (None, farm.namespace):
                raise InputError(f"{self.plan} is the plan of the farm {farm.name} in the namespace {farm.namespace}")
            if offline and not (location and self.pems):
                raise click.UsageError("--offline needs --archive and --key")
            archive = Archive.at(location) if location else None
            # A mistyped folder would pass for an empty one, and its work would be done again.
            if location and "://" not in location and not Path(location).expanduser().is_dir():
                raise InputError(f"the archive {location} is no folder: make it, or name the right one with --archive")
            return asyncio.run(run(None)) if offline else self.connection.call(run)


def _place(command: options.Command) -> options.Command:
    @click.argument("name")
    @click.option("--plan", type=click.Path(dir_okay=False, path_type=Path), help="[default: NAME.farm.jsonl]")
    @click.option("--archive", metavar="FOLDER|s3://…", help="Where `receipt export` puts this namespace's receipts.")
    @options.key("A public key to verify with, in place of the cluster's. Can be repeated.", multiple=True)
    @options.connection
    @functools.wraps(command)
    def with_place(
        name: str,
        plan: Path | None,
        archive: str | None,
        pems: tuple[BinaryIO, ...],
        connection: options.Connection,
        **others: Any,
    ) -> None:
        from proofplane.rules.farm.naming import check_name

        check_name(name)
        command(Place(name, plan or Path(f"{name}.farm.jsonl"), archive, pems, connection), **others)

    return with_place


@click.group()
def farm() -> None:
    """Prove many commits, pull requests or dataset instances."""


@farm.command()
@click.option("--commits", metavar="A..B", help="Each commit of this range, against its first parent.")
@click.option("--first-parent", is_flag=True, help="With --commits, leave out the commits of merged branches.")
@click.option("--pull-requests", type=click.File("rb"), help="A file with one number or ref to a line; - for stdin.")
@click.option("--base", metavar="REF", help="With --pull-requests, their target. By default the default branch.")
@click.option("--swe-bench", type=click.File("rb"), help="A dataset in SWE-bench's format, as JSON Lines.")
@click.option(
    "--repository", metavar="URL", help="Where the cluster fetches from. With --swe-bench it may hold {repo}."
)
@click.option(
    "--repo", type=options.FOLDER, help="A clone to list the commits from. By default the repository is asked."
)
@click.option("--template", type=click.File("rb"), help="A ProofRun whose spec every run starts from.")
@click.option("--image", help="By default the profile's. With --swe-bench it may hold {instance_id} or {docker_id}.")
@click.option(
    "--checkout", metavar="PATH", help="The image's checkout, or '' for none.  [default: an instance's /testbed]"
)
@click.option("--profile", help="The SandboxProfile.  [default: default]")
@click.option("--priority", type=click.Choice(["High", "Normal", "Low"]), help="[default: Low]")
@click.option("--window", type=click.IntRange(1), help=f"The most runs unfinished at once.  [default: {_WINDOW}]")
@click.option("--detach", is_flag=True, help="Create all the runs, or fill a given --window, and return.")
@click.option("--retry", is_flag=True, help="Give one more run to each item that the infrastructure failed.")
@click.option("--dry-run", is_flag=True, help="Only write the plan.")
@options.output
@_place
def submit(
    place: Place, window: int | None, detach: bool, retry: bool, dry_run: bool, output: str, **fields: Any
) -> None:
    """Write the farm's plan, and run whatever of it has no result yet.

    With no --commits, --pull-requests or --swe-bench it takes up the plan that is there.
    """
    from proofplane.adapters.farm.feeder import Feeder
    from proofplane.cli import farm_plan

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in fields.items() if source(name) != click.ParameterSource.DEFAULT}
    if given or dry_run:
        farm_plan.write(place, given)
    if dry_run:
        return

    async def feed(results: "Results", plan: "FarmPlan") -> "tuple[Tally, dict[str, str]]":
        feeder = Feeder(results, plan, window or (len(plan) if detach else _WINDOW), progress)
        return await feeder.feed(retry=retry, follow=not detach), feeder.refused

    try:
        with terminal.progress() as progress:
            tally, refused = place.call(feed)
    except KeyboardInterrupt:
        click.echo(f"\nThe runs in the cluster go on. `proofplane farm submit {place.name}` resumes.", err=True)
        raise SystemExit(130) from None
    for item, cause in refused.items():
        click.echo(terminal.line(f"Refused: {item}: {cause}"), err=True)
    _conclude(place, tally, output)
    if refused:
        raise InputError(f"the cluster refused the runs of {len(refused)} item(s): mend the cause, and submit again")


_after_priority = [option.name for option in submit.params].index("priority") + 1
submit.params[_after_priority:_after_priority] = [option for option in check.params if option.name in _AS_IN_CHECK]


@farm.command()
@_offline
@options.output
@_place
def status(place: Place, offline: bool, output: str) -> None:
    """How far the farm has come, by verified receipts, and the time left."""
    from proofplane.rules.farm.tally import Tally

    async def count(results: "Results", plan: "FarmPlan") -> Tally:
        tally = Tally()
        async for row in results.rows(plan):
            tally.add(row)
        return tally

    _conclude(place, place.call(count, offline=offline), output)


@farm.command()
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one self-contained page here.")
@click.option("--jsonl", type=click.Path(dir_okay=False, path_type=Path), help="Write a line for each item here.")
@_offline
@_place
def report(place: Place, html: Path | None, jsonl: Path | None, offline: bool) -> None:
    """Each item's verdict, from its verified receipt. With neither --html nor --jsonl, JSON Lines on stdout."""
    import json
    from contextlib import ExitStack

    from proofplane.adapters import durable
    from proofplane.cli.views.farm_page import Page
    from proofplane.rules.farm.tally import Tally

    paths = [path.resolve() for path in (place.plan, html, jsonl) if path]
    if len(set(paths)) < len(paths):
        raise click.UsageError("--html, --jsonl and the plan must be three different files")

    async def write(results: "Results", plan: "FarmPlan") -> Tally:
        tally = Tally()
        with ExitStack() as stack:
            lines, file = (stack.enter_context(durable.drafted(path)) if path else None for path in (jsonl, html))
            page = Page(stack)
            async for row in results.rows(plan):
                tally.add(row)
                if lines:
                    print(json.dumps(row.wire()), file=lines)
                if file:
                    page.add(row)
                if not (lines or file):
                    terminal.echo_json(row.wire(), None)
            if file:
                page.write(file, plan.farm, tally)
        return tally

    _conclude(place, place.call(write, offline=offline), "text", err=True)


def _conclude(place: Place, tally: "Tally", output: str, *, err: bool = False) -> None:
    from proofplane.cli.views import farm_report

    farm_report.show(place.name, tally, output, err=err)
    if count := tally.states["Unverified"]:
        raise VerificationError(f"the receipts of {count} of the items; `farm report` gives the causes")
