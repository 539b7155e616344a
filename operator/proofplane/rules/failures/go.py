"""Why a Go test failed. A missing function fails the build, so few missing APIs get this far."""

import re

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures.trace import Trace

_CRASHES = {
    Outcome.CRASHED: re.compile(r"unexpected call to os\.Exit|runtime\.Goexit"),
    Outcome.TIMED_OUT: re.compile(r"^test timed out|all goroutines are asleep"),
    Outcome.OUT_OF_MEMORY: re.compile(r"out of memory"),
}
_MISSING = re.compile(
    r"missing method|not (yet )?implemented|unimplemented|flag provided but not defined|unknown flag", re.I
)
_MISSING_FILE = re.compile(r"(open|exec|stat) \S+: no such file or directory|executable file not found")
_WRONG_VALUE = re.compile(r"nil pointer dereference|index out of range|slice bounds out of range")


def classify(error: Error, trace: Trace) -> Outcome:
    if _MISSING.search(error.message):
        return Outcome.MISSING_API
    if not error.types:
        return Outcome.TEST_ERROR if _MISSING_FILE.search(error.message) else Outcome.ASSERTION
    for outcome, pattern in _CRASHES.items():
        if pattern.search(error.message):
            return outcome
    # With no product frame, only a wrong value coming back from the product counts.
    return Outcome.EXCEPTION if trace.product or _WRONG_VALUE.search(error.message) else Outcome.TEST_ERROR
