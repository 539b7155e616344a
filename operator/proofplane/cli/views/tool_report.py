"""An EarnedTool, its options and their trade-offs, for people and agents."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from proofplane.api.base import Json
from proofplane.api.holdout import HoldoutReport
from proofplane.api.tool import EarnedTool
from proofplane.api.tool_result import DELIVERED, ENDED, Breach, Choice, Fate, Option, ToolPhase, ToolVerdict
from proofplane.cli.terminal import echo_json, line
from proofplane.cli.views import layout, runbook_report
from proofplane.receipts.statement import Predicate
from proofplane.receipts.tool import Cleanup, Use
from proofplane.rules.tool import frontier, summary
from proofplane.rules.tool.weighing import Weighing, weigh

if TYPE_CHECKING:
    from proofplane.adapters.kube.tool_session import Exchange
    from proofplane.api.submissions import Approval, Proposal, ToolCall

_GOOD = (*DELIVERED, ToolVerdict.EARNED, ToolVerdict.CHOICE, ToolVerdict.ELIGIBLE)
_BAD = (ToolVerdict.NOT_EARNED, ToolVerdict.NOT_APPLIED, ToolVerdict.NOT_VERIFIED, ToolVerdict.ROLLED_BACK)
_MARKS = {Fate.ELIGIBLE: "✓", Fate.FAILED: "✗", Fate.REFUSED: "✗", Fate.INCONCLUSIVE: "?", Fate.PENDING: "·"}
Facts = Iterator[tuple[str, str]]


def show(
    tool: EarnedTool,
    output: str = "text",
    weighed: Weighing | None = None,
    reports: Sequence[HoldoutReport] = (),
    *,
    err: bool = False,
) -> None:
    if output == "json":
        echo_json(tool.wire())
        return
    blocks = [[_headline(tool)]]
    if offer := tool.status.offer:
        weighed, funnel = weighed or weigh(tool.spec, offer, {}, {}), summary.funnel(offer)
        blocks.append([] if funnel in (tool.status.message or "") else [f"  {funnel}"])
        blocks += [list(_option(each, reports)) for each in offer.options]
        blocks.append(list(_trade_offs(tool, offer.options, weighed)))
    blocks.append(_labelled([*_terms(tool), *_progress(tool), *_next(tool, weighed)], "  "))
    _echo(blocks, err=err)


def show_outcome(tool: EarnedTool, output: str = "text") -> None:
    """Where it stands, without the options."""
    if output == "json":
        echo_json(tool.wire())
    else:
        _echo([[_headline(tool)], _labelled([*_progress(tool), *_next(tool, None)], "  ")])


def show_accepted(tool: EarnedTool, option: Option, choice: Choice) -> None:
    """On stderr, what an approval of this option agrees to."""
    given = (("Budget", choice.budget), ("Preferences", choice.preferences))
    costs = [("Costs", _numbers({each.metric: each.value for each in option.scores}))] if option.scores else []
    facts = [*costs, *((name, _numbers(numbers)) for name, numbers in given if numbers), *_terms(tool)]
    _echo([["You accept:", *_option(option, ()), *_labelled(facts, "      ")]], err=True)


def show_admissible(tool: EarnedTool, output: str) -> None:
    """Mode Admit: the one write that would be let through."""
    status = tool.status
    if output == "json" or status.phase != ToolPhase.MINTED or not (status.offer and status.capability):
        show_outcome(tool, output)
        return
    chosen = next(each for each in status.offer.options if each.name == status.capability.candidate)
    how = (
        f"  Apply exactly this in namespace {tool.target_namespace}, in one write, with kubectl, Helm, Argo CD or Flux."
        " That write is the use."
    )
    _echo([[_headline(tool)], [line(how), *_labelled((("Change", each) for each in chosen.changes), "  ")]])


def show_list(tools: Sequence[Json], *, namespaces: bool) -> None:
    rows = [["NAMESPACE", "NAME", "MODE", "TARGET", "PHASE", "VERDICT", "MESSAGE"]]
    for each in tools:
        metadata, spec, status = each["metadata"], each["spec"], each.get("status", {})
        said = (status.get(key, "-") for key in ("phase", "verdict", "message"))
        rows.append([metadata["namespace"], metadata["name"], spec["mode"], spec["target"]["deployment"], *said])
    click.echo("\n".join(layout.table([row[not namespaces :] for row in rows])))


def receipt_line(predicate: Predicate) -> str:
    name = predicate.run.name
    if isinstance(predicate, Cleanup):
        return f"the temporary changes of earnedtool/{name} ended {predicate.verdict}"
    assert isinstance(predicate, Use)
    result, binding = predicate.result, predicate.binding
    parts = [f"earnedtool/{name} ended {result.verdict} ({result.reason})"]
    if binding:
        target = f"deployment/{predicate.spec.target.deployment} in {binding.namespace}"
        parts.append(f"{binding.candidate} for {target}, chosen by {', '.join(each.by for each in binding.votes)}")
    if result.capability and result.capability.used_by:
        parts.append(f"used by {result.capability.used_by}")
    return "; ".join(parts)


def exit_if_refused(
    sent: "Exchange[Proposal] | Exchange[Approval] | Exchange[ToolCall]", output: str, *, err: bool = False
) -> None:
    """With `err` it goes to stderr, since a pipeline takes whatever is on stdout for the binding."""
    if not sent.accepted:
        runbook_report.show_answer(sent.submission, output, blocks=False, err=err and output != "json")
        raise click.exceptions.Exit(1)


def has_failed(tool: EarnedTool) -> bool:
    """It has ended with no change delivered, or cannot go on as it is."""
    if tool.status.phase in ENDED:
        return tool.status.verdict not in DELIVERED
    return tool.stalled or tool.status.verdict == ToolVerdict.NOT_EARNED


def _echo(blocks: Iterable[list[str]], *, err: bool = False) -> None:
    click.echo(layout.page(blocks), err=err)


def _headline(tool: EarnedTool) -> str:
    status = tool.status
    word = status.verdict or status.phase
    styled = layout.coloured(word, _GOOD, _BAD)
    notes = ", ".join(each for each in dict.fromkeys((status.phase, status.reason)) if each and each != word)
    return styled + line(f"{f' ({notes})' if notes else ''}: {status.message or 'not taken up yet'}")


def _option(option: Option, reports: Sequence[HoldoutReport]) -> Iterator[str]:
    reason = f" ({option.reason})" if option.reason else ""
    told = line(f"{option.fate}{reason}" + (f": {option.message}" if option.message else ""))
    yield f"  {_MARKS.get(option.fate, '-')} {click.style(line(option.name), bold=True)}  {told}"
    yield from _labelled(_grounds(option, reports), "      ")


def _grounds(option: Option, reports: Sequence[HoldoutReport]) -> Facts:
    if option.summary:
        yield "Unchecked", f"its proposer says: {option.summary}"
    yield from (("Change", each) for each in option.changes)
    for deploy in (each.deploy for each in option.operations if each.deploy and each.deploy.canary_percent):
        yield "Canary", f"{deploy.canary_percent}% of the pods, for {deploy.canary_seconds} s"
    yield from (("Evidence", f"{each.run}, receipt {each.receipt[:12]}") for each in option.evidence)
    if option.link:
        yield "Link", option.link
    yield from _witnesses("Witness", option.breaches)
    if option.holdout:
        yield "Holdout", option.holdout
    # A tag's manifest changes once the evaluator has named its digest, so either may be all that matches.
    own = [each.spec for each in reports if each.spec.manifest == option.manifest]
    if not own and option.fate in (Fate.FAILED, Fate.INCONCLUSIVE) and not option.breaches:
        for each in (each.spec for each in reports if each.spec.candidate == option.name):
            yield "Holdout", f"of a candidate with this name, manifest {each.manifest[:12]}: {each.message}"
            yield from _witnesses("Hidden", each.breaches)
    for report in own:
        yield "Holdout", report.message
        yield from _witnesses("Hidden", report.breaches)
    if measured := option.measured:
        fixtures = f" on fixtures {measured.fixtures[:12]}" if measured.fixtures else ""
        yield "Measured", f"by job/{measured.job}{fixtures} at {measured.at}, isolation {measured.network}"


def _witnesses(label: str, breaches: Iterable[Breach]) -> Facts:
    return ((label, f"{breach.metric}: {each}") for breach in breaches for each in breach.witnesses)


def _trade_offs(tool: EarnedTool, options: Sequence[Option], weighed: Weighing) -> Iterator[str]:
    objectives, by_name = tool.spec.objectives, {each.name: each for each in options}
    order = [by_name[name] for name in (*weighed.ranking, *weighed.over_budget)]
    order += [each for each in options if each.fate in (Fate.DOMINATED, Fate.OVER_BUDGET)]
    if not (objectives and order):
        return
    arrows = (f"{each.metric} {'↑' if each.goal == 'Maximize' else '↓'}" for each in objectives)
    rows = [["Trade-offs", *arrows, ""]]
    for option in order:
        scores = (f"{frontier.value(option, each.metric):.10g}" for each in objectives)
        rows.append([option.name, *scores, _standing(option, weighed)])
    for label, numbers in (("(budget)", weighed.budget), ("(weight)", weighed.preferences)):
        unset = "1" if label == "(weight)" else "-"
        cells = (f"{numbers[each.metric]:.10g}" if each.metric in numbers else unset for each in objectives)
        rows += [[label, *cells, ""]] if numbers else []
    yield from (f"  {each}" for each in layout.table(rows))
    yield from _labelled(_provenance(order), "  ")


def _standing(option: Option, weighed: Weighing) -> str:
    if option.name in weighed.over_budget:
        return f"outside your budget: {'; '.join(weighed.over_budget[option.name])}"
    if option.name not in weighed.ranking:
        return f"dominated by {option.beaten_by}" if option.beaten_by else "over the owner's budget"
    share = f", wins {weighed.wins[option.name]:.0%} of the budget range" if weighed.budget else ""
    return f"rank {weighed.ranking.index(option.name) + 1}{share}"


def _provenance(options: Sequence[Option]) -> Facts:
    methods: dict[str, dict[str, list[str]]] = {}
    for option in options:
        for score in option.scores:
            methods.setdefault(score.metric, {}).setdefault(score.method or "no method given", []).append(option.name)
    for metric, ways in methods.items():
        for method, names in ways.items():
            yield "Method", f"{metric}: {method}" + (f" ({', '.join(names)})" if len(ways) > 1 else "")
    yield from (("Evaluator", each) for each in sorted({each.measured.evaluator for each in options if each.measured}))


def _terms(tool: EarnedTool) -> Facts:
    spec, consumers = tool.spec, tool.spec.consumers
    if spec.description:
        yield "About", spec.description.strip()
    yield "Target", f"deployment/{spec.target.deployment} in {tool.target_namespace}, mode {spec.mode}"
    users = ", ".join([*consumers.users, *(f"group {each}" for each in consumers.groups)]) or "anyone whom RBAC allows"
    yield "One use", f"by {users}, within {spec.expires_after_seconds} s of the approval"
    if weaker := sorted({each for demand in spec.evidence for each in demand.allow}):
        yield "Allows", f"weaker evidence: {', '.join(weaker)}"
    if tool.status.holdout_attempts_left is not None:
        yield "Holdout", f"{tool.status.holdout_attempts_left} attempt(s) left"


def _progress(tool: EarnedTool) -> Facts:
    status = tool.status
    for vote in status.votes:
        yield "Chosen", f"{vote.choice.candidate}, by {vote.by}" + (f": {vote.reason}" if vote.reason else "")
    if minted := status.capability:
        used = f"used by {minted.used_by} at {minted.used_at}" if minted.used_by else f"until {minted.expires_at}"
        yield "Tool", f"{minted.tool}, {used}"
    yield from (("Temporary", f"{each.change}: {each.state}, due {each.until}") for each in status.temporary)


def _next(tool: EarnedTool, weighed: Weighing | None) -> Facts:
    status, where = tool.status, f"-n {tool.metadata.namespace}"
    name = tool.metadata.name
    if status.receipt:
        yield "Receipt", f"proofplane receipt get {tool.reference} {where}"
    elif status.phase == ToolPhase.MINTED:
        yield "Next", f"proofplane tool use {name} {where}"
    elif status.phase == ToolPhase.AWAITING_DECISION and status.offer and weighed:
        tighter = {key: value for key, value in weighed.budget.items() if value != tool.spec.budget.get(key)}
        given = (("budget", tighter), ("prefer", weighed.preferences))
        flags = "".join(f" --{flag} {key}={value!r}" for flag, numbers in given for key, value in numbers.items())
        for each in weighed.ranking:
            yield "Choose", f"proofplane tool choose {name} {each} {where} --digest {status.offer.digest[:16]}{flags}"
        yield "Reject", f"proofplane reject tool/{name} {where}"
    elif status.phase == ToolPhase.AWAITING_DECISION:
        yield "Next", f"{tool.spec.approvers.quorum} approver(s) must agree: proofplane tool show {name} {where}"
    elif not tool.spec.candidates and status.reason in ("AwaitingProposal", ToolVerdict.NOT_EARNED):
        yield "Next", f"proofplane tool propose {name} {where} -f FILE"


def _numbers(numbers: dict[str, float]) -> str:
    return ", ".join(f"{key}={value:.10g}" for key, value in numbers.items())


def _labelled(facts: Iterable[tuple[str, str]], indent: str) -> list[str]:
    return layout.facts(facts, 11, indent)
