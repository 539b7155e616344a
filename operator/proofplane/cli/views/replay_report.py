"""A CausalReplay's table, for a terminal or as Markdown. All its text can come from the code under test."""

from collections.abc import Callable, Iterator

import click

from proofplane.api.base import clip
from proofplane.api.replay import CausalReplay
from proofplane.api.replay_result import Cell
from proofplane.cli.terminal import echo_json, line, lines
from proofplane.cli.views import claims_report, layout
from proofplane.cli.views.markdown import code, prose, table

_MARKS = {"Met": "✓", "Unmet": "✗", "Unstable": "?", "Missing": "?", "Seen": ""}
_COLOURS = {"✓": "green", "✗": "red", "?": "yellow"}
_TAIL = 8


def show(run: CausalReplay, output: str) -> None:
    if output == "json":
        echo_json(run.wire())
    else:
        click.echo(markdown(run) if output == "markdown" else _text(run))


def _text(run: CausalReplay) -> str:
    status = run.status
    colour = "green" if status.conditions[0].status == "True" else "yellow"
    rows = _rows(run, lambda text: clip(line(text), 40))
    aligned = layout.table(rows, "   ", lambda text: click.style(text, fg=_COLOURS.get(text[:1])))
    blocks = [
        [line(run.spec.question.strip())] if run.spec.question else [],
        [f"{click.style(status.verdict or status.phase, fg=colour, bold=True)}: {line(status.message or '')}"],
        [f"  {row}" for row in aligned],
        [text for title, tail in _tails(run) for text in (f"  {title}:", *(f"    {each}" for each in tail))],
        layout.facts(_facts(run), 12),
        [status.caveat] if status.caveat else [],
    ]
    return layout.page(blocks)


def markdown(run: CausalReplay) -> str:
    status = run.status
    blocks = [
        f"### {status.verdict or status.phase}: {prose(run.spec.question or run.metadata.name)}",
        prose(status.message or ""),
        table(*_rows(run, code)) if status.rows else "",
        "\n".join(f"- **{prose(name)}:** {prose(value)}" for name, value in _facts(run)),
        status.caveat or "",
    ]
    return "\n\n".join(filter(None, blocks))


def _rows(run: CausalReplay, literal: Callable[[str], str]) -> Iterator[list[str]]:
    status = run.status
    if status.rows:
        yield ["Case" if run.spec.cases else "Observation", *(literal(each.name) for each in status.candidates)]
    for row in status.rows:
        name = literal(row.name) + (f" ({row.role.lower()})" if row.role in ("Diagnostic", "Invariant") else "")
        yield [name, *(_cell(each, literal, bool(run.spec.cases)) for each in row.cells)]
    if status.rows and run.spec.cases:
        yield ["", *(each.standing or "" for each in status.candidates)]


def _cell(cell: Cell, literal: Callable[[str], str], is_case: bool) -> str:
    def value(text: str) -> str:
        return text.strip('"') if is_case else literal(text)

    said = "no value" if cell.state == "Missing" else " / ".join(map(value, cell.seen))
    expected = f" (expected {value(cell.expected)})" if cell.state == "Unmet" and cell.expected else ""
    return f"{_MARKS[cell.state]} {said}{expected}".strip()


def _tails(run: CausalReplay) -> Iterator[tuple[str, list[str]]]:
    """Where a candidate gave no result, its last lines are the only clue. Often all broke alike, so one will do."""
    for each in [each for each in run.status.candidates if each.reason and each.standing != "Falsified"][:1]:
        guest = each.console and (each.reason or "").startswith("Guest")
        if text := each.console if guest else each.output:
            yield f"{'Console' if guest else 'Last output'} of {each.name}", lines(text.strip())[-_TAIL:]


def _facts(run: CausalReplay) -> Iterator[tuple[str, str]]:
    status, isolation = run.status, run.status.isolation
    yield from ((each.name, each.message) for each in status.candidates if each.standing and each.message)
    repeats = min((each.repeats for each in status.candidates), default=0)
    if status.evidence == "Supplied":
        yield "Evidence", "Supplied, not executed"
    elif status.evidence:
        yield "Evidence", f"{status.evidence}, {repeats} repeat(s) a candidate, {status.scope}"
    yield from claims_report.facts(run.spec.claims, status.claims)
    if status.oracle_sha256:
        yield "Oracle", f"sha256:{status.oracle_sha256[:16]}"
    if status.source and status.source.commit:
        yield "Commit", status.source.commit[:12]
    if isolation and isolation.executor == "Local":
        yield "Isolation", "none: the candidates ran on this machine"
    elif isolation:
        yield (
            "Isolation",
            f"one Job a candidate, network isolation {'probed' if isolation.network == 'Enforced' else 'waived'}",
        )
    if isolation and isolation.machine:
        yield "Guests", f"QEMU with {isolation.machine.accelerator}: {isolation.machine.reason}"
    if status.receipt:
        place = (
            "--local"
            if run.spec.supplied or (isolation and isolation.executor == "Local")
            else f"-n {run.metadata.namespace}"
        )
        yield "Receipt", f"proofplane receipt get {run.reference} {place}"
