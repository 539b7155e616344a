"""Options and arguments that several commands share."""

import functools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

if TYPE_CHECKING:
    from proofplane.adapters.kube.runbook_session import Runbooks
    from proofplane.adapters.kube.submission import Session
    from proofplane.adapters.kube.tool_session import Tools

T = TypeVar("T")
Command = Callable[..., None]
Progress = Callable[[str], None]

DEFAULT_OPERATOR_NAMESPACE = "proofplane-system"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The result's form.")
output_or_markdown = click.option(
    "-o", "--output", type=click.Choice(["text", "json", "markdown"]), default="text", help="The result's form."
)
reason = click.option("--reason", help="Why. It goes into the record.")
local = click.option("--local", is_flag=True, help="Of runs made on this machine, which have a key of their own.")
live = click.option("--live", is_flag=True, help="Ask each repository, with your own git, where tracked refs are now.")


def key(about: str, *, multiple: bool = False, required: bool = False) -> Callable[[Command], Command]:
    """Passes on the file as `pem`, or the files as `pems`."""
    name = "pems" if multiple else "pem"
    return click.option(
        "--key", name, type=click.File("rb"), metavar="PEM", multiple=multiple, required=required, help=about
    )


def check_local(run: "Named", local: bool) -> None:
    if local and run.kind in ("RunbookRun", "EarnedTool"):
        raise click.UsageError(f"{run.kind.lower()}/{run.name} can exist only on a cluster: drop --local")


def pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, equals, value in (each.partition("=") for each in given):
        if not equals or name in found:
            raise click.BadParameter(f"{name!r} is given twice" if equals else f"expected NAME=VALUE, got {name!r}")
        found[name] = value
    return found


@dataclass(frozen=True)
class Connection:
    """Which cluster, and where in it."""

    context: str | None = None
    namespace: str | None = None
    operator_namespace: str = DEFAULT_OPERATOR_NAMESPACE
    user: str | None = None
    groups: tuple[str, ...] = ()

    def call(
        self,
        action: "Callable[[Session], Awaitable[T]]",
        progress: Progress = lambda _: None,
        seconds: int | None = None,
    ) -> T:
        import asyncio

        from proofplane.adapters.kube.submission import connect

        async def connected() -> T:
            async with connect(
                self.context, self.namespace, self.operator_namespace, progress, self.user, self.groups
            ) as session:
                return await action(session)

        return asyncio.run(asyncio.wait_for(connected(), seconds))

    def runbooks(
        self,
        action: "Callable[[Runbooks], Awaitable[T]]",
        progress: Progress = lambda _: None,
        seconds: int | None = None,
    ) -> T:
        from proofplane.adapters.kube.runbook_session import Runbooks

        return self.call(lambda session: action(Runbooks(session)), progress, seconds)

    def tools(self, action: "Callable[[Tools], Awaitable[T]]", progress: Progress = lambda _: None) -> T:
        from proofplane.adapters.kube.tool_session import Tools

        return self.call(lambda session: action(Tools(session)), progress)


def connection(command: Command) -> Command:
    @click.option("--context", help="The kubeconfig context.")
    @click.option("-n", "--namespace", help="The run's namespace. By default the context's.")
    @click.option(
        "--operator-namespace",
        default=DEFAULT_OPERATOR_NAMESPACE,
        envvar="PROOFPLANE_NAMESPACE",
        show_default=True,
        help="Where the chart is installed.",
    )
    @click.option("--as", "as_user", metavar="USER", help="A user to impersonate, as with kubectl.")
    @click.option(
        "--as-group", "as_groups", metavar="GROUP", multiple=True, help="With --as, a group. Can be repeated."
    )
    @functools.wraps(command)
    def with_connection(
        context: str | None,
        namespace: str | None,
        operator_namespace: str,
        as_user: str | None,
        as_groups: tuple[str, ...],
        **others: Any,
    ) -> None:
        # An empty variable in a script must not fall back to the caller's own, wider rights.
        if (as_user is not None or as_groups) and not all(
            each and each.isprintable() for each in (as_user, *as_groups)
        ):
            raise click.UsageError("--as needs a user's name, and --as-group a group's and --as")
        command(connection=Connection(context, namespace, operator_namespace, as_user, as_groups), **others)

    return with_connection


def gate(command: Command) -> Command:
    @click.option("--require-witness", is_flag=True, help="Exit 1 unless the verdict is Witnessed.")
    @click.option("--require-clean-integrity", is_flag=True, help="Exit 1 if the change weakens its own judge.")
    @click.option("--strict", is_flag=True, help="Both of those.")
    @functools.wraps(command)
    def with_gate(require_witness: bool, require_clean_integrity: bool, strict: bool, **others: Any) -> None:
        witness, clean = strict or require_witness, strict or require_clean_integrity
        policy = "Strict" if witness and clean else "Witness" if witness else "CleanIntegrity" if clean else "Advisory"
        command(gate=policy, **others)

    return with_gate


class Named(NamedTuple):
    kind: str
    name: str


_KINDS = {
    "ProofRun": r"proofruns?(\.proofplane\.dev)?|proof",
    "CausalReplay": r"causalreplays?(\.proofplane\.dev)?|replay",
    "RunbookRun": r"runbookruns?(\.proofplane\.dev)?|rbr",
    "EarnedTool": r"earnedtools?(\.proofplane\.dev)?|tool",
}
_RUNS = ("ProofRun", "CausalReplay", "RunbookRun")


def _named(value: str, *kinds: str) -> Named:
    """Without a prefix it is of the first kind."""
    prefix, _, name = value.rpartition("/")
    for kind in kinds:
        if (not prefix or re.fullmatch(_KINDS[kind], prefix.lower())) and re.fullmatch(r"[a-z0-9][-.a-z0-9]*", name):
            return Named(kind, name)
    raise click.BadParameter(f"expected {' or '.join(f'{kind.lower()}/NAME' for kind in kinds)}, got {value!r}")


any_run = click.argument("run", metavar="KIND/NAME", callback=lambda _, __, value: _named(value, *_RUNS))
run_or_tool = click.argument("run", metavar="KIND/NAME", callback=lambda _, __, value: _named(value, *_KINDS))
awaiting = click.argument(
    "subject", metavar="RUN|tool/NAME", callback=lambda _, __, value: _named(value, "RunbookRun", "EarnedTool")
)
earned_tool = click.argument("name", metavar="NAME", callback=lambda _, __, value: _named(value, "EarnedTool").name)
runbook_run = click.argument("name", metavar="RUN", callback=lambda _, __, value: _named(value, "RunbookRun").name)
replay_run = click.argument("name", metavar="NAME", callback=lambda _, __, value: _named(value, "CausalReplay").name)
some_runs = click.option(
    "--run",
    "runs",
    metavar="KIND/NAME",
    multiple=True,
    callback=lambda _, __, values: [_named(each, "ProofRun", "CausalReplay") for each in values],
    help="Show only this run. Can be repeated.",
)
