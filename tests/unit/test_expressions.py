import time

import pytest

from proofplane.api import limits
from proofplane.rules.expressions import fault

NAMES = ("rows", "params")
DOUBLINGS = (".map(x,{x:{x:x}})", ". map(x,{x:{x:x}})", ".//\nmap(x,{x:{x:x}})", ".map(x,[].filter(m,m[x]==x)[0])")


@pytest.mark.parametrize(
    "expression",
    [
        "rows.all(row, has(row.id) && row.id >= params.n)",
        "type(rows[0].n) == int && 'unknown' != params.unknown.lowerAscii()",
        r"rows.filter(r, r.map.all != '.map(').exists_one(r, r.name.matches(r'\.all'))",
    ],
)
def test_sound_expressions_have_no_fault(expression):
    assert fault(expression, NAMES) is None


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("row.id == 1", "undeclared reference to 'row.id'; the variables are params, rows"),
        ("rows.all(row, true) && row.id == 1", "undeclared reference to 'row.id'"),
        ("rows.sizes() > 0", "undeclared reference to 'sizes'"),
        ("rows ==", "Syntax error"),
        ("size(rows) == '1'", "no matching overload"),
    ],
)
def test_a_fault_is_named(expression, words):
    assert words in fault(expression, NAMES)


@pytest.mark.parametrize(
    "expression",
    [
        "(" * 1000 + "1" + ")" * 1000,
        "[" * 1024 + "]" * 1024,
        "rows" + ".a" * 1000,
        "1" + "+1" * 1000,
        "?" * 2048,
        *(f"[1]{doubling * 14} == unknown" for doubling in DOUBLINGS),
        "true\0",
        "'\ud800'",
        "1" * 2049,
    ],
    ids=lambda expression: ascii(expression[:16]),
)
def test_hostile_input_is_refused_quickly(expression):
    start = time.process_time()
    assert 0 < len(fault(expression, NAMES)) < 300
    assert time.process_time() - start < 0.5


def test_an_expression_is_refused_past_its_length():
    longest = "true".ljust(limits.EXPRESSION_CHARACTERS)
    assert (fault(longest, []), "longer" in fault(longest + " ", [])) == (None, True)
