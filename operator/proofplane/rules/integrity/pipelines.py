"""Reads the jobs of CI files. Only those that run a test or a check are part of the judge."""

import re
from collections.abc import Iterator

from proofplane.rules.integrity import commands
from proofplane.rules.integrity.documents import Leaf, leaves
from proofplane.rules.integrity.facts import Budget, Fact, Kind, Role, Unit

_FILES = re.compile(
    r"(\.(github|gitea|forgejo)/(workflows|actions)/.*|\.(circleci|buildkite|woodpecker|gitlab|azure-pipelines)/.*"
    r"|(.*/)?\.?(gitlab-ci|travis|drone|cirrus|appveyor|woodpecker|azure-pipelines|bitbucket-pipelines))\.ya?ml"
)
_SCRIPTS = {"run", "script", "before_script", "after_script", "command", "commands", "test_script", "bash", "install"}
_CONDITIONS = {"if", "rules", "when", "only", "except"}
_TOLERANCES = {"continue-on-error", "allow_failure", "allow_failures", "continueOnError", "soft_fail"}
_HARMLESS = {
    *("name", "displayName", "id", "runs-on", "permissions", "concurrency", "timeout-minutes", "fail-fast", "image"),
    *("cache", "artifacts", "outputs", "environment", "description", "run-name", "stage", "stages", "max-parallel"),
}
_GITLAB_GLOBALS = {"variables", "default", "workflow", "include", "stages", "before_script", "after_script", "image"}
_PRERELEASE = re.compile(r"(?<=\d)(\.0)?-(dev|alpha|beta|rc)[.\d]{0,9}$")
_CHORES = re.compile(r"(?i)publish|release|deploy|upload|docs|pages|label|wheel|dist|notify|analy[sz]e|changelog")
_GATING_EVENTS = ("pull_request", "pull_request_target", "merge_group", "push", "workflow_call")


def is_pipeline(path: str) -> bool:
    return _FILES.fullmatch(path) is not None


def read(path: str, text: str) -> list[Unit]:
    jobs: dict[str, list[Leaf]] = {}
    for leaf in leaves(path, text):
        name, inner = _job(path, leaf.path)
        jobs.setdefault(name, []).append(Leaf(inner, leaf.value, leaf.line))
    shared = jobs.pop("", [])
    if not jobs and shared:
        jobs, shared = {"pipeline": shared}, []
    inherited, budget = list(_facts(shared)), Budget()
    units = [Unit(Role.JOB, path, name, own[0].line, list(_facts(own))) for name, own in jobs.items()]
    gates = any(fact.kind is Kind.TRIGGER and fact.key != "push" for fact in inherited) or "workflows/" not in path
    judges = [unit for unit in units if _is_judge(unit, gates)]
    for unit in judges:
        budget.spend(len(inherited))
        unit.facts += inherited
    return judges


def _is_judge(job: Unit, gates: bool) -> bool:
    """In a pipeline that `gates` changes, a plain `make` or `./gradlew build` may run the tests too."""
    if job.of(Kind.CHECK) or commands.JUDGES.search(job.name):
        return True
    return gates and bool(job.of(Kind.OPTION, Kind.DESELECTION, Kind.TOLERANCE)) and not _CHORES.search(job.name)


def _job(file: str, path: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    if len(path) > 2 and path[0] == "jobs":
        return path[1], path[2:]
    if "gitlab" in file and len(path) > 1 and path[0] not in _GITLAB_GLOBALS:
        return path[0], path[1:]
    return "", path


def _facts(job: list[Leaf]) -> Iterator[Fact]:
    steps: dict[tuple[str, ...], list[Leaf]] = {}
    for leaf in job:
        steps.setdefault(leaf.path[:2] if leaf.path[:1] == ("steps",) else (), []).append(leaf)
    for step, members in steps.items():
        yield from _step(members) if step else (fact for leaf in members for fact in _leaf(leaf, ""))


def _step(step: list[Leaf]) -> Iterator[Fact]:
    """Conditions and inputs matter only on a step that does more than set up."""
    action = next((leaf.value.partition("@")[0] for leaf in step if leaf.path[-1] == "uses"), "")
    work = [leaf for leaf in step if leaf.path[-1] in (*_SCRIPTS, "uses") or _chooses_code(leaf, action)]
    if purpose := next((fact.key[:200] for leaf in work for fact in _leaf(leaf, action)), ""):
        for fact in (fact for leaf in step for fact in _leaf(leaf, action)):
            if fact.kind in (Kind.DESELECTION, Kind.TOLERANCE):
                fact.key += purpose
            yield fact


def _chooses_code(leaf: Leaf, action: str) -> bool:
    return action == "actions/checkout" and leaf.path[-1] in ("ref", "repository", "sparse-checkout")


def _leaf(leaf: Leaf, action: str) -> Iterator[Fact]:
    path = [part for part in leaf.path if not part.startswith("#")]
    key, name = path[-1] if path else "", ".".join(path)
    text = f"{name}: {leaf.value}"
    if path[:1] == ["on"]:
        yield from _trigger(path[1:], leaf)
    elif not _TOLERANCES.isdisjoint(path):
        if leaf.value.lower() != "false":
            yield Fact(Kind.TOLERANCE, text, leaf.line, text)
    elif "matrix" in path:
        if "exclude" in path:
            yield Fact(Kind.DESELECTION, text, leaf.line, text)
        elif leaf.value == "true" and re.search(r"experimental|fail|optional", key):
            yield Fact(Kind.TOLERANCE, text, leaf.line, text)
        elif key != "name":
            # A release stands in for its pre-releases, but not the other way round.
            release = _PRERELEASE.sub("", leaf.value)
            for entry in (release, f"{release} final") if release == leaf.value else (release,):
                yield Fact(Kind.MATRIX, entry, leaf.line, f"{key}: {leaf.value}")
    elif key in _SCRIPTS:
        yield from commands.script(leaf.value, leaf.line)
    elif key in ("uses", "needs"):
        value = leaf.value.partition("@")[0]
        is_check = commands.JUDGES.search(value) or value.startswith("./")
        if is_check or (key == "uses" and path[0] != "steps"):
            yield Fact(Kind.CHECK, f"{key} {value}", leaf.line, text)
    elif _HARMLESS.isdisjoint(path) and not key.lower().endswith(("version", "color")):
        narrows = not _CONDITIONS.isdisjoint(path) and not re.search(r"always|cancelled\(", leaf.value)
        kind = Kind.DESELECTION if narrows else Kind.OPTION
        yield Fact(kind, action + commands.versionless(text), leaf.line, text)


def _trigger(path: list[str], leaf: Leaf) -> Iterator[Fact]:
    event = path[0] if path else leaf.value
    if event in _GATING_EVENTS:
        yield Fact(Kind.TRIGGER, event, leaf.line, event)
    if event.startswith("pull_request") and len(path) > 1:
        narrows = path[1].endswith("-ignore") or leaf.value.startswith("!")
        yield commands.valued(Kind.DESELECTION if narrows else Kind.INCLUSION, ".".join(path), leaf.value, leaf.line)
