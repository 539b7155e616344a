"""From the options of `farm submit` to a plan."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click
from pydantic.alias_generators import to_camel

from proofplane.adapters.farm import plan as plans
from proofplane.adapters.git import history
from proofplane.adapters.kube.submission import Session
from proofplane.api import documents, limits
from proofplane.api.base import Json, refuse, text_of, validated
from proofplane.api.errors import InputError
from proofplane.api.farm import Farm, Item
from proofplane.api.proofrun import ProofRunSpec
from proofplane.cli import terminal
from proofplane.rules.farm import swebench

if TYPE_CHECKING:
    from proofplane.cli.farm import Place

_SOURCES = {"commits": ("first_parent", "repo"), "pull_requests": ("base", "repo"), "swe_bench": ()}
_DEFAULTS = {"priority": "Low", "gate": "Advisory"}
_NOT_FOR_A_FARM = ("upload", "track", "patch", "cancel")


def write(place: "Place", given: Json) -> None:
    sources = [name for name in _SOURCES if name in given]
    if len(sources) != 1:
        raise click.UsageError("settings make a new plan: give one of --commits, --pull-requests and --swe-bench too")
    [source] = sources
    for name in {"first_parent", "base", "repo"}.difference(_SOURCES[source]) & given.keys():
        raise click.UsageError(f"--{name} does not go with --{source}".replace("_", "-"))
    settings, namespace = _template(given["template"]) if "template" in given else ({}, None)
    settings = _DEFAULTS | settings | _settings(given)
    if not isinstance(settings.get("repository"), str):
        raise click.UsageError("give --repository, the URL that the cluster fetches from")
    earlier = _earlier(place)
    namespace = (
        place.connection.namespace or namespace or (earlier.namespace if earlier else place.connection.call(_namespace))
    )
    archive = place.archive or (earlier.archive if earlier else None)
    if archive and "://" not in archive:
        archive = str(Path(archive).expanduser().resolve())
    with ExitStack() as stack:
        about, items = _items(source, given, settings, stack)
        farm = validated(Farm, {"name": place.name, "namespace": namespace, "about": about, "archive": archive})
        count = plans.write(place.plan, farm, items)
    click.echo(terminal.line(f"Wrote {place.plan}: {count} to run in the namespace {namespace}"), err=True)


def _items(source: str, given: Json, settings: Json, stack: ExitStack) -> tuple[str, Iterator[Item]]:
    if source == "swe_bench":
        name = given[source].name
        return Path(name).name, swebench.items(given[source], name, settings)
    url = validated(ProofRunSpec, settings | {"head": "HEAD"}).repository
    git = stack.enter_context(history.opened(given.get("repo"), str(url)))
    if source == "commits":
        span = given[source]
        return f"{span} of {url}", history.commits(git, span, settings, first_parent="first_parent" in given)
    return f"pull requests of {url}", history.pull_requests(git, _refs(given[source]), settings)


def _settings(given: Json) -> Json:
    fields = {to_camel(name): value for name, value in given.items() if name in ProofRunSpec.model_fields}
    return fields | (
        {"checkout": {"path": path} if (path := given["checkout"]) else None} if "checkout" in given else {}
    )


def _template(file: BinaryIO) -> tuple[Json, str | None]:
    """Its spec, which needs no head, and its namespace."""
    with documents.reading(file.read(limits.MANIFEST_BYTES + 1), file.name) as read:
        runs = [each for each in read if isinstance(each, dict) and each.get("kind") == "ProofRun"]
    if len(runs) != 1 or not isinstance(spec := runs[0].get("spec"), dict):
        raise InputError(f"{file.name} must hold one ProofRun, with a spec")
    refuse((f"a farm's runs take no {name}" for name in _NOT_FOR_A_FARM if spec.get(name)), f"{file.name}: ")
    templates = {name: None for name in ("repository", "image") if isinstance(spec.get(name), str)}
    validated(ProofRunSpec, spec | templates | {"head": "HEAD"}, f"{file.name}: spec.")
    metadata = runs[0].get("metadata")
    return spec, metadata.get("namespace") if isinstance(metadata, dict) else None


def _refs(file: BinaryIO) -> list[str]:
    """Comments begin with #, which may also stand before a number."""
    content = file.read(limits.MANIFEST_BYTES + 1)
    if len(content) > limits.MANIFEST_BYTES:
        raise InputError(f"{file.name} is larger than the limit of {limits.MANIFEST_BYTES} bytes")
    if "\0" in (text := text_of(content)):
        raise InputError(f"{file.name} is not text")
    lines = (re.sub(r"^#(?=\d+(\s|$))", "", line.strip()).partition("#")[0] for line in text.splitlines())
    return [name for line in lines for name in line.replace(",", " ").split()]


def _earlier(place: "Place") -> Farm | None:
    """Also keeps a file that is not this farm's plan from being replaced."""
    if not place.plan.exists():
        return None
    with plans.opened(place.plan) as plan:
        if plan.farm.name != place.name:
            raise InputError(f"{place.plan} is the plan of the farm {plan.farm.name}: name another file with --plan")
        return plan.farm


async def _namespace(session: Session) -> str:
    return session.namespace
