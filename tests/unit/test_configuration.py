"""Settings files whose lines would take a parser too long."""

import pytest

from proofplane.api import limits
from proofplane.rules.configuration import parse_ini, parse_toml


@pytest.mark.parametrize(
    ("parse", "limit", "most", "text", "more"),
    [
        (parse_toml, "TOML_LINE_DOTS", 1, "a.b = 1\nc.d = 1\n", "e.f.g = 1"),
        (parse_ini, "INI_LINE_CHARACTERS", 3, "[a]\nb=1\n", "c=12"),
    ],
)
def test_each_line_has_a_limit(monkeypatch, parse, limit, most, text, more):
    monkeypatch.setattr(limits, limit, most)
    assert "a" in parse(text)
    with pytest.raises(ValueError, match="line"):
        parse(text + more)
