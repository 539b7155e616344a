"""Key rings, rotation and revocation."""

import pytest
from support.claims import KEY, OTHER_KEY, invoke, proof

from proofplane.api.errors import InputError, VerificationError
from proofplane.api.runbookrun import RunResult
from proofplane.receipts import envelope, kinds, runbookrun
from proofplane.receipts.chain import Head
from proofplane.receipts.keyring import Keyring, fingerprint
from proofplane.rules import rotation
from proofplane.rules.runbook.standing import Standing

OLD, NEW = KEY.public_key(), OTHER_KEY.public_key()


def history():
    first = rotation.publish(OLD, "first", None, [])
    rotated = rotation.publish(NEW, "second", first, [])
    return first, rotated, rotation.publish(NEW, "second", rotated, [fingerprint(OLD)])


FIRST, ROTATED, REVOKED = history()


def test_a_ring_holds_each_key_until_it_is_revoked():
    assert [each.ring.pem for each in history()] == [
        "".join(map(envelope.pem_of, keys)) for keys in ([OLD], [NEW, OLD], [NEW])
    ]


def test_a_new_installation_keeps_the_revocations_of_an_old_one():
    assert rotation.publish(NEW, "first", None, [fingerprint(OLD)]).revoked == {fingerprint(OLD)}


def test_a_receipt_and_a_seal_outlast_a_rotation_and_not_a_revocation():
    receipt, sealed = proof(), runbookrun.seal([], Head(0, "uid"), KEY)
    assert kinds.verify(receipt.bundle, ROTATED.ring).sha256 == receipt.sha256
    assert runbookrun.unseal(sealed, "uid", ROTATED.ring) == []
    with pytest.raises(VerificationError, match="revoked"):
        kinds.verify(receipt.bundle, REVOKED.ring)
    with pytest.raises(VerificationError, match="revoked"):
        runbookrun.unseal(sealed, "uid", REVOKED.ring)


def test_naming_a_trusted_key_does_not_stand_in_for_its_signature():
    relabelled = proof().bundle.replace(envelope.hint(OLD), envelope.hint(NEW))
    with pytest.raises(VerificationError, match="does not match"):
        kinds.verify(relabelled, REVOKED.ring)
    with pytest.raises(VerificationError, match="another key"):
        envelope.verify(relabelled, OLD)


def test_rolling_the_values_back_takes_no_revocation_back():
    assert rotation.publish(NEW, "second", REVOKED, []) == REVOKED
    with pytest.raises(InputError, match="has been revoked"):
        rotation.publish(OLD, "first", REVOKED, [])


@pytest.mark.parametrize(("named", "complaint"), [(fingerprint(NEW), "signs nothing"), ("0" * 64, "is no key of")])
def test_revoking_the_signing_key_or_an_unknown_one_is_refused(named, complaint):
    with pytest.raises(InputError, match=complaint):
        rotation.publish(NEW, "second", ROTATED, [named])


def test_a_key_is_made_only_for_a_new_installation_or_generation():
    assert rotation.check_missing("first", "home", None, generate=True) is None
    assert rotation.check_missing("second", "home", FIRST, generate=True) is None
    for secret, published, generate in (("first", FIRST, True), ("own", FIRST, False), ("own", None, False)):
        with pytest.raises(InputError, match="is missing: restore it" if generate else "is missing: create it"):
            rotation.check_missing(secret, "home", published, generate=generate)


@pytest.mark.parametrize(
    ("key", "revoked", "reason"),
    [("a", [], None), ("a", ["b"], None), (None, [], None), ("a", ["a"], "KeyRevoked"), (None, ["b"], "KeyRevoked")],
)
def test_a_runbook_is_not_ready_on_a_revoked_keys_run(key, revoked, reason):
    found = Standing(run="r", result=RunResult(phase="Succeeded"), key=key).unless(revoked)
    assert (found.phase, found.reason) == ("Failed" if reason else "Succeeded", reason)


def test_a_revocation_hides_no_failure():
    failed = RunResult(phase="Failed", reason="StepFailed")
    assert Standing(run="r", result=failed, key="a").unless(["a"]) == failed


def test_a_file_of_keys_is_read_as_people_save_it_and_no_damaged_key_is_skipped():
    text = ROTATED.ring.pem
    saved = f"\ufeff# ours\n{text}\n# again\n{text}".replace("\n", "\r\n")
    assert Keyring.parse(saved).pem == text
    for damaged in ("", "\ud800", text[:-40], text + envelope.new_key().decode()):
        with pytest.raises(InputError):
            Keyring.parse(damaged)


def test_the_commands_take_a_ring_and_a_suite_does_not_outrank_a_revocation(tmp_path):
    files = {"rotated": ROTATED.ring.pem, "revoked": REVOKED.ring.pem, "r.json": proof().bundle}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    rotated, revoked, receipt = (tmp_path / name for name in files)
    invoke("receipt", "verify", receipt, "--key", rotated)
    with pytest.raises(VerificationError, match="revoked"):
        invoke("receipt", "verify", receipt, "--key", revoked)
    invoke("contracts", tmp_path / "suite.yaml", "--init", receipt, "--key", rotated)
    for ring, code in ((rotated, 0), (revoked, 1)):
        invoke("claims", receipt, "--key", ring, expect=code)
        invoke("contracts", tmp_path / "suite.yaml", "--key", ring, expect=code)
