"""Compares the helpers, fixtures and imports that tests rely on."""

from collections.abc import Iterator, Sequence, Set

from proofplane.api.integrity import Finding
from proofplane.rules.integrity.edits import changed_excuses, edits, place
from proofplane.rules.integrity.facts import Kind, Role, Unit, pair, weaker


def changed_support(
    old: Sequence[Unit], new: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]], shared: Set[str]
) -> Iterator[Finding]:
    pairs, removed, added = pair(
        [unit for unit in old if unit.role is not Role.TEST],
        [unit for unit in new if unit.role is not Role.TEST],
        lambda helper: (place(helper), helper.role is Role.IMPORT, helper.fingerprint),
        lambda helper: (place(helper), helper.role is Role.IMPORT),
        lambda helper: None if helper.role is Role.IMPORT else (helper.name, helper.fingerprint),
        lambda helper: None if helper.role is Role.IMPORT else (helper.file, helper.fingerprint),
    )
    for before, after in pairs:
        yield from edits(before, after, "ImportRedirected" if after.role is Role.IMPORT else "HelperChanged")
    hosts = {after.file for before, after in tests if before.file == after.file}
    left = [was for was, now in pairs if was.role is Role.FIXTURE and was.file != now.file and was.file in hosts]
    yield from _lost_helpers(removed + left, new, tests, shared)
    yield from _redirected_by_a_move(old, new, tests)
    known = {(unit.name, unit.fingerprint) for unit in old}
    yield from _intruding_helpers([unit for unit in added if (unit.name, unit.fingerprint) not in known], tests, shared)


def _redirected_by_a_move(
    old: Sequence[Unit], new: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]]
) -> Iterator[Finding]:
    was, now = ({(unit.file, unit.name): unit for unit in side if unit.role is Role.IMPORT} for side in (old, new))
    for before, after in tests:
        for name in _outside_names(before) if before.file != after.file else ():
            if (before.file, name) in was and (after.file, name) in now:
                yield from edits(was[before.file, name], now[after.file, name], "ImportRedirected")


def _outside_names(unit: Unit) -> set[str]:
    """The names that a unit reads before it binds them. Its parameters are among them: they name fixtures."""
    outside: set[str] = set()
    local: set[str] = set()
    for fact in unit.facts:
        outside |= fact.reads - local
        if not fact.key.startswith("parameter "):
            local |= fact.writes
    return outside


def _lost_helpers(
    removed: Sequence[Unit], new: Sequence[Unit], tests: Sequence[tuple[Unit, Unit]], shared: Set[str]
) -> Iterator[Finding]:
    used = {(unit.file, name) for unit in new for name in _outside_names(unit)}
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
    used = {(after.file, name) for before, after in tests for name in _outside_names(before)}
    served = {(after.file, group) for _, after in tests for group in ("", after.group)}
    for helper in added:
        yield from changed_excuses(Unit(helper.role, helper.file, helper.name, helper.line), helper)
        if helper.role is Role.FIXTURE and not helper.of(Kind.SKIP):
            intrudes = (helper.file, helper.group) in served or (helper.file in shared and not helper.group)
        else:
            overrides = helper.name.startswith(("assert", "fail")) and (helper.file, helper.group) in served
            takes_name = (helper.file, helper.name) in used and not helper.group
            intrudes = helper.role is Role.HELPER and (takes_name or (overrides and bool(helper.group)))
        if intrudes:
            text = helper.facts[0].text if helper.facts else helper.name
            yield weaker("HelperChanged", helper.file, helper.line, f"now applies to existing tests: {text}")
