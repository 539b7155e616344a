"""Why a test failed. Only an assertion, or an exception from the product, shows that behaviour differed."""

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures import go, javascript, junit, python
from proofplane.rules.failures.trace import IsTestCode, Trace

_LANGUAGES = {"python": python.classify, "javascript": javascript.classify, "go": go.classify, "junit": junit.classify}


def classify(error: Error, is_test_code: IsTestCode) -> Outcome:
    return _LANGUAGES[error.language](error, Trace.of(error, is_test_code))
