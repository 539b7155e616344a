"""What a receipt is about, and the damage that only one check would notice."""

import json
import string

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from support import earned
from support.replays import design
from support.runbooks import KEY, METADATA, Driver, step
from support.tables import table

from proofplane.api import limits
from proofplane.api.errors import InputError, VerificationError
from proofplane.api.journal import Entry, Observation
from proofplane.api.proofrun import ProofRun
from proofplane.api.replay import CausalReplay
from proofplane.api.replay_result import ReplayResult
from proofplane.api.result import Detail, Patched, Result, Revision, Source
from proofplane.api.runbook import Runbook
from proofplane.api.runbookrun import RunResult
from proofplane.api.tool import EarnedTool
from proofplane.api.tool_result import ToolResult
from proofplane.receipts import chain, envelope, journal, proofrun, provenance, replay, runbookrun, statement, tool
from proofplane.rules import acceptance, drift

PUBLIC = KEY.public_key()
RUN = ProofRun(metadata=METADATA, spec={"head": "fix"})
REPLAY = CausalReplay(metadata=METADATA, spec=design())
HEAD, BASE = (Revision(commit=each * 40, tree="0" * 40, sha256=each * 64) for each in "ab")
RESULT = Result(verdict="Witnessed", source=Source(origin="Local", head=HEAD, base=BASE))
PROOF = proofrun.issue(RUN, RESULT, Detail(), KEY)[0]
REPLAYED = replay.issue(REPLAY, "d" * 64, ReplayResult(verdict="Witnessed"), KEY)
DRIVER = Driver(step("a"))
DRIVER.attempt("a")
EXECUTED = DRIVER.receipt()
UNPINNED = runbookrun.issue(METADATA, "book", RunResult(), [], chain.Head(0, METADATA.uid), KEY)


def test_each_kind_names_its_subject():
    def subject(receipt):
        return receipt.statement.subject[0].name, receipt.statement.subject[0].digest

    assert subject(PROOF) == ("head", {"gitCommit": "a" * 40, "sha256": "a" * 64})
    assert subject(replay.issue(REPLAY, "d", ReplayResult(), KEY)) == ("design", {"sha256": "d"})
    assert subject(DRIVER.receipt()) == ("runbook", {"sha256": EXECUTED.statement.predicate.result.digest})
    unpinned = runbookrun.issue(METADATA, "book", RunResult(), [], chain.Head(0, "h"), KEY)
    assert subject(unpinned) == ("record", {"sha256": "h"})
    assert subject(proofrun.issue(RUN, RESULT, Detail(), KEY)[0]) == subject(PROOF)


def test_a_subject_may_have_its_prefix_and_a_verdict_need_not_be_asked_for():
    assert statement.verify(PROOF.bundle, PUBLIC, proofrun.Proof, subject="sha256:" + "A" * 64).sha256 == PROOF.sha256


def test_an_empty_record_shows_no_end():
    with pytest.raises(VerificationError, match="before the run's end"):
        statement.verify(UNPINNED.bundle, PUBLIC, runbookrun.Execution)


def test_another_spelling_of_the_same_bytes_is_refused():
    letters = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
    bundle = json.loads(envelope.sign(b"a", KEY))
    text = bundle["dsseEnvelope"]["payload"]
    bundle["dsseEnvelope"]["payload"] = text[0] + letters[letters.index(text[1]) + 1] + "=="
    with pytest.raises(VerificationError, match="base64"):
        envelope.verify(json.dumps(bundle), PUBLIC)


def test_only_ecdsa_keys_are_loaded():
    pem, other = serialization.Encoding.PEM, ed25519.Ed25519PrivateKey.generate()
    private = other.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    for text in (private, b"no key"):
        with pytest.raises(InputError):
            envelope.load_private_key(text)
    with pytest.raises(InputError):
        envelope.load_public_key(other.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))


def written(*indexes):
    """The journal, and the head before each entry and after the last."""
    content, heads = b"", [journal.EMPTY]
    for index in indexes:
        line, head = journal.encode(Entry(index, heads[-1].sha256, "now", "task", Observation("read", "a", None)))
        content += line
        heads.append(chain.Head(len(heads), head.sha256))
    return content, heads


