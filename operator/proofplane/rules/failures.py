"""Why a test failed. Only an assertion, or an exception from the product, shows that behaviour differed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from proofplane.api.base import clip
from proofplane.api.result import Outcome
from proofplane.rules.events import Error, Frame

IsTestCode = Callable[[str], bool]

_SIGNATURE = re.compile(
    r"unexpected keyword argument|invalid keyword argument|positional(-only)? argument|keyword-only argument"
    r"|takes no (keyword )?arguments|multiple values for (keyword )?argument|takes (exactly|at most|at least) "
    r"|Can't instantiate abstract class"
)
_MISSING_PROTOCOL = re.compile(r"object (is not (callable|iterable|subscriptable)|does not support|has no len)")
_SWALLOWED = re.compile(
    r"\bhasattr\(|\b(ImportError|ModuleNotFoundError)\b|unexpected keyword argument"
    r"|\bAttributeError\b(?!\W+NoneType)|(?<!NoneType' object )has no attribute"
)


@dataclass(frozen=True)
class _Trace:
    """The frames below the test's last own frame: what the test called."""

    called: Sequence[Frame]
    product: Sequence[Frame]


def classify(error: Error, is_test_code: IsTestCode) -> Outcome:
    inside = [(index, frame) for index, frame in enumerate(error.frames) if not frame.file.startswith(("/", "<"))]
    last_own = max((index for index, frame in inside if is_test_code(frame.file)), default=-1)
    trace = _Trace(error.frames[last_own + 1 :], [frame for index, frame in inside if index > last_own])
    return _python(error, trace)


def headline(error: Error) -> str:
    lines = [line.strip() for line in error.message.splitlines() if line.strip()]
    return clip(": ".join([*error.types[:1], *lines[:1]]), 300)


def _python(error: Error, trace: _Trace) -> Outcome:
    types = set(error.types)
    if "MemoryError" in types:
        return Outcome.OUT_OF_MEMORY
    if "Failed" in types and error.message.startswith("Timeout"):  # pytest-timeout
        return Outcome.TIMED_OUT
    if _python_lacks_api(error, trace):
        return Outcome.MISSING_API
    if types & {"AssertionError", "Failed"}:
        return Outcome.ASSERTION
    if trace.product:
        return Outcome.EXCEPTION
    # With no product frame, only a wrong value coming back from the product counts.
    wrong_value = types & {"IndexError", "StopIteration"} or "NoneType" in error.message or "unpack" in error.message
    return Outcome.EXCEPTION if wrong_value and not trace.called else Outcome.TEST_ERROR


def _python_lacks_api(error: Error, trace: _Trace) -> bool:
    types = set(error.types)
    if "ImportError" in types or (error.cause and "ImportError" in error.cause.types and not trace.product):
        return True
    if types & {"AssertionError", "Failed"}:
        # Test harnesses and child processes turn an error into a value, which the test then asserts on.
        return bool(_SWALLOWED.search(error.message)) or (
            error.cause is not None and bool(_SWALLOWED.search(headline(error.cause)))
        )
    if "NoneType" in error.message:
        return False
    acting = [frame for frame in trace.product if frame.function not in ("__getattr__", "__getattribute__")]
    if "AttributeError" in types:
        return not acting
    if "TypeError" in types and _SIGNATURE.search(error.message):
        return not trace.product or trace.product[-1].forwards
    if "NotImplementedError" in types:
        return True
    missing = types & {"NameError", "KeyError"} or ("TypeError" in types and _MISSING_PROTOCOL.search(error.message))
    return bool(missing) and not trace.product
