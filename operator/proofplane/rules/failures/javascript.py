"""Why a JavaScript test failed. Nothing but its message tells a missing API from any other TypeError."""

import re

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures.trace import Trace

_TIMEOUT = re.compile(r"(thrown: \")?Exceeded timeout of |(Test|Hook) timed out in \d|test timed out after \d")
_EXIT = re.compile(r"process\.exit unexpectedly called")
_ASSERTION_TYPES = {"AssertionError", "JestAssertionError", "ERR_ASSERTION"}
_ASSERTION = re.compile(
    r"expect[(.]|Snapshot .* mismatched|expected (number of assertions|any number of assertion)|plan expected \d"
    r"|promise (resolved|rejected) .* instead of",
    re.DOTALL,
)
_NO_SNAPSHOT = re.compile(r"snapshot was not written")
_NO_MODULE = re.compile(
    r"Cannot find (module|package)|MODULE_NOT_FOUND|does not provide an export named|Named export .* not found"
    r"|is not defined by \"exports\"|Failed to (load url|resolve import)|Could not locate module"
)
_NO_MEMBER = re.compile(
    r"is not (a function|a constructor|defined|callable)|Cannot (read|set) propert.* of undefined"
    r"|Cannot destructure .* undefined|Class extends value undefined|Right-hand side of 'instanceof'"
    r"|Received constructor: (Type|Reference)Error"  # All that jest's toBeInstanceOf says of the error.
)
_NOTHING_TO_MOCK = re.compile(
    r"Property .* does not exist|Cannot spy on|does not exist$|could not find an object to spy"
    r"|'methodName' must be a method|Cannot use spyOn on a primitive"
)
# Assertions that only ask whether something exists, or that were handed nothing to call.
_EXISTENCE = re.compile(
    r"^expect\(received\)\.(toBeDefined|not\.toBeUndefined)\(|^expected undefined (to be defined|not to be undefined)"
    r"|Expected: \"function\"\s+Received: \"undefined\"|'undefined' (to \w+( \w+)?|!==?|==) 'function'"
    r"|\+ 'undefined'\s+- 'function'|expected undefined to be (a function|type of 'function'|an instance of Function)"
    r"|Expected constructor: Function\s.*Received value: undefined|Matcher error:.*has value: undefined"
    r"|^expect\(received\)\.toHaveProperty\(path\)\s|^expected .* to have property \"[^\"]*\"$"
    r"|falsy value:.*\btypeof [^\n]*['\"]function['\"]",
    re.DOTALL,
)


def classify(error: Error, trace: Trace) -> Outcome:
    message = error.message
    if _TIMEOUT.match(message):
        return Outcome.TIMED_OUT
    if _EXIT.match(message):
        return Outcome.CRASHED
    if _NO_MODULE.search(message):
        return Outcome.MISSING_API
    if _ASSERTION_TYPES.intersection(error.types) or _ASSERTION.match(message):
        return _classify_assertion(error, trace)
    if trace.product:
        return Outcome.EXCEPTION
    if _NO_MEMBER.search(message) or _NOTHING_TO_MOCK.search(message):
        return Outcome.MISSING_API
    # An absent member is undefined, never null: null is a value that the product gave back.
    return Outcome.EXCEPTION if "properties of null" in message and not trace.called else Outcome.TEST_ERROR


def _classify_assertion(error: Error, trace: Trace) -> Outcome:
    if _NO_SNAPSHOT.search(error.message):
        return Outcome.TEST_ERROR
    # toThrow, rejects and child processes turn an error into a value, which the test then asserts on.
    said = f"{error.message}\n{error.cause.message if error.cause else ''}"
    from_product = trace.product or (trace.cause and trace.cause.product)
    missing = _NO_MODULE.search(said) or (_NO_MEMBER.search(said) and not from_product)
    absent = "UndefinedImport" in error.types or _EXISTENCE.search(error.message)
    return Outcome.MISSING_API if missing or absent else Outcome.ASSERTION
