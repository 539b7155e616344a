"""A result's verdicts and reasons by test name, and the same from a table."""

from support.repos import by_name


def verdicts(result):
    return {name: (test["verdict"], test["reason"]) for name, test in by_name(result).items()}


def expected(by_verdict):
    return {name: tuple(verdict.split()) for verdict, names in by_verdict.items() for name in names.split()}
