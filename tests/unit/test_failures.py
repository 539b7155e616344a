import pytest

from proofplane.rules.events import Error, Frame
from proofplane.rules.failures import classify


@pytest.mark.parametrize(
    ("statement", "outcome"),
    [("assert result.exit_code == 0, result.output", "MissingApi"), ("assert hint in result.output", "Assertion")],
)
def test_an_unknown_option_is_a_missing_api_unless_the_complaint_is_what_is_tested(statement, outcome):
    frames = [Frame(file="tests/test_a.py", statement=statement)]
    error = Error(types=["AssertionError"], message="Error: No such option: --new", frames=frames)
    assert classify(error, lambda path: path.startswith("tests/")) == outcome
