"""The claim matrix as JSON, Markdown or a terminal's table. Statements, probes and URLs are users' text."""

from collections.abc import Callable, Iterator, Sequence

import click

from proofplane.api.base import Json
from proofplane.api.claims import Claim, ClaimResult
from proofplane.cli.terminal import echo_json, line
from proofplane.cli.views import layout, markdown

_HEADINGS = ["Claim", "Run", "Evidence", "Scope", "Oracle", "Alignment", "Overall", "Basis", "Lifecycle"]
_EMPTY = "No verified receipt bears on a claim."
_CAVEAT = "Scope is declared by each run's author. Supplied means asserted, and not run."
Escape = Callable[[str], str]


def show(found: Json, output: str) -> None:
    if output == "json":
        echo_json(found)
    else:
        click.echo("\n\n".join(filter(None, _markdown(found) if output == "markdown" else _text(found))))


def facts(claims: Sequence[Claim], results: Sequence[ClaimResult]) -> Iterator[tuple[str, str]]:
    """For the report of one run."""
    declared = {each.name: each for each in claims}
    for each in results:
        row = each.wire() | declared[each.name].beside_result()
        oracle = each.alignment if each.applicability == "Applicable" else each.applicability
        parts = f"{each.basis}; evidence {each.evidence}, scope {_scope(row)}, oracle {oracle}"
        yield "Claim", "; ".join([f"{each.name}: {each.overall} ({parts})", *_asserted(row, str, str)])


def _text(found: Json) -> Iterator[str]:
    if not found["claims"]:
        yield _EMPTY
        return
    label = _labeller(found)
    yield "\n".join(layout.table([_HEADINGS, *(_cells(row, label, str, str.upper) for row in found["claims"])]))
    yield "\n".join(map(line, _notes(found, label, str, str)))
    yield "\n".join(map(line, _relations(found, label, str)))
    yield _CAVEAT


def _markdown(found: Json) -> Iterator[str]:
    label, code, prose = _labeller(found), markdown.code, markdown.prose
    rows = [_cells(row, label, code, "**{}**".format) for row in found["claims"]]
    yield markdown.table(_HEADINGS, *rows) if rows else _EMPTY
    refused = (f"**Not counted:** {prose(origin)}: {prose(cause)}" for origin, cause in found["refused"].items())
    notes = (*_notes(found, label, code, prose), *_relations(found, label, code), *refused)
    yield "\n".join(f"- {each}" for each in notes)
    yield _CAVEAT if rows else ""


def _labeller(found: Json) -> Callable[[Json], str]:
    """Where runs share a name, the start of the receipt's digest tells them apart."""
    ends = (edge[end] for group in found.get("graph", ()) for edge in group["relations"] for end in ("from", "to"))
    receipts: dict[str, set[str]] = {}
    for node in (*found["claims"], *ends):
        receipts.setdefault(node["run"], set()).add(node["receipt"])
    return lambda node: str(node["run"] + (f"@{node['receipt'][:8]}" if len(receipts[node["run"]]) > 1 else ""))


def _scope(row: Json) -> str:
    return str(row["scope"] + ("" if row["scope"] == row["requires"] else f" (needs {row['requires']})"))


def _cells(row: Json, label: Callable[[Json], str], code: Escape, stress: Escape) -> list[str]:
    state, ref = row["lifecycle"]["state"], row["lifecycle"].get("ref", "ref not checked" if row["tracked"] else None)
    return [
        code(row["name"]),
        code(label(row)),
        row["evidence"],
        _scope(row),
        row["applicability"],
        row["alignment"],
        row["overall"],
        stress(row["basis"]) if row["basis"] == "Supplied" else row["basis"],
        f"{state} ({ref})" if ref else state,
    ]


def _notes(found: Json, label: Callable[[Json], str], code: Escape, prose: Escape) -> Iterator[str]:
    told = set()
    for row in found["claims"]:
        if (said := row.get("statement")) and (row["name"], said) not in told:
            told.add((row["name"], said))
            yield f"{code(row['name'])}: {prose(said)}"
        yield from (f"{code(row['name'])} in {code(label(row))}: {each}" for each in _asserted(row, code, prose))
        if (why := row["lifecycle"].get("message")) and (row["receipt"], why) not in told:
            told.add((row["receipt"], why))
            yield f"{code(label(row))} is {row['lifecycle']['state']}: {prose(why)}"


def _asserted(row: Json, code: Escape, prose: Escape) -> Iterator[str]:
    if asserted := row.get("assertedOracle"):
        parts = [f"a supplied oracle says {asserted['state']}"]
        parts += [f"probe: {prose(asserted['probe'])}"] if "probe" in asserted else []
        parts += [f"source: {code(asserted['sourceUrl'])}"] if "sourceUrl" in asserted else []
        yield "; ".join(parts)


def _relations(found: Json, label: Callable[[Json], str], code: Escape) -> Iterator[str]:
    verbs, groups = {"conflicts": "conflicts with", "parallel": "is parallel to"}, found.get("graph", ())
    for group in groups:
        for edge in group["relations"]:
            verb = verbs.get(edge["relation"], edge["relation"])
            yield f"On {code(group['claim'])}, {code(label(edge['from']))} {verb} {code(label(edge['to']))}"
    if len(groups) > 1:
        topics = (code(f"{each['namespace']}/{each['claim']}".lstrip("/")) for each in groups)
        yield f"Results on these are unrelated to each other: {', '.join(topics)}"
