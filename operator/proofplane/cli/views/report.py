"""A finished ProofRun, for people."""

import shlex
from collections.abc import Iterable, Iterator

import click

from proofplane.api.proofrun import ProofRun, ProofRunSpec
from proofplane.api.result import CaseResult, Detail, Outcome, Result, Side, Verdict
from proofplane.cli.terminal import exit_if, line, lines
from proofplane.cli.views import claims_report, layout

_SHOWN = 12
_OUTPUT_LINES = 12
STYLES = {
    Verdict.HEAD_FAILS: ("✗", "red"),
    Verdict.WITNESSED: ("✓", "green"),
    Verdict.SUITE_DELTA: ("~", "yellow"),
    Verdict.INCONCLUSIVE: ("?", "yellow"),
    Verdict.NOT_WITNESSED: ("=", "yellow"),
    Verdict.NO_CHANGED_TESTS: ("-", "yellow"),
}
GATE_FLAGS = {
    "Strict": ["--strict"],
    "Witness": ["--require-witness"],
    "CleanIntegrity": ["--require-clean-integrity"],
    "Advisory": [],
}
_ISOLATION = {
    "Enforced": "one Job a side, network isolation probed",
    "Waived": "one Job a side, network isolation waived by the profile",
    "None": "none: the tests ran on the machine that signed the receipt",
}


def show(run: ProofRun, detail: Detail) -> None:
    status = run.status
    assert status.verdict
    title = click.style(status.verdict, fg=STYLES[status.verdict][1], bold=True)
    blocks = [
        [f"{title}: {line(status.message or '')}"],
        list(_tests(detail.tests)),
        list(_findings(detail)),
        list(_output(status, detail)),
        layout.facts(_facts(run), 15),
    ]
    click.echo(layout.page(blocks))


def exit_if_gate_failed(runs: Iterable[ProofRun]) -> None:
    exit_if(any(run.status.gate and run.status.gate.status == "Failed" for run in runs))


def _findings(detail: Detail) -> Iterator[str]:
    for finding in detail.findings[:_SHOWN]:
        direction = click.style(f"{finding.direction:<8}", fg="red" if finding.direction == "weaker" else None)
        yield f"  {direction} {line(f'{finding.file}:{finding.line} {finding.code}: {finding.message}')}"
    if len(detail.findings) > _SHOWN:
        yield f"  and {len(detail.findings) - _SHOWN} more changes to the judge (-o json lists them all)"


def _tests(tests: list[CaseResult]) -> Iterator[str]:
    for verdict, (mark, colour) in STYLES.items():
        group = [test for test in tests if test.verdict == verdict]
        shown = group[: _SHOWN if verdict != Verdict.NOT_WITNESSED else 4]
        for test in shown:
            yield f"  {click.style(mark, fg=colour)} {line(test.id)}"
            if said := failure(test):
                yield f"      {line(said)}"
        if len(group) > len(shown):
            yield f"  {click.style(mark, fg=colour)} and {len(group) - len(shown)} more (-o json lists them all)"


def failure(test: CaseResult) -> str:
    if test.head != Outcome.PASSED:
        return f"HEAD: {test.head_message or test.head}"
    reason = "" if test.verdict in (Verdict.WITNESSED, Verdict.SUITE_DELTA) else f" ({test.reason})"
    return f"BASE{reason}: {test.base_message or test.base}" if test.base != Outcome.PASSED else ""


def tails(status: Result, detail: Detail) -> Iterator[tuple[str, list[str]]]:
    """Where a side gave no results, its last lines are the only clue."""
    for side in Side:
        if (status.message or "").startswith(f"on {side.upper()},") and detail.output.get(side):
            yield f"Last output on {side.upper()}:", lines(detail.output[side])[-_OUTPUT_LINES:]


def _output(status: Result, detail: Detail) -> Iterator[str]:
    for title, tail in tails(status, detail):
        yield f"  {title}"
        yield from (f"    {each}" for each in tail)


def facts(spec: ProofRunSpec, status: Result) -> Iterator[tuple[str, str]]:
    yield "Regression", f"{status.verdict} ({status.reason})"
    ran = (
        f" ({status.judge.runner}, {len(status.judge.seeds)} run(s) a side)"
        if status.judge and status.judge.seeds
        else ""
    )
    yield "Evidence scope", f"{status.scope}{ran}"
    yield "Integrity", status.integrity.status if status.integrity else "not inspected"
    if gate := status.gate:
        policy = "" if gate.policy == "Advisory" else f" ({gate.policy})"
        yield "Gate", f"{gate.status}{policy}{': ' if gate.unmet else ''}{'; '.join(gate.unmet)}"
    if status.oracle:
        yield "Product oracle", f"{status.oracle.status} ({status.oracle.message})"
    yield from claims_report.facts(spec.claims, status.claims)
    if status.source:
        yield "Compared", f"HEAD {status.source.head_label} with BASE {status.source.base.commit[:12]}"
    if spec.checkout and status.source and (copied := status.source.checkout):
        history = ", which has git history" if copied.history else ""
        yield "Checkout", f"the image's {spec.checkout.path} at {copied.commit[:12]}{history}"
    if status.counts and status.counts.rewritten:
        yield "Expectations", f"this change rewrites {status.counts.rewritten} existing expectation(s)"
    if status.counts and status.counts.unrelated:
        yield "Not counted", f"{status.counts.unrelated} untouched test(s) that are flaky or fail on both sides"
    if status.isolation:
        yield "Isolation", _ISOLATION[status.isolation.network]


def _facts(run: ProofRun) -> Iterator[tuple[str, str]]:
    status = run.status
    yield from facts(run.spec, status)
    if status.receipt:
        local = status.isolation and status.isolation.executor == "Local"
        fetch = f"proofplane receipt get proofrun/{run.metadata.name} -n {run.metadata.namespace}"
        yield "Receipt", status.receipt.name if local else fetch
    if status.source and (command := reproduce(run.spec, status.source.base.commit, status.source.head.commit)):
        yield "Reproduce", command


def reproduce(spec: ProofRunSpec, base: str, head: str) -> str:
    """Empty where `check` has no flags for the same experiment."""
    if spec.patch or spec.checkout:
        return ""
    words = ["proofplane", "check", "--base", base[:12], "--head", head[:12]]
    words += ["--exact-base"] if spec.base_mode == "Exact" else []
    flags = {"tests": "--test", "support_files": "--support-file", "omit": "--omit", "runner": "--runner"}
    flags |= {"test_command": "--test-command", "setup_command": "--setup-command", "runs": "--runs"}
    flags |= {
        "test_timeout_seconds": "--test-timeout",
        "junit_reports": "--junit-reports",
        "timeout_seconds": "--timeout",
    }
    for name, value in spec.model_dump(include=set(flags), exclude_defaults=True, by_alias=False).items():
        for each in value if isinstance(value, list) else [value]:
            words += [flags[name], str(each)]
    for name in ("command", "precondition", "serve_command"):
        if value := getattr(spec.oracle, name, None):
            words += [f"--oracle-{name.replace('_', '-')}", value]
    words += [] if spec.old_tests else ["--no-old-tests"]
    words += GATE_FLAGS[spec.gate]
    return shlex.join(words)
