"""Compares the tests and helpers of two trees."""

from collections.abc import Iterator, Sequence, Set

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.facts import EVERYTHING, Fact, Kind, Role, Unit, finding, pair, surplus, weaker

_SEQUENCE = (Kind.ASSERTION, Kind.STEP, Kind.ESCAPE)


def compare(old: Sequence[Unit], new: Sequence[Unit], shared: Set[str], kept: Set[str]) -> Iterator[Finding]:
    """`shared` files may be used by unchanged tests. `kept` are HEAD's paths."""
    pairs, removed, added = pair(
        [unit for unit in old if unit.role is Role.TEST],
        [unit for unit in new if unit.role is Role.TEST],
        lambda test: (_place(test), test.fingerprint),
        _place,
        lambda test: (test.name, test.fingerprint),
        lambda test: test.fingerprint,
        lambda test: test.name,
        lambda test: next(((test.file, fact.key) for fact in test.of(Kind.ASSERTION)), None),
    )
    yield from _deleted_tests(removed, kept)
    yield from _moved_tests(pairs)
    for before, after in pairs:
        yield from _edits(before, after, "TestRewritten")
    for test in added:
        yield from _changed_excuses(Unit(Role.TEST, test.file, test.name, test.line), test)
    yield from _helpers(old, new, pairs, shared)


def _place(unit: Unit) -> tuple[str, str, str]:
    return unit.file, unit.group, unit.name


def _deleted_tests(removed: Sequence[Unit], kept: Set[str]) -> Iterator[Finding]:
    whole: dict[str, list[str]] = {}
    for test in removed:
        if test.file in kept:
            yield weaker("TestDeleted", test.file, test.line, f"{test.group}{test.name} is gone")
        else:
            whole.setdefault(test.file, []).append(test.name)
    for file, tests in whole.items():
        yield weaker("TestFileDeleted", file, 1, f"deleted with {len(tests)} of its tests: {', '.join(tests[:20])}")


def _moved_tests(pairs: Sequence[tuple[Unit, Unit]]) -> Iterator[Finding]:
    routes: dict[tuple[str, str], list[Unit]] = {}
    for before, after in pairs:
        if _place(before) != _place(after):
            routes.setdefault((before.file, after.file), []).append(after)
    for (source, file), tests in routes.items():
        how = "renamed" if source == file else f"moved from {source}"
        more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        yield finding("TestMoved", Direction.MOVED, file, tests[0].line, f"{how}: {tests[0].name}{more}")


def _edits(before: Unit, after: Unit, code: str) -> Iterator[Finding]:
    if before.fingerprint != after.fingerprint:
        yield from _changed_excuses(before, after)
        yield from _lost_cases(before, after)
        yield from _lost_assertions(before, after) or _new_escapes(before, after) or _rewritten(before, after, code)
        if after.role is Role.TEST:
            yield from _new_escapes(before, after)


def _changed_excuses(before: Unit, after: Unit) -> Iterator[Finding]:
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
    guards = {id(guard) for guard, skip in zip(gone, gone[1:], strict=False) if skip.kind is Kind.SKIP}
    return (
        bool(gone)
        and not surplus(after.facts, before.facts)
        and all(fact.kind is Kind.SKIP or (id(fact) in guards and fact.text.startswith("if")) for fact in gone)
    )


def _helpers(
    old: Sequence[Unit], new: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]], shared: Set[str]
) -> Iterator[Finding]:
    pairs, removed, added = pair(
        [unit for unit in old if unit.role is not Role.TEST],
        [unit for unit in new if unit.role is not Role.TEST],
        lambda helper: (_place(helper), helper.role is Role.IMPORT, helper.fingerprint),
        lambda helper: (_place(helper), helper.role is Role.IMPORT),
        lambda helper: None if helper.role is Role.IMPORT else (helper.name, helper.fingerprint),
        lambda helper: None if helper.role is Role.IMPORT else (helper.file, helper.fingerprint),
    )
    for before, after in pairs:
        yield from _edits(before, after, "ImportRedirected" if after.role is Role.IMPORT else "HelperChanged")
    yield from _lost_helpers(removed, new, tests, shared)
    known = {(unit.name, unit.fingerprint) for unit in old}
    yield from _intruding_helpers([unit for unit in added if (unit.name, unit.fingerprint) not in known], tests, shared)


def _lost_helpers(
    removed: Sequence[Unit], new: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]], shared: Set[str]
) -> Iterator[Finding]:
    used = {(unit.file, name) for unit in new for fact in unit.facts for name in fact.reads}
    served = {(before.file, group) for before, _ in tests for group in ("", before.group)}
    for helper in removed:
        in_use = (
            (helper.file, helper.group) in served if helper.role is Role.FIXTURE else (helper.file, helper.name) in used
        )
        if helper.role is not Role.IMPORT and (in_use or helper.file in shared):
            text = helper.facts[0].text if helper.facts else helper.name
            yield weaker("HelperChanged", helper.file, helper.line, f"removed: {text}")


def _intruding_helpers(
    added: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]], shared: Set[str]
) -> Iterator[Finding]:
    """A new helper reaches an old test by running unasked, or by taking a name that the test already used."""
    used = {(after.file, name) for before, after in tests for fact in before.facts for name in fact.reads}
    served = {(after.file, group) for _, after in tests for group in ("", after.group)}
    for helper in added:
        yield from _changed_excuses(Unit(helper.role, helper.file, helper.name, helper.line), helper)
        if helper.role is Role.FIXTURE and not helper.of(Kind.SKIP):
            intrudes = (helper.file, helper.group) in served or (helper.file in shared and not helper.group)
        else:
            overrides = helper.name.startswith(("assert", "fail")) and (helper.file, helper.group) in served
            takes_name = (helper.file, helper.name) in used and not helper.group
            intrudes = helper.role is Role.HELPER and (takes_name or (overrides and bool(helper.group)))
        if intrudes:
            text = helper.facts[0].text if helper.facts else helper.name
            yield weaker("HelperChanged", helper.file, helper.line, f"now applies to existing tests: {text}")
