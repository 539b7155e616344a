"""The verdict of a whole ProofRun, and the phase that follows from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from proofplane.api import limits
from proofplane.api.base import Phase, clip
from proofplane.api.plan import Plan
from proofplane.api.result import CaseResult, Counts, Detail, Outcome, Result, Side, Verdict
from proofplane.rules import old_tests, run_findings, witness
from proofplane.rules.rounds import NOT_RUN, Observed


class Conclusion(NamedTuple):
    verdict: Verdict
    reason: str
    message: str


def no_evidence(reason: str, message: str, plan: Plan | None = None) -> tuple[Result, Detail]:
    return _conclude(Conclusion(Verdict.INCONCLUSIVE, reason, message), plan)


def cancelled(plan: Plan | None) -> tuple[Result, Detail]:
    result, detail = no_evidence(Phase.CANCELLED, "the run was cancelled", plan)
    result.phase = Phase.CANCELLED
    return result, detail


def nothing_to_run(plan: Plan) -> tuple[Result, Detail]:
    if plan.source.head.commit == plan.source.base.commit:
        return _conclude(Conclusion(Verdict.NO_CHANGED_TESTS, "NoChange", "HEAD and BASE are the same commit"), plan)
    return _conclude(Conclusion(Verdict.NO_CHANGED_TESTS, "NoChangedTests", "the change adds or edits no test"), plan)


def decide(plan: Plan, observed: Observed, seeds: Sequence[int]) -> tuple[Result, Detail]:
    first = observed.rounds[0]
    tests, unrelated = witness.judge_cases(plan, observed)
    conclusion = _foreign_source(observed)
    if conclusion:
        tests = [replace(test, verdict=conclusion.verdict, reason=conclusion.reason) for test in tests]
    result, detail = _conclude(conclusion or _from_tests(plan, observed, tests), plan, observed)
    rewritten = old_tests.rewritten(observed)
    tally = Counter(test.verdict for test in tests)
    proving = [test.id for test in tests if test.verdict in (Verdict.WITNESSED, Verdict.SUITE_DELTA)]
    result.judge = plan.judge.model_copy(update={"seeds": list(seeds)})
    result.witnesses = [clip(name, limits.LISTED_CHARACTERS) for name in proving[: limits.LISTED_IN_STATUS]]
    result.counts = Counts(
        changed=len(tests),
        witnessed=len(proving),
        not_witnessed=tally[Verdict.NOT_WITNESSED],
        head_fails=tally[Verdict.HEAD_FAILS],
        inconclusive=tally[Verdict.INCONCLUSIVE],
        unrelated=unrelated,
        rewritten=None if rewritten is None else len(rewritten),
    )
    detail.tests, detail.rewritten = tests, [case.id for case in rewritten or []]
    detail.imported = {Side.HEAD: first.head.imports, Side.BASE: first.base.imports}
    detail.output = {Side.HEAD: first.head.output, Side.BASE: first.base.output}
    return result, detail


def _conclude(conclusion: Conclusion, plan: Plan | None, observed: Observed | None = None) -> tuple[Result, Detail]:
    failed = conclusion.verdict in (Verdict.INCONCLUSIVE, Verdict.HEAD_FAILS)
    result = Result(
        phase=Phase.FAILED if failed else Phase.SUCCEEDED,
        verdict=conclusion.verdict,
        reason=conclusion.reason,
        message=clip(conclusion.message),
    )
    if plan is None:
        return result, Detail()
    findings = run_findings.all_findings(plan, observed)
    result.source, result.judge, result.integrity = plan.source, plan.judge, run_findings.summarise(findings)
    return result, Detail(test_files=plan.test_files, overlay=plan.overlay, findings=findings)


def _foreign_source(observed: Observed) -> Conclusion | None:
    for one in observed.rounds:
        for side, run in zip(Side, one, strict=True):
            if run.foreign:
                return Conclusion(Verdict.INCONCLUSIVE, "ForeignSource", f"on {side.upper()}, {run.foreign}")
    return None


def _from_tests(plan: Plan, observed: Observed, tests: Sequence[CaseResult]) -> Conclusion:
    """The first that applies: HeadFails; Witnessed or SuiteDelta; Inconclusive; NotWitnessed."""
    first, total = observed.rounds[0], _cases(len(tests))

    def having(verdict: Verdict) -> list[CaseResult]:
        return [test for test in tests if test.verdict == verdict]

    if failing := having(Verdict.HEAD_FAILS):
        example = f"{failing[0].id}: {failing[0].head_message}"
        return Conclusion(Verdict.HEAD_FAILS, failing[0].reason, f"{len(failing)} of {total} failed on HEAD; {example}")
    if proving := having(Verdict.WITNESSED):
        verb = "discriminates" if len(proving) == 1 else "discriminate"
        return Conclusion(Verdict.WITNESSED, proving[0].reason, f"{len(proving)} of {total} {verb}")
    if proving := having(Verdict.SUITE_DELTA):
        message = f"the suite differs in {len(proving)} of {total}, but the command has no {{tests}} to isolate them"
        return Conclusion(Verdict.SUITE_DELTA, proving[0].reason, message)
    for side, run in zip(Side, first, strict=True):
        if run.fault:
            return Conclusion(Verdict.INCONCLUSIVE, run.fault.reason, f"on {side.upper()}, {run.fault.message}")
    # A test that neither side ran leaves no doubt about the ones that did run.
    doubtful = [test for test in having(Verdict.INCONCLUSIVE) if not {test.head, test.base} <= NOT_RUN]
    if not plan.product_changed:
        doubtful = [test for test in doubtful if test.reason != Outcome.FLAKY]
    if doubtful:
        return _doubt(doubtful, total)
    if tests and not plan.product_changed:
        return Conclusion(
            Verdict.NOT_WITNESSED, "NoSourceChange", "only tests changed, so both sides are the same code"
        )
    if passing := having(Verdict.NOT_WITNESSED):
        return Conclusion(Verdict.NOT_WITNESSED, "PassesOnBoth", f"{len(passing)} of {total} passed on BASE too")
    if tests:
        return _doubt(tests, total)
    if plan.changes and not first.head.cases:
        return Conclusion(
            Verdict.INCONCLUSIVE, "NoTestsCollected", "the runner found no test in the changed test files"
        )
    return Conclusion(Verdict.NO_CHANGED_TESTS, "NoChangedTests", "the changed files add or affect no test")


def _doubt(tests: Sequence[CaseResult], total: str) -> Conclusion:
    reason = Counter(test.reason for test in tests).most_common(1)[0][0]
    test = next(test for test in tests if test.reason == reason)
    side, said = ("BASE", test.base_message) if test.head == Outcome.PASSED else ("HEAD", test.head_message)
    if reason in (Outcome.FLAKY, "Unconfirmed"):
        said = f"{said} (not repeated in every run)"
    message = f"no usable result for {len(tests)} of {total}; {test.id} on {side}: {said or reason}"
    return Conclusion(Verdict.INCONCLUSIVE, reason, message)


def _cases(count: int) -> str:
    return f"{count} changed case{'' if count == 1 else 's'}"
