"""How far a farm has come, and what to do next."""

import time

import click

from proofplane.cli import terminal
from proofplane.rules.farm.tally import Tally, duration


def show(name: str, tally: Tally, output: str, *, err: bool = False) -> None:
    left, states = tally.seconds_left(time.time()), tally.states
    summary = tally.wire()
    if output == "json":
        terminal.echo_json({"name": name, **summary, "secondsLeft": left})
    else:
        rest = [f"{count} {state.lower()}" for state, count in summary["states"].items() if state != "Done"]
        rest += [f"about {duration(left)} left"] if left else []
        lines = [", ".join([f"{name}: {states['Done']} of {states.total()} done", *rest])]
        for verdict, count in summary["verdicts"].items():
            reasons = summary["inconclusive"].items() if verdict == "Inconclusive" else ()
            lines.append(f"  {verdict:<15}{count:>6}  {', '.join(f'{n} {reason}' for reason, n in reasons)}".rstrip())
        if tally.labels:
            lines.append(f"Labels: {', '.join(f'{n} {status.lower()}' for status, n in summary['labels'].items())}")
        if states["Waiting"] and not states["Unfinished"]:
            lines.append(f"`proofplane farm submit {name}` runs the rest; if receipts were pruned, add --archive.")
        if tally.retriable:
            lines.append(f"`proofplane farm submit {name} --retry` gives {tally.retriable} of them another run.")
        click.echo("\n".join(map(terminal.line, lines)), err=err)
