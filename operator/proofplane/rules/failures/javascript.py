"""Why a JavaScript test failed."""

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures.trace import Trace


def classify(error: Error, trace: Trace) -> Outcome:
    return Outcome.TEST_ERROR
