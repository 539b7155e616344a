import pytest

from proofplane.api import contract
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.journal import Dependencies, Entry, Observation
from proofplane.receipts import journal
from proofplane.rules.freshness import Seen, Wanted, judge

PINS = {"spec": "1"}
CONTRACT = "task: one  # A name.\nverifiers:\n  - name: tests\n    command: pytest\n"


@pytest.mark.parametrize(
    ("seen", "freshness"),
    [
        (None, "missing"),
        (Seen(PINS, "now"), "fresh"),
        (Seen(PINS, "then"), "stale"),
        (Seen({"spec": "2"}, "now"), "stale"),
        (Seen({}, "now"), "stale"),
        (Seen(PINS, "now", "targeted"), "scoped"),
        (Seen(PINS, "then", "targeted"), "stale"),
        (Seen(PINS, "then", "full", Dependencies(["src"], "same")), "fresh"),
        (Seen(PINS, "then", "full", Dependencies(["src"], "other")), "stale"),
        (Seen(PINS, "then", "full", Dependencies([], "same")), "stale"),
        (Seen({"spec": "2"}, "then", "full", Dependencies(["src"], "same")), "stale"),
    ],
)
def test_freshness(seen, freshness):
    assert judge(seen, Wanted(PINS, "now", "full", lambda _: "same")) == freshness


def test_a_contract_may_be_saved_on_windows():
    saved = CONTRACT.replace("\n", "\r\n").encode("utf-8-sig")
    assert contract.parse(saved, "file") == contract.parse(CONTRACT.encode(), "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds 0 documents"),
        (f"{CONTRACT}---\n{CONTRACT}", "holds 2 documents"),
        ("task: one", "demands no evidence"),
        (f"{CONTRACT}reveiw: true", "reveiw"),
        (f"{CONTRACT}read_before_edit: true", "read_before_edit"),
        (f"{CONTRACT}review: true\nreview: false", "repeats the key"),
        (f"{CONTRACT}review:", "has no value"),
        (f"{CONTRACT}context: [../secret]", "inside the repository"),
        (f"{CONTRACT}    baseline: true", "needs the inputs"),
        (f"{CONTRACT}    unchangedInputs: true", "needs baseline"),
        (f"{CONTRACT}    scope: targeted", "needs a targetedCommand"),
        (f"{CONTRACT}  - {{name: tests, command: x}}", "declared twice"),
        (CONTRACT.replace("pytest", "' '"), "command"),
    ],
)
def test_a_faulty_contract_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        contract.parse(text.encode(), "file")


def written(count):
    lines, head = [], journal.EMPTY
    for index in range(count):
        line, head = journal.encode(Entry(index, head.sha256, "now", "task", Observation("read", "café", None)))
        lines.append(line)
    return lines, journal.encode_head(head)


@pytest.mark.parametrize(
    ("order", "cause"),
    [([0, 2], "missing"), ([1, 0, 2], "out of order"), ([0, 1], "cut off"), ([], "cut off"), ([0, 1, 2, 2], "entry 3")],
)
def test_rearranged_entries_are_detected(order, cause):
    lines, head = written(3)
    with pytest.raises(VerificationError, match=cause):
        journal.decode(b"".join(lines[index] for index in order), head)


def test_any_altered_byte_is_detected():
    lines, head = written(3)
    content = b"".join(lines)
    assert len(journal.decode(content, head).entries) == 3
    for place, byte in enumerate(content):
        with pytest.raises(VerificationError):
            journal.decode(content[:place] + bytes([byte ^ 1]) + content[place + 1 :], head)


def test_a_head_from_earlier_is_detected():
    with pytest.raises(VerificationError):
        journal.decode(b"".join(written(3)[0]), written(1)[1])
