"""Compares two versions of one test or helper."""

from collections.abc import Iterator
from itertools import pairwise

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.facts import EVERYTHING, Fact, Kind, Role, Unit, finding, surplus, weaker

_SEQUENCE = (Kind.ASSERTION, Kind.STEP, Kind.ESCAPE)


def place(unit: Unit) -> tuple[str, str, str]:
    return unit.file, unit.group, unit.name


def edits(before: Unit, after: Unit, code: str) -> Iterator[Finding]:
    if before.fingerprint != after.fingerprint:
        yield from changed_excuses(before, after)
        yield from _lost_cases(before, after)
        yield from _lost_assertions(before, after) or _new_escapes(before, after) or _rewritten(before, after, code)
        if after.role is Role.TEST:
            yield from _new_escapes(before, after)


def changed_excuses(before: Unit, after: Unit) -> Iterator[Finding]:
    """Skips and expected failures."""
    for kind, stem in ((Kind.SKIP, "Skip"), (Kind.EXPECTED_FAILURE, "ExpectedFailure")):
        gone, fresh = surplus(before.of(kind), after.of(kind)), surplus(after.of(kind), before.of(kind))
        for fact in fresh:
            yield weaker(
                "SkipChanged" if gone and kind is Kind.SKIP else f"{stem}Added", after.file, fact.line, fact.text
            )
        for fact in [] if fresh and kind is Kind.SKIP else gone:
            yield finding(f"{stem}Removed", Direction.STRONGER, before.file, fact.line, fact.text)


def _lost_cases(before: Unit, after: Unit) -> Iterator[Finding]:
    if gone := surplus(before.of(Kind.CASE), after.of(Kind.CASE)):
        code = "CaseChanged" if surplus(after.of(Kind.CASE), before.of(Kind.CASE)) else "CaseRemoved"
        yield weaker(code, before.file, gone[0].line, f"{after.name} loses {len(gone)} of its cases: {gone[0].text}")


def _lost_assertions(before: Unit, after: Unit) -> list[Finding]:
    old, new = before.of(Kind.ASSERTION), after.of(Kind.ASSERTION)
    gone, fresh = surplus(old, new), surplus(new, old)
    changed = [
        weaker("AssertionChanged", after.file, now.line, f"{after.name}: {was.text[:90]} became {now.text}")
        if was.text != now.text
        else weaker("AssertionChanged", after.file, now.line, f"{after.name}: changed in or around {now.text}")
        for was, now in zip(gone, fresh, strict=False)
    ]
    removed = gone[len(fresh) :]
    return changed + [weaker("AssertionRemoved", before.file, f.line, f"{after.name}: {f.text}") for f in removed]


def _new_escapes(before: Unit, after: Unit) -> list[Finding]:
    """An early return or a swallowed exception, ahead of something that was there or around it."""
    fresh = surplus(after.of(Kind.ESCAPE), before.of(Kind.ESCAPE)) if after.role is Role.TEST else []
    _, extension = _inserted(before, after)
    harmless = set(map(id, extension))
    return [
        weaker("EscapeAdded", after.file, f.line, f"{after.name}: {f.text}") for f in fresh if id(f) not in harmless
    ]


def _inserted(before: Unit, after: Unit) -> tuple[Fact | None, list[Fact]]:
    """The first statement that disturbs the old ones, and those that only follow them."""
    old, new = before.of(*_SEQUENCE), after.of(*_SEQUENCE)
    position, written = 0, dict[str, Fact]()
    for index, fact in enumerate(new):
        if position == len(old):
            return None, new[index:]
        if fact.key != old[position].key:
            written |= dict.fromkeys(fact.writes, fact)
            continue
        if culprit := next((written[name] for name in (EVERYTHING, *sorted(fact.reads)) if name in written), None):
            return culprit, []
        for name in fact.writes:
            written.pop(name, None)
        position += 1
    return (old[position] if position < len(old) else None), []


def _rewritten(before: Unit, after: Unit, code: str) -> list[Finding]:
    old, new = before.of(*_SEQUENCE), after.of(*_SEQUENCE)
    if _only_loses_a_skip(before, after):
        return []
    culprit, extension = _inserted(before, after)
    if after.role is not Role.TEST:  # What follows a helper's last statement still runs before its callers'.
        culprit = culprit or next((fact for fact in extension if fact.kind is not Kind.ASSERTION), None)
    if culprit is None:
        return []
    if not any(culprit is fact for fact in new):
        culprit = next(iter(surplus(new, old)), culprit)
    file = after.file if any(culprit is fact for fact in new) else before.file
    return [weaker(code, file, culprit.line, f"{after.name}: {culprit.text}")]


def _only_loses_a_skip(before: Unit, after: Unit) -> bool:
    """A skip goes together with the `if` that guards it."""
    gone = surplus(before.facts, after.facts)
    guards = {id(guard) for guard, skip in pairwise(gone) if skip.kind is Kind.SKIP}
    return (
        bool(gone)
        and not surplus(after.facts, before.facts)
        and all(fact.kind is Kind.SKIP or (id(fact) in guards and fact.text.startswith("if")) for fact in gone)
    )
