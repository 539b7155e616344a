"""Guards between tenants that need no cluster, and the tests that docs/security.md cites."""

import base64
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from proofplane.adapters.kube.credentials import credential_in
from proofplane.api import limits
from proofplane.api.errors import NoEvidenceError
from proofplane.api.profile import SandboxProfile
from proofplane.api.result import Detail, Isolation
from proofplane.api.tool import Constraint
from proofplane.controllers.confinement import Confinement
from proofplane.rules.events import StepOutput
from proofplane.rules.tool import evaluation
from proofplane.workloads import sandbox

ROOT = Path(__file__).parents[2]


def test_each_promise_cites_tests_that_exist():
    promises = (ROOT / "docs/security.md").read_text().partition("## Promises")[2].partition("\n## ")[0]
    rows = [line for line in promises.splitlines() if line.startswith("| ")][1:]
    assert rows
    for row in rows:
        cited = re.findall(r"`([\w/]+)::(\w+)`", row)
        assert cited, row
        for file, name in cited:
            folder, _, stem = file.rpartition("/")
            assert f"def test_{name}(" in (ROOT / "tests" / (folder or "e2e") / f"test_{stem}.py").read_text(), row


def test_the_wordiest_evaluation_is_small_and_keeps_every_breach():
    names, text = [f"metric_{number}" for number in range(16)], "\U0001f600" * 200
    spec = SimpleNamespace(constraints=[Constraint(metric=each, max=0) for each in names], objectives=[])
    answer = {"metrics": 1, "methods": text, "witnesses": [text] * 3}
    line = json.dumps({part: dict.fromkeys(names, value) for part, value in answer.items()}, ensure_ascii=False)
    scores, breaches = evaluation.read(spec, StepOutput("test", 0, "none", f"PROOFPLANE_RESULT={line}\n", "", b""))
    assert [len(each.witnesses) for each in breaches] == [3] * 16
    assert len(evaluation.Evaluation(scores=scores, breaches=breaches).model_dump_json().encode()) < 10_000


def test_a_sandbox_without_the_profiles_grants_does_not_run_as_its_account():
    profile = SandboxProfile(metadata={"name": "p"}, spec={"namespace": "boxes", "serviceAccountName": "cloud"})
    jobs = [sandbox.job("job", profile, "image", "", {}, 1, granted=granted) for granted in (True, False)]
    assert [each["spec"]["template"]["spec"]["serviceAccountName"] for each in jobs] == ["cloud", None]


TOKEN = "eyJhbGciOiJS.eyJzdWIiOiJ4.c2lnbmF0dXJl"


def test_a_tail_holds_no_half_of_a_token():
    rest = "!" * (limits.OUTPUT_KEPT - len(TOKEN) + 1)
    assert StepOutput("test", 0, "none", TOKEN + rest, TOKEN, b"").tail == f"***{rest}\n***"


@pytest.mark.parametrize(("account", "shown"), [("cloud", "***"), (None, TOKEN)])
def test_a_record_is_masked_throughout_if_its_sandboxes_had_a_token(account, shown):
    def detail(text):
        case = {"id": f"test[{text}]", "verdict": "HeadFails", "reason": "", "head": "Passed", "base": "Passed"}
        return Detail(tests=[case | {"head_message": f"\x1e{TOKEN[1:]} {text}"}], imported={"head": {text: text}})

    confinement = Confinement(None, None, Isolation(executor="Job", network="Enforced", service_account_name=account))
    assert confinement.publishable(detail(TOKEN)) == detail(shown)


def stored(content):
    return {"metadata": {"name": "git"}, "data": {"ssh-privatekey": base64.b64encode(content).decode()}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_credential_is_read_as_it_was_saved(encoding):
    assert credential_in(stored("first\r\nsecond\r\n".encode(encoding))).ssh_key == "first\nsecond"


def test_a_credential_that_is_no_text_is_not_quoted():
    with pytest.raises(NoEvidenceError, match="ssh-privatekey of credential git is not UTF-8") as refused:
        credential_in(stored(b"hunter2\xe9"))
    assert "hunter2" not in repr(refused.value)
