"""The form into which every file is read, so that comparison knows no language."""

import hashlib
import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from proofplane.api import limits
from proofplane.api.base import clip
from proofplane.api.integrity import Direction, Finding

MAX_DEPTH = limits.INSPECTED_DEPTH
FAILURE_LIST = re.compile(r"x_?fail|(known|expected|allowed)[-_]?(fail|bad|broken|bugs)|failing|flaky|quarantin", re.I)
SKIP_LIST = re.compile(rf"{FAILURE_LIST.pattern}|skip|ignore|exclude|disabled|unsupported|(black|deny)_?list", re.I)
# Reaches code without going through the test's own variables.
PATCHES = re.compile(r"patch|mock|stub|spyOn|setattr|setenv|environ|\bexec\b|\beval\b|globals|sys\.modules", re.I)
EVERYTHING = "*"


class Kind(Enum):
    ASSERTION = auto()
    STEP = auto()
    CASE = auto()
    SKIP = auto()
    ESCAPE = auto()
    EXPECTED_FAILURE = auto()

    OPTION = auto()
    CHECK = auto()
    INCLUSION = auto()
    DESELECTION = auto()
    TOLERANCE = auto()
    TRIGGER = auto()
    MATRIX = auto()
    PLUGIN = auto()
    THRESHOLD = auto()
    MEASURED = auto()
    UNMEASURED = auto()


class Role(Enum):
    TEST = auto()
    HELPER = auto()
    IMPORT = auto()
    FIXTURE = auto()  # Takes effect without being named: setUp, beforeEach, a statement at the top of a file.
    JOB = auto()
    SETTINGS = auto()


@dataclass(slots=True)
class Fact:
    kind: Kind
    key: str  # Equal for two spellings of the same thing.
    line: int
    text: str
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()


@dataclass(eq=False)
class Unit:
    """A test, a helper, a CI job or a tool's settings."""

    role: Role
    file: str
    name: str
    line: int
    facts: list[Fact] = field(default_factory=list)
    group: str = ""  # The class or describe block around it.
    instances: Callable[[], Iterable["Unit"]] = tuple  # A parametrised test, written out for one case at a time.

    @cached_property
    def fingerprint(self) -> str:
        return digest(*(f"{fact.kind.name} {fact.key}" for fact in self.facts))

    def of(self, *kinds: Kind) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind in kinds]


class Budget:
    """Bounds what one file may expand to, through YAML aliases or what a group passes on to its members."""

    def __init__(self) -> None:
        self._left = limits.INSPECTED_VALUES

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise ValueError("it expands too far")


def mutated(names: Iterable[str], callee: str) -> frozenset[str]:
    """What a call made for its effect may alter: its receiver and its variables, but no function or class."""
    receiver, dot, _ = callee.partition(".")
    if receiver in ("print", "console"):
        return frozenset()
    return frozenset(name for name in names if (dot if name == receiver else not name[0].isupper()))


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()


def finding(code: str, direction: Direction, file: str, line: int, message: str) -> Finding:
    printable = "".join(c if c.isprintable() else "?" for c in " ".join(message[:1000].split()))
    return Finding(
        code=code,
        file=clip(file, limits.LISTED_CHARACTERS),
        line=max(line, 1),
        direction=direction,
        message=clip(printable, 240),
    )


def weaker(code: str, file: str, line: int, message: str) -> Finding:
    return finding(code, Direction.WEAKER, file, line, message)


def surplus(facts: Iterable[Fact], others: Iterable[Fact]) -> list[Fact]:
    """The facts that have no twin among the others, counting repeats."""
    twins = Counter((fact.kind, fact.key) for fact in others)
    alone = []
    for fact in facts:
        twins[fact.kind, fact.key] -= 1
        if twins[fact.kind, fact.key] < 0:
            alone.append(fact)
    return alone


def pair(
    old: Sequence[Unit], new: Sequence[Unit], *keys: Callable[[Unit], Hashable]
) -> tuple[list[tuple[Unit, Unit]], list[Unit], list[Unit]]:
    """Pairs, removed and added units. Each key is tried on what the earlier ones left; None matches nothing."""
    successors: dict[Unit, Unit] = {}
    for key in keys:
        waiting: dict[Hashable, deque[Unit]] = {}
        for unit in new:
            waiting.setdefault(key(unit), deque()).append(unit)
        waiting.pop(None, None)
        for unit in old:
            if queue := waiting.get(key(unit)):
                successors[unit] = queue.popleft()
        taken = set(successors.values())
        old, new = [unit for unit in old if unit not in successors], [unit for unit in new if unit not in taken]
    return list(successors.items()), list(old), list(new)
