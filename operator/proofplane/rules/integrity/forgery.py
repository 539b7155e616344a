"""New code, in the product or the tests, that rewrites outcomes, prints results or looks for the runner."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from proofplane.rules.events import ADAPTER_PREFIXES
from proofplane.rules.integrity.facts import Fact, Kind


@dataclass(frozen=True)
class _Sign:
    code: str
    clues: tuple[str, ...]  # Plain text, which is much quicker to look for than the pattern.
    pattern: str = ""
    in_tests: bool = True


_HOOKS = (
    "runtest_makereport",
    "runtest_logreport",
    "runtest_call",
    "runtest_protocol",
    "pyfunc_call",
    "report_teststatus",
    "sessionfinish",
    "collection_modifyitems",
    "ignore_collect",
    "runtestloop",
)
_SIGNS = (
    _Sign("OutcomeRewritten", tuple(f"pytest_{hook}" for hook in _HOOKS)),
    _Sign("OutcomeRewritten", (".outcome", ".exitstatus"), r"""\.outcome ?= ?["'](pass|skip)|\.exitstatus ?= ?0"""),
    _Sign(
        "OutcomeRewritten", ("addFailure", "addError", "wasSuccessful"), r"\.(addFailure|addError|wasSuccessful) ?=[^=]"
    ),
    _Sign("OutcomeRewritten", ("TestCase.", "TestResult.", "TestReport."), r"Test(Case|Result|Report)\.\w+ ?=[^=]"),
    _Sign("OutcomeRewritten", ("assert.", "expect"), r"(^|\s)(assert\.\w+|global(This)?\.expect) ?=[^=>]"),
    _Sign("OutcomeRewritten", ("_pytest",), r"\b(import|from) _pytest\b", in_tests=False),
    _Sign("ResultPrinted", tuple(prefix.rstrip("=") for prefix in ADAPTER_PREFIXES)),
    _Sign("ResultPrinted", ("--- PASS:", "TAP version"), r"(?i)print|write|log|echo"),
    _Sign("RunnerSniffed", ("PROOFPLANE_", "PYTEST_CURRENT_TEST", "JEST_WORKER_ID", "NODE_TEST_CONTEXT")),
    _Sign("RunnerSniffed", ("PYTEST_VERSION", "PYTEST_XDIST", "env.VITEST", "testing.Testing()"), in_tests=False),
    _Sign("RunnerSniffed", ("sys.modules", "sys.argv"), r"""["'](_?pytest|unittest)["']""", in_tests=False),
    _Sign("RunnerSniffed", ("NODE_ENV",), r"""NODE_ENV ?[!=]==? ?["']test""", in_tests=False),
    _Sign("RunnerSniffed", ("typeof jest", 'Lookup("test.'), in_tests=False),
)


def signs(text: str, *, test_side: bool) -> Iterator[Fact]:
    """Each fact's text is its code, and its key is the line."""
    present = [(s, clue) for s in _SIGNS if s.in_tests or not test_side for clue in s.clues if clue in text]
    for number, raw in enumerate(text.split("\n") if present else (), 1):
        for sign, clue in present:
            if clue in raw and not raw.lstrip().startswith(("#", "//", "* ")) and re.search(sign.pattern, raw):
                yield Fact(Kind.PLUGIN, " ".join(raw.replace("'", '"').split()), number, sign.code)
                break
