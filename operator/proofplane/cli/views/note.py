"""A ProofRun's receipt on one screen of Markdown: a reviewer's note, a job summary and a pull request's comment.

Text that a change or a spec chose appears only as code, where no forge makes a link or a mention of it. Every part
is capped, which keeps the whole far below a comment's limit.
"""

import re
from collections.abc import Iterator

from proofplane.api.base import clip
from proofplane.api.errors import InputError
from proofplane.api.result import Detail, Result, Verdict
from proofplane.cli.terminal import line
from proofplane.cli.views import markdown, report
from proofplane.receipts.proofrun import Proof
from proofplane.receipts.statement import Receipt

_ROWS = 5
_CLAIMS = 3
_WIDTH = 160
_COMMAND_WIDTH = 600
_URL = re.compile(r"https?://[-\w.~:/?#@!$&*+,;=%]{1,500}", re.ASCII)
_SCOPES = {
    "SubmittedJudge": "The tests came with the change and ran beside its code, which can forge their report.",
    "ProductOracle": "An oracle outside the change's reach also ran, and speaks only for what it checks.",
}


def render(receipt: Receipt[Proof], detail: Detail | None = None, run_url: str | None = None) -> str:
    """Without the detail, the only tests named are the witnesses that the receipt itself lists."""
    proof = receipt.statement.predicate
    result = proof.result
    blocks = [
        _heading(result),
        markdown.span(_short(result.message or "", 2 * _WIDTH)),
        *_tests(result, detail),
        *_findings(result),
        *(_tails(result, detail) if detail else ()),
        "\n".join(_facts(proof)),
        _reproduction(proof),
        _scope_limit(result),
        f"Receipt {markdown.span(f'sha256:{receipt.sha256}')}{_link(run_url)}",
    ]
    return "\n\n".join(filter(None, blocks))


def render_error(cause: str, head: str, run_url: str | None) -> str:
    """Takes the place of an earlier note, which must not go on standing for this commit."""
    told = markdown.span(_short(cause, _COMMAND_WIDTH))
    return f"### Proofplane: no result\n\n{told}\n\nThere is no evidence for {markdown.span(head)}{_link(run_url)}"


def _heading(result: Result) -> str:
    """A witness never stands alone above something that qualifies it."""
    parts = [str(result.verdict)]
    parts += ["the judge needs review"] if result.integrity and result.integrity.status != "Clean" else []
    parts += [f"gate {result.gate.status.lower()}"] if result.gate and result.gate.status != "NotRequested" else []
    return f"### Proofplane: {', '.join(parts)}"


def _tests(result: Result, detail: Detail | None) -> Iterator[str]:
    total = result.counts.changed if result.counts else 0
    if detail is None:
        yield from _table(["Fails on BASE, passes on HEAD"], [[name] for name in result.witnesses], total)
        return
    order = list(report.STYLES)
    tests = sorted(detail.tests, key=lambda test: order.index(test.verdict))[:_ROWS]
    rows = [[test.id, test.verdict, report.failure(test) or "passes on both sides"] for test in tests]
    yield from _table(["Changed test", "Verdict", "Result"], rows, total)


def _findings(result: Result) -> Iterator[str]:
    if integrity := result.integrity:
        weaker = (each for each in integrity.findings if each.direction == "weaker")
        rows = [[f"{each.file}:{each.line}", f"{each.code}: {each.message}"] for each in weaker]
        yield from _table(["The judge may be weaker in", "Finding"], rows, integrity.weaker, "finding(s)")


def _table(headings: list[str], rows: list[list[str]], total: int, noun: str = "changed test(s)") -> Iterator[str]:
    if shown := [[markdown.code(_short(cell)) for cell in row] for row in rows[:_ROWS]]:
        yield markdown.table(headings, *shown)
        if total > len(shown):
            yield f"And {total - len(shown)} more {noun}."


def _tails(result: Result, detail: Detail) -> Iterator[str]:
    for title, tail in report.tails(result, detail):
        yield f"{title}\n\n{markdown.block(map(_short, tail))}"


def _facts(proof: Proof) -> Iterator[str]:
    facts = list(report.facts(proof.spec, proof.result))
    claims = [fact for fact in facts if fact[0] == "Claim"]
    facts = [fact for fact in facts if fact[0] != "Claim"] + claims[:_CLAIMS]
    facts += [("Claims", f"and {len(claims) - _CLAIMS} more")] if len(claims) > _CLAIMS else []
    yield from (f"- **{name}:** {markdown.span(_short(value, 2 * _WIDTH))}" for name, value in facts)


def _reproduction(proof: Proof) -> str:
    source = proof.result.source
    command = line(report.reproduce(proof.spec, source.base.commit, source.head.commit)) if source else ""
    # Part of a command would be another experiment.
    return markdown.block([command]) if 0 < len(command) <= _COMMAND_WIDTH else ""


def _scope_limit(result: Result) -> str:
    shown = {
        Verdict.WITNESSED: "This shows that these tests tell these two commits apart, and holds for no other commit.",
        Verdict.SUITE_DELTA: "The whole suite ran, so this is no witness, and it holds for no other commit.",
    }.get(result.verdict or Verdict.INCONCLUSIVE, "This run is no evidence of a fix.")
    parts = [shown, "It does not show that the change is correct or fit to merge.", _SCOPES.get(result.scope or "")]
    if result.isolation and result.isolation.executor == "Local":
        parts.append("Whoever ran it held the signing key.")
    return f"**Scope limit.** {' '.join(filter(None, parts))}"


def _link(url: str | None) -> str:
    if url is not None and not _URL.fullmatch(url):
        raise InputError(f"the run's URL {url!r} is not a plain http or https address")
    return f" · [Run](<{url}>)" if url else ""


def _short(text: str, width: int = _WIDTH) -> str:
    """Cut in the middle: a long test id differs from its neighbours at the end."""
    text = line(text)
    return text if len(text) <= width else clip(text, width - width // 3) + text[-(width // 3) :]
