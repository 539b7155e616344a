"""Why a test failed, from the text of a JUnit report in any language. Doubt counts against a witness."""

import re

from proofplane.api.result import Outcome
from proofplane.rules.events import Error
from proofplane.rules.failures import python
from proofplane.rules.failures.trace import Trace

_NO_WITNESS = {
    Outcome.COLLECTION_ERROR: re.compile(
        r"Unresolved compilation|cannot find symbol|[Cc]ompilation (failed|error|failure)|(build|setup) failed"
        r"|\b(Syntax|Indentation|Parse)Error\b|error TS\d|error\[E\d|failed to (compile|load|run)"
    ),
    Outcome.OUT_OF_MEMORY: re.compile(r"MemoryError|OutOfMemory|out of memory"),
    Outcome.TIMED_OUT: re.compile(r"Timeout(Failure|Exception|Error| of| >| \()|TimedOut|timed out|Exceeded timeout"),
    Outcome.MISSING_API: re.compile(
        r"NoSuch(Method|Field)|NoClassDefFound|ClassNotFound|AbstractMethodError|IncompatibleClassChange|LinkageError"
        r"|UnsatisfiedLink|UnsupportedOperation|Missing(Method|Member|Field|Property)Exception|TypeLoadException"
        r"|ImportError|ModuleNotFound|NotImplemented(Error|Exception)|unexpected keyword argument|[Nn]ot implemented"
        r"|(?<!NoneType' object )has no attribute|is not a (function|constructor)|is not defined"
        r"|Cannot find (module|package)|does not provide an export|MODULE_NOT_FOUND"
        r"|undefined['\"][^'\"]{0,20}['\"]function"
        r"|NoMethodError|LoadError|uninitialized constant|wrong number of arguments|unknown keyword"
        r"|undefined (method|function|symbol|reference)|Class \S+ not found|UndefinedFunctionError|command not found"
    ),
}
_ASSERTION = re.compile(r"assert|comparison|expectation|MultipleFailures|xunit\.sdk|(^|\.)fail(ed|ure)?$", re.I)
_EXCEPTION = re.compile(r"Error|Exception|Throwable|Exit|Interrupt|panic")


def classify(error: Error, trace: Trace) -> Outcome:
    said = "\n".join([*error.types, error.message])
    for outcome, pattern in _NO_WITNESS.items():
        if pattern.search(said):
            return outcome
    if any(frame.file.endswith(".py") for frame in error.frames):
        # A printed stack does not show whether a call only forwarded the test's arguments.
        product = [frame.model_copy(update={"forwards": True}) for frame in trace.product]
        return python.classify(error, Trace(trace.called, product, trace.statement))
    name = "".join(error.types[:1])
    if _ASSERTION.search(name) or ("failure" in error.types and not _EXCEPTION.search(name)):
        return Outcome.ASSERTION
    return Outcome.EXCEPTION if trace.product else Outcome.TEST_ERROR
