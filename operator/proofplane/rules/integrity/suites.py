"""Compares the tests and helpers of two trees."""

from collections.abc import Iterator, Sequence, Set

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.edits import changed_excuses, edits, place
from proofplane.rules.integrity.facts import Kind, Role, Unit, finding, pair, weaker
from proofplane.rules.integrity.support import changed_support


def compare(old: Sequence[Unit], new: Sequence[Unit], shared: Set[str], kept: Set[str]) -> Iterator[Finding]:
    """`shared` files may be used by unchanged tests. `kept` are HEAD's paths."""
    pairs, removed, added = pair(
        [unit for unit in old if unit.role is Role.TEST],
        [unit for unit in new if unit.role is Role.TEST],
        lambda test: (place(test), test.fingerprint),
        place,
        lambda test: (test.name, test.fingerprint),
        lambda test: test.fingerprint,
        lambda test: test.name,
        lambda test: next(((test.file, fact.key) for fact in test.of(Kind.ASSERTION)), None),
    )
    yield from _deleted_tests(removed, kept)
    yield from _moved_tests(pairs)
    for before, after in pairs:
        if before.fingerprint != after.fingerprint and _is_now_a_case(before, after):
            yield from changed_excuses(before, after)
        else:
            yield from edits(before, after, "TestRewritten")
    for test in added:
        yield from changed_excuses(Unit(Role.TEST, test.file, test.name, test.line), test)
    yield from changed_support(old, new, pairs, shared)


def _is_now_a_case(before: Unit, after: Unit) -> bool:
    """Whether the test became parametrised, and one of its cases is the old test."""
    try:
        return not before.of(Kind.CASE) and any(not any(edits(before, each, "")) for each in after.instances())
    except RecursionError:
        return False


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
        if place(before) != place(after):
            routes.setdefault((before.file, after.file), []).append(after)
    for (source, file), tests in routes.items():
        how = "renamed" if source == file else f"moved from {source}"
        more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        yield finding("TestMoved", Direction.MOVED, file, tests[0].line, f"{how}: {tests[0].name}{more}")