@pytest.mark.parametrize(("count", "counted"), [(0, 0), (1, 0), (3, 2), (3, 3)])
def test_a_killed_writer_loses_only_its_torn_line(count, counted):
    content, heads = written(*range(count))
    found = journal.decode(content + b'{"ev', journal.encode_head(heads[counted]))
    assert (len(found.entries), found.head, found.size) == (count, heads[-1], len(content))


@table(
    ("content", "head"),
    {
        "an entry has the wrong number": (written(0, 5)[0], journal.encode_head(written(0, 5)[1][-1])),
        "the head is missing": (written(0)[0], b""),
        "the head counts less than nothing": (b"", f"-1 {journal.EMPTY.sha256}".encode()),
        "a line is spelt otherwise": (written(0)[0].replace(b":", b": "), journal.encode_head(written(0)[1][-1])),
    },
)
def test_a_journal_is_refused_when(content, head):
    with pytest.raises(VerificationError):
        journal.decode(content, head)


def test_an_entry_that_could_not_be_read_back_is_not_written():
    with pytest.raises(ValueError, match="action"):
        journal.encode(Entry(0, "", "now", "task", Observation("guess", "a", None)))


def proof(name="run", **spec):
    return ProofRun(metadata={"name": name}, spec={"head": "fix"} | spec)


def book(name, *steps):
    return Runbook(metadata={"name": name}, spec={"steps": list(steps)})


def proof_of(name, **spec):
    return proofrun.Proof.model_validate(
        PROOF.statement.predicate.wire()
        | {"run": {"namespace": "", "name": name, "uid": ""}, "spec": proof(**spec).spec}
    )


@table(
    ("predicate", "resources", "fault"),
    {
        "the same spec has not drifted": (proof_of("run"), [REPLAY, proof()], None),
        "the only one of its kind may have any name": (proof_of("run"), [proof("other")], None),
        "a suffix is taken off": (proof_of("a-b-1f"), [proof("a", runs=1), proof("a-b")], None),
        "the exact name goes first": (proof_of("a-b"), [proof("a"), proof("a-b", runs=1)], "in spec.runs$"),
        "two of other names are not guessed at": (proof_of("run"), [proof("a"), proof("b")], "has no ProofRun"),
        "another kind is no counterpart": (proof_of("run"), [REPLAY], "has no ProofRun"),
        "a field was added": (proof_of("run"), [proof(gate="Advisory")], "in spec.gate$"),
        "a field was taken out": (proof_of("run", gate="Advisory"), [proof()], "in spec.gate$"),
        "an item differs": (proof_of("run", tests=["a", "b"]), [proof(tests=["a", "c"])], r"in spec.tests\[1]$"),
        "an item was added": (proof_of("run", tests=["a"]), [proof(tests=["a", "b"])], "in spec.tests$"),
        "a list was taken out": (proof_of("run", tests=["a"]), [proof()], "in spec.tests$"),
        "a list was added": (proof_of("run"), [proof(tests=["a"])], "in spec.tests$"),
        "an oracle was added": (proof_of("run"), [proof(oracle={"command": "x"})], "in spec.oracle$"),
        "an oracle was taken out": (proof_of("run", oracle={"command": "x"}), [proof()], "in spec.oracle$"),
        "the same Runbook has not drifted": (EXECUTED.statement.predicate, [book("book", step("a"))], None),
        "a step differs": (EXECUTED.statement.predicate, [book("book", step("b"))], "digest is now"),
    },
)
def test_drift(predicate, resources, fault):
    if fault is None:
        assert drift.check(predicate, resources) is None
    else:
        with pytest.raises(VerificationError, match=fault):
            drift.check(predicate, resources)


def test_a_replay_that_has_not_drifted_is_handed_back_for_its_files_to_be_checked():
    assert drift.check(REPLAYED.statement.predicate, [RUN, REPLAY]) == REPLAY.spec


def test_what_is_stored_beside_a_receipt_or_sealed_can_be_opened():
    assert proofrun.open_detail(*proofrun.issue(RUN, RESULT, Detail(overlay=["a"]), KEY)).overlay == ["a"]
    run = DRIVER.run
    assert runbookrun.unseal(runbookrun.seal(run.lines, run.head, KEY), METADATA.uid, PUBLIC) == run.record


