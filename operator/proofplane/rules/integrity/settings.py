"""Compares the jobs and settings of two trees."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.facts import Fact, Kind, Role, Unit, finding, pair, surplus, weaker

_WEAKER, _MOVED, _STRONGER = Direction.WEAKER, Direction.MOVED, Direction.STRONGER
_ADDED = {
    Kind.OPTION: ("ConfigurationChanged", _WEAKER),
    Kind.CHECK: ("CheckAdded", _STRONGER),
    Kind.INCLUSION: ("SelectionWidened", _STRONGER),
    Kind.DESELECTION: ("DeselectionAdded", _WEAKER),
    Kind.TOLERANCE: ("FailureTolerated", _WEAKER),
    Kind.TRIGGER: ("CheckAdded", _STRONGER),
    Kind.MATRIX: ("CheckAdded", _STRONGER),
    Kind.PLUGIN: ("PluginChanged", _WEAKER),
}
_REMOVED = {
    Kind.OPTION: ("ConfigurationChanged", _WEAKER),
    Kind.CHECK: ("CheckRemoved", _WEAKER),
    Kind.INCLUSION: ("DeselectionAdded", _WEAKER),
    Kind.DESELECTION: ("SelectionWidened", _STRONGER),
    Kind.TOLERANCE: ("ToleranceRemoved", _STRONGER),
    Kind.TRIGGER: ("TriggerRemoved", _WEAKER),
    Kind.MATRIX: ("MatrixEntryRemoved", _WEAKER),
    Kind.PLUGIN: ("PluginChanged", _WEAKER),
}


def compare(old: Sequence[Unit], new: Sequence[Unit], unchanged: Callable[[], list[Unit]]) -> Iterator[Finding]:
    """`unchanged` gives the settings that the change leaves alone, which a new threshold may override."""
    pairs, removed, added = pair(
        old,
        new,
        lambda unit: (unit.file, unit.name),
        lambda unit: unit.fingerprint if unit.role is Role.JOB else None,
        lambda unit: (unit.group, unit.name),
        lambda unit: next((fact.key for fact in unit.of(Kind.CHECK) if unit.role is Role.JOB), None),
    )
    pairs += [(unit, replace(unit, facts=[])) for unit in removed if unit.role is Role.SETTINGS]
    pairs += [(replace(unit, facts=[]), unit) for unit in added if unit.role is Role.SETTINGS]
    for before, after in pairs:
        yield from _edits(before, after)
    for job in removed:
        if job.role is Role.JOB:
            yield weaker("JobRemoved", job.file, job.line, f"{job.name} is gone, or no longer checks anything")
    for job in added:
        if job.role is Role.JOB:
            yield finding("JobAdded", _STRONGER, job.file, job.line, f"{job.name} is new")
            yield from (
                weaker("FailureTolerated", job.file, f.line, f"added: {f.text}") for f in job.of(Kind.TOLERANCE)
            )
    yield from _narrowed_coverage(old, new)
    yield from _changed_thresholds(old, new, unchanged)


def _edits(before: Unit, after: Unit) -> Iterator[Finding]:
    old, new = ({(fact.kind, fact.key): fact for fact in unit.facts} for unit in (before, after))
    limited, still_limited = ({f.key.partition(" ")[0] for f in unit.of(Kind.INCLUSION)} for unit in (before, after))
    for (kind, key), fact in new.items():
        if kind in _ADDED and (kind, key) not in old:
            narrows = kind is Kind.INCLUSION and key.partition(" ")[0] not in limited  # The default was everything.
            code, direction = _ADDED[Kind.DESELECTION if narrows else kind]
            yield finding(code, direction, after.file, fact.line, f"added: {fact.text}")
    for (kind, key), fact in old.items():
        if kind in _REMOVED and (kind, key) not in new:
            lifted = key.startswith("pull_request.") and key.partition(" ")[0] not in still_limited
            yield finding(
                *_REMOVED[Kind.DESELECTION if lifted else kind], before.file, fact.line, f"removed: {fact.text}"
            )
    if before.file != after.file:
        yield finding("ConfigurationMoved", _MOVED, after.file, after.line, f"{after.name} came from {before.file}")


def _pooled(units: Sequence[Unit], kind: Kind) -> list[tuple[str, Fact]]:
    return [(unit.file, fact) for unit in units for fact in unit.of(kind)]


def _alone(units: Sequence[Unit], others: Sequence[Unit], kind: Kind) -> list[tuple[str, Fact]]:
    known = {fact.key for _, fact in _pooled(others, kind)}
    return [(file, fact) for file, fact in _pooled(units, kind) if fact.key not in known]


def _narrowed_coverage(old: Sequence[Unit], new: Sequence[Unit]) -> Iterator[Finding]:
    for file, fact in _alone(new, old, Kind.UNMEASURED):
        yield weaker("CoverageNarrowed", file, fact.line, f"added: {fact.text}")
    for file, fact in _alone(old, new, Kind.MEASURED):
        yield weaker("CoverageNarrowed", file, fact.line, f"removed: {fact.text}")


def _thresholds(units: Sequence[Unit], others: Sequence[Unit]) -> dict[str, list[tuple[float, str, Fact]]]:
    """By metric, highest first: the thresholds that the others do not have in the same place."""
    placed = [
        [(file, replace(fact, key=f"{fact.key} {file} {fact.text}")) for file, fact in _pooled(side, Kind.THRESHOLD)]
        for side in (units, others)
    ]
    alone = set(map(id, surplus((fact for _, fact in placed[0]), (fact for _, fact in placed[1]))))
    metrics: dict[str, list[tuple[float, str, Fact]]] = {}
    for file, fact in placed[0]:
        if id(fact) in alone:
            metric, value, _ = fact.key.split(" ", 2)
            metrics.setdefault(metric, []).append((float(value), file, fact))
    return {metric: sorted(found, key=lambda each: -each[0]) for metric, found in metrics.items()}


def _changed_thresholds(
    old: Sequence[Unit], new: Sequence[Unit], unchanged: Callable[[], list[Unit]]
) -> Iterator[Finding]:
    gone, fresh = _thresholds(old, new), _thresholds(new, old)
    for metric, found in gone.items():
        for _, file, fact in found[len(fresh.get(metric, [])) :]:
            yield weaker("ThresholdRemoved", file, fact.line, fact.text)
    standing = _thresholds([*old, *unchanged()], []) if fresh else {}
    for metric, found in fresh.items():
        replaced = gone.get(metric, [])
        for index, (value, file, fact) in enumerate(found):
            was = (replaced[index : index + 1] or standing.get(metric) or [(-1.0, file, fact)])[0][0]
            message = f"{fact.text}; it was {was:g}" if was >= 0 else fact.text
            if value == was:
                yield finding("ThresholdMoved", _MOVED, file, fact.line, message)
            elif value < was:
                yield weaker("ThresholdLowered", file, fact.line, message)
            else:
                yield finding("ThresholdRaised", _STRONGER, file, fact.line, message)
