"""Which parts of a change alter the judge that it is about to face.

Readers turn each changed file into units and facts; `suites`, `settings` and `data` compare the two sides as a
whole, so that what only moves between files is seen to move. Nothing is run.
"""

from proofplane.api.integrity import Direction, Finding
from proofplane.rules.integrity.survey import Survey
from proofplane.rules.selection import Change, Selection


def inspect(change: Change, selection: Selection) -> list[Finding]:
    """The findings, weaker first. A change needs a review if and only if one of them is weaker."""
    order = list(Direction)
    findings = Survey(change, selection).findings()
    unique = {(order.index(f.direction), f.file, f.line, f.code, f.message): f for f in findings}
    return [unique[key] for key in sorted(unique)]
