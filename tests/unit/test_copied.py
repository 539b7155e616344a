"""What the copy of an image's checkout is taken for."""

from dataclasses import replace

import pytest
from support.tables import table

from proofplane.api.errors import NoEvidenceError
from proofplane.rules.copied import has_history
from proofplane.rules.events import StepOutput

COPIED = StepOutput("test", 0, "none", "", "", b"")


def test_a_copy_says_whether_the_image_has_history():
    assert [has_history(replace(COPIED, stdout=said), "/src", "a") for said in ("history\n", "")] == [True, False]


@table(
    ("fields", "reason", "said"),
    {
        "files differ": (
            {"exit_code": 65, "stdout": "./a: b.py: FAILED\n./c: FAILED"},
            "CheckoutDiffers",
            "in a: b.py, c:",
        ),
        "it failed": ({"exit_code": 1, "stderr": "no\nroom"}, "CheckoutUnreadable", "copied: no room"),
        "it never began": ({"stage": "unpack"}, "CheckoutUnreadable", "/src"),
        "it was stopped": ({"stopped_for": "memory"}, "CheckoutUnreadable", "a limit (memory)"),
    },
)
def test_there_is_no_copy_when(fields, reason, said):
    with pytest.raises(NoEvidenceError) as refusal:
        has_history(replace(COPIED, **fields), "/src", "a")
    assert (refusal.value.reason, said in str(refusal.value)) == (reason, True)
