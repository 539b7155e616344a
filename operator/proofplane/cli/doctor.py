"""`proofplane doctor`: what works here, what does not, and how to mend it."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from proofplane.api.errors import InputError
from proofplane.cli import options, terminal

if TYPE_CHECKING:
    from proofplane.rules.doctor.findings import Capability, Finding

_COLOURS = {"Ok": "green", "Yes": "green", "Broken": "red"}


@click.command()
@options.output
@options.connection
def doctor(output: str, connection: options.Connection) -> None:
    """Prove a known case here, check the cluster, and say what is usable. Exits 1 if a check finds a fault.

    It changes nothing on the cluster. What you may not see is Unknown, which is neither Ok nor Broken.
    """
    import asyncio

    from proofplane.controllers.proofrun import known_case
    from proofplane.rules.doctor.findings import Health, capabilities

    found = {"local-proof": asyncio.run(known_case.local_proof()), "local-key": known_case.local_key()}
    found |= _of_cluster(connection)
    usable = list(capabilities(found))
    if output == "json":
        checks = [{"name": name, **asdict(each)} for name, each in found.items()]
        terminal.echo_json({"checks": checks, "capabilities": [asdict(each) for each in usable]})
    else:
        _show(found, usable)
    terminal.exit_if(any(each.status == Health.BROKEN for each in found.values()))


def _of_cluster(connection: options.Connection) -> "dict[str, Finding]":
    from proofplane.adapters.kube import survey, worker
    from proofplane.rules.doctor.findings import Finding, Health

    try:
        return connection.call(survey.survey)
    except (InputError, OSError) as error:
        if worker.kubeconfigs() or connection.context or not str(error).startswith("no usable kubeconfig"):
            fix = "check KUBECONFIG and --context, and that the credentials have not expired"
            return {"cluster": Finding(Health.BROKEN, str(error), fix)}
        fix = 'set KUBECONFIG, or run `proofplane cluster up` and `eval "$(proofplane cluster env)"`'
        return {"cluster": Finding(Health.OFF, "there is no kubeconfig, so nothing on a cluster was checked", fix)}


def _show(found: "dict[str, Finding]", usable: "list[Capability]") -> None:
    for name, each in found.items():
        click.echo(f"{_styled(each.status)} {name:<18} {terminal.line(each.message)}")
        if each.fix:
            click.echo(f"{'':<28}{click.style('Fix:', dim=True)} {terminal.line(each.fix)}")
    click.echo("\nUsable here")
    for one in usable:
        click.echo(f"{_styled(one.usable)} {one.name:<21} {', '.join(one.because)}".rstrip())


def _styled(word: str) -> str:
    return click.style(f"{word:<8}", fg=_COLOURS.get(word, "yellow"), bold=True)
