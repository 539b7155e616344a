"""What a sandbox reports about one step. Code under test can write any of it, so all of it is checked as input."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Base64Bytes, Base64Str, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from proofplane.api import limits
from proofplane.api.base import explain, most_values
from proofplane.api.errors import NoEvidenceError
from proofplane.rules.masking import Mask, hide_tokens

ADAPTER_PREFIXES = ("PROOFPLANE_RESULT=", "COUNTERPROOF_RESULT=", "EVOPR_RESULT=")

T = TypeVar("T")
# An error for each of a million items would take a gigabyte.
_List = Annotated[list[T], Field(fail_fast=True)]


@dataclass(frozen=True)
class StepOutput:
    stage: str  # How far the step got: unpack, setup or test.
    exit_code: int
    stopped_for: str  # none, deadline, stalled, memory, output or closed.
    stdout: str
    stderr: str
    events: bytes

    @property
    def tail(self) -> str:
        return self.ending(hide_tokens, limits.OUTPUT_KEPT)

    def ending(self, mask: Mask, length: int) -> str:
        """Masked before it is cut, so that no half of a secret is left."""
        return "\n".join(filter(None, (mask(each).rstrip()[-length:] for each in (self.stdout, self.stderr))))

    @property
    def last_line(self) -> str:
        return self.tail.rpartition("\n")[2].strip()


def parse_output(frame: bytes) -> StepOutput:
    header = next(whole_lines(frame), frame)
    body = memoryview(frame)[len(header) + 1 :]
    try:
        stage, code, cause, *sizes = header.decode().split()
        first, second = map(int, sizes)
        stdout, stderr = (str(part, errors="replace") for part in (body[:first], body[first : first + second]))
        return StepOutput(stage, int(code), cause, stdout, stderr, bytes(body[first + second :]))
    except ValueError:
        raise NoEvidenceError("BadResult", f"the sandbox's result is malformed: {header[:200]!r}") from None


class _Fact(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Frame(_Fact):
    file: str  # Relative inside the tree, absolute outside it.
    function: str = ""
    forwards: bool = False
    statement: str = ""  # Its source, inside the tree.


class Error(_Fact):
    language: Literal["python", "javascript", "go", "junit"] = "python"
    types: _List[str] = []  # Most specific first.
    message: str = ""
    frames: _List[Frame] = []  # Outermost first.
    cause: "Error | None" = None


# What there is one of for each test has slots: a model takes ten times the memory.
@dataclass(frozen=True, slots=True)
class Case:
    id: str
    file: str
    function: str  # Shared by the parametrised cases of one test.
    source: str = ""  # The file that defines it, where that is known.
    first: int = 0
    last: int = 0
    deselected: bool = False


class Cases(_Fact):
    event: Literal["cases"]
    cases: _List[Case]


class Collect(_Fact):
    event: Literal["collect"]
    file: str


class Uncollectable(_Fact):
    event: Literal["uncollectable"]
    file: str
    skipped: bool = False
    error: Error


@dataclass(frozen=True, slots=True)
class Start:
    event: Literal["start"]
    id: str


@dataclass(frozen=True, slots=True)
class End:
    event: Literal["end"]
    id: str
    outcome: Literal["passed", "failed", "error", "skipped", "xfailed", "flaky"]
    error: Error | None = None


class Import(_Fact):
    event: Literal["import"]
    package: str
    path: str
    child: bool = False


class Aside(_Fact):
    """An uncaught error in a child process or a thread."""

    event: Literal["aside"]
    error: Error


class Finish(_Fact):
    event: Literal["finish"]


class Report(_Fact):
    """A file in a runner's own format, for rules/reports to read."""

    event: Literal["report"]
    kind: Literal["junit", "go-source", "go-excluded", "go-module", "go-foreign"]
    tree: Base64Str
    name: Base64Str
    content: Base64Bytes

    def portable(self, text: str) -> str:
        """The text without the sandbox's own path, so that both sides spell it alike."""
        return text.replace(f"file://{self.tree}/", "").replace(f"{self.tree}/", "")


Event = Cases | Collect | Uncollectable | Start | End | Import | Aside | Finish | Report
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")], config={"defer_build": True})


def check_size(stream: bytes) -> None:
    if max(stream.count(b"{"), stream.count(b"\n")) > limits.EVENT_OBJECTS:
        raise NoEvidenceError("BadResult", f"the runner's report has more than {limits.EVENT_OBJECTS} entries")
    if most_values(stream) > limits.EVENT_VALUES:
        raise NoEvidenceError("BadResult", f"the runner's report has more than {limits.EVENT_VALUES} values")


def whole_lines(stream: bytes) -> Iterator[bytes]:
    """A last line with no newline is what a killed runner leaves, and is dropped."""
    start = 0
    while (end := stream.find(b"\n", start)) >= 0:
        yield stream[start:end]
        start = end + 1


@dataclass(frozen=True)
class Events:
    """Parsed anew for each pass, so that they are never all in memory."""

    stream: bytes

    def __iter__(self) -> Iterator[Event]:
        try:
            yield from map(_EVENT.validate_json, whole_lines(self.stream))
        except ValidationError as error:
            raise NoEvidenceError("BadResult", f"the runner's report is malformed: {explain(error)[:300]}") from None


class AdapterResult(_Fact):
    verdict: Literal["pass", "fail"]
    score: float = Field(0, ge=0, le=1)
    metrics: dict[str, Any] = {}
    observations: _List[str] = []
    artifacts: _List[str] = []


def parse_adapter_line(stdout: str) -> AdapterResult | None:
    """The last json-v1 result that the command printed."""
    line = next((line for line in map(str.strip, stdout.split("\n")[::-1]) if line.startswith(ADAPTER_PREFIXES)), None)
    try:
        return AdapterResult.model_validate_json(line.partition("=")[2]) if line else None
    except ValidationError as error:
        raise NoEvidenceError("BadResult", f"the adapter's result is not json-v1: {explain(error)[:300]}") from None
