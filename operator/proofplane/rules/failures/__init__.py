"""Why a test failed. Only an assertion, or an exception from the product, shows that behaviour differed."""

import re

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures import go, javascript, junit, python
from proofplane.rules.failures.trace import IsTestCode, Trace

_LANGUAGES = {"python": python.classify, "javascript": javascript.classify, "go": go.classify, "junit": junit.classify}

# Faults of the machine look like exceptions from whichever code met them.
_MACHINE = (
    (Outcome.OUT_OF_MEMORY, r"Cannot allocate memory|\bENOMEM\b|\bSIGKILL\b|returncode=-9\b|signal: killed"),
    (Outcome.TIMED_OUT, r"^TimeoutExpired:|spawnSync .*\bETIMEDOUT\b"),
    (
        Outcome.MACHINE_ERROR,
        r"No space left on device|Disk quota exceeded|Too many open files|Address already in use|can't start new thread"
        r"|\b(ENOSPC|EDQUOT|EMFILE|EADDRINUSE)\b",
    ),
)


def classify(error: Error, is_test_code: IsTestCode) -> Outcome:
    said = f"{''.join(error.types[:1])}: {error.message}"
    for outcome, signs in _MACHINE:
        if re.search(signs, said, re.IGNORECASE):
            return outcome
    return _LANGUAGES[error.language](error, Trace.of(error, is_test_code))