def test_a_patched_run_is_about_no_commit_and_its_patch_is_in_the_detail():
    source = RESULT.source.model_copy(update={"patch": Patched(onto="c" * 40, sha256="c" * 64)})
    receipt, packed = proofrun.issue(proof(patch="+x"), Result(source=source), Detail(), KEY)
    (subject,), signed = receipt.statement.subject, receipt.statement.predicate
    assert (subject.name, subject.digest, acceptance.commit_of(signed)) == ("patched-head", {"sha256": "a" * 64}, None)
    assert (signed.spec.patch, proofrun.open_detail(receipt, packed).patch) == (
        f"sha256:{statement.sha256(b'+x')}",
        "+x",
    )


def test_a_detail_is_refused_past_its_limit_or_if_it_cannot_be_read(monkeypatch):
    receipt, packed = proofrun.issue(RUN, RESULT, Detail(), KEY)
    monkeypatch.setattr(limits, "DETAIL_BYTES", 2)
    assert proofrun.open_detail(receipt, packed) == Detail()
    monkeypatch.setattr(limits, "DETAIL_BYTES", 1)
    with pytest.raises(VerificationError, match="limit"):
        proofrun.open_detail(receipt, packed)
    receipt.statement.predicate.detail.sha256 = statement.sha256(b"other")
    with pytest.raises(VerificationError, match="can read"):
        proofrun.open_detail(receipt, b"other")


IDENTITY = statement.Identity.of(METADATA)
POLICY = earned.spec()
TEXTS = dict.fromkeys(("policy", "offer", "candidate", "namespace", "nonce", "epoch", "minted_at", "expires_at"), "")
LISTS = {name: [] for name in ("operations", "costs", "target", "edits", "evidence", "votes")}
BINDING = tool.Binding(tool=IDENTITY, mode="Execute", manifest="m", post_state={}, consumers={}, **TEXTS, **LISTS)


def use(binding=None, digest=None):
    capability = digest and {"tool": "", "binding": digest, "candidate": "", "secret": "", "expiresAt": ""}
    return tool.Use(run=IDENTITY, spec=POLICY, result={"digest": "a" * 64, "capability": capability}, binding=binding)


def test_a_tools_receipt_is_about_what_was_chosen_and_holds_that_capabilitys_binding():
    for predicate, name, digest in ((use(), "policy", "a" * 64), (use(BINDING, BINDING.digest), "manifest", "m")):
        (subject,) = statement.verify(tool.issue(predicate, KEY).bundle, PUBLIC, tool.Use).statement.subject
        assert (subject.name, subject.digest) == (name, {"sha256": digest})
    for predicate in (use(BINDING), use(None, BINDING.digest), use(BINDING, "0" * 64)):
        with pytest.raises(VerificationError):
            predicate.confirm()


@pytest.mark.parametrize(("last", "verdict"), [("Undone", "Undone"), ("Overwritten", "Overwritten")])
def test_a_cleanup_is_undone_only_if_all_of_it_is(last, verdict):
    result = ToolResult(temporary=[{"change": "", "until": "", "state": each} for each in ("Undone", last)])
    assert tool.Cleanup(run=IDENTITY, receipt="", result=result).verdict == verdict


def test_a_tools_policy_drifts_by_anything_but_its_revocation():
    def present(**changes):
        return [EarnedTool(metadata=METADATA, spec=POLICY.model_copy(update=changes))]

    assert drift.check(use(), present(revoke=True)) is None
    with pytest.raises(VerificationError, match=r"spec\.mode"):
        drift.check(use(), present(mode="Admit"))
    with pytest.raises(VerificationError, match="no manifest"):
        drift.check(tool.Cleanup(run=IDENTITY, receipt="", result={}), present())


def test_where_a_build_was_defined_is_not_what_it_built():
    definitions = [{"name": each, "uri": "git+a"} for each in ("pipeline", "task", "pipelineTask")]
    assert provenance.Provenance.model_validate(earned.slsa(*definitions)).sources == []
