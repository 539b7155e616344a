"""Gates and the product oracle, through `proofplane check`."""

import shlex
import sys

import pytest
from support.repos import ADAPTER, ADAPTER_BUG, ADAPTER_FIX, check, cli, make_repo

from proofplane.api.proofrun import Oracle, ProofRunSpec
from proofplane.api.result import Integrity, Isolation, OracleResult, Result
from proofplane.rules.gate import settle

RUN = ("--test-command", "sh adapter.sh {tests}", "--runs", "1")


def says(verdict):
    return f"""echo 'COUNTERPROOF_RESULT={{"verdict":"{verdict}"}}'"""


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("repo"), ADAPTER_BUG, ADAPTER_FIX)


def settled(policy, verdict="Witnessed", integrity="Clean", oracle=None, executor="Job"):
    spec = ProofRunSpec(head="fix", gate=policy, oracle=oracle and Oracle(command="true"))
    result = Result(
        phase="Succeeded",
        verdict=verdict,
        integrity=integrity and Integrity(status=integrity, weaker=0, findings=[]),
        oracle=oracle and OracleResult(status=oracle, message=""),
        isolation=Isolation(executor=executor, network="None"),
    )
    return settle(spec, result)


@pytest.mark.parametrize(
    ("facts", "opens"),
    [
        ({}, {"Strict", "Witness", "CleanIntegrity", "Advisory"}),
        ({"oracle": "Aligned"}, {"Strict", "Witness", "CleanIntegrity", "Advisory"}),
        ({"integrity": "ReviewRequired"}, {"Witness", "Advisory"}),
        ({"integrity": None}, {"Witness", "Advisory"}),
        ({"oracle": "Unverified"}, {"CleanIntegrity", "Advisory"}),
        ({"oracle": "PreconditionMissing"}, {"CleanIntegrity", "Advisory"}),
        ({"oracle": "Contradicted"}, set()),
        *(
            ({"verdict": verdict}, {"CleanIntegrity", "Advisory"})
            for verdict in ("NotWitnessed", "SuiteDelta", "HeadFails", "NoChangedTests", "Inconclusive")
        ),
    ],
    ids=str,
)
def test_each_gate_opens_only_for_what_it_demands(facts, opens):
    results = {policy: settled(policy, **facts) for policy in ("Strict", "Witness", "CleanIntegrity", "Advisory")}
    assert {policy for policy, result in results.items() if result.gate.status != "Failed"} == opens
    assert {policy for policy, result in results.items() if result.phase == "Succeeded"} == opens


def test_only_an_oracle_that_ran_outside_widens_the_scope():
    assert settled("Strict", oracle="Aligned").scope == "ProductOracle"
    assert settled("Strict", oracle="Aligned", executor="Local").scope == "SubmittedJudge"
    assert settled("Strict", oracle="PreconditionMissing").scope == "SubmittedJudge"


def test_the_summary_always_has_its_five_lines_and_a_command_that_reproduces_it(repo):
    first = cli("check", "--repo", repo, *RUN, "--strict").stdout
    facts = {line[2:17].strip(): line[18:] for line in first.splitlines() if line.startswith("  ")}
    assert [
        facts[name].split()[0] for name in ("Regression", "Evidence scope", "Integrity", "Gate", "Product oracle")
    ] == [
        "Witnessed",
        "SubmittedJudge",
        "Clean",
        "Passed",
        "Unverified",
    ]
    again = cli(*shlex.split(facts["Reproduce"])[1:], cwd=repo).stdout
    assert [line for line in again.splitlines() if "Receipt" not in line] == [
        line for line in first.splitlines() if "Receipt" not in line
    ]


def test_strict_refuses_a_suite_delta_and_so_does_its_receipt(repo, tmp_path):
    result = check(repo, "--test-command", "sh adapter.sh", "--runs", "1", "--strict", expect=1)
    assert (result["verdict"], result["gate"]["status"]) == ("SuiteDelta", "Failed")
    (tmp_path / "key").write_text(cli("receipt", "key", "--local").stdout)
    verify = ("receipt", "verify", result["receipt"]["name"], "--key", tmp_path / "key")
    assert "not Witnessed" in cli(*verify, "--require-witness", expect=1).stderr


def test_a_change_to_the_adapter_never_passes_strict(tmp_path):
    repo = make_repo(tmp_path, ADAPTER_BUG, ADAPTER_FIX | {"adapter.sh": ADAPTER.replace("fixed", "'fixed'")})
    result = check(repo, *RUN, "--strict", expect=1)
    assert (result["verdict"], result["integrity"]["status"]) == ("Witnessed", "ReviewRequired")


@pytest.mark.parametrize(
    ("command", "precondition", "status"),
    [
        (f'grep -q fixed "$PROOFPLANE_CANDIDATE/state" && [ ! -e state ] && {says("pass")}', "true", "Aligned"),
        (says("fail"), "true", "Contradicted"),
        (says("fail"), "false", "PreconditionMissing"),
        (says("fail") + "; exit 1", "true", "Unverified"),
        (says("maybe"), "true", "Unverified"),
    ],
)
def test_only_a_complete_result_with_its_precondition_contradicts(repo, command, precondition, status):
    options = ("--oracle-command", command, "--oracle-precondition", precondition)
    result = check(repo, *RUN, *options, expect=int(status == "Contradicted"))
    assert result["oracle"]["status"] == status
    assert (result["verdict"], result["reason"] == "OracleContradicted") == (
        ("NotWitnessed", True) if status == "Contradicted" else ("Witnessed", False)
    )


def test_an_oracle_calls_the_candidates_service_and_a_dead_service_contradicts_nothing(repo):
    program = "import urllib.request as u; print(u.urlopen('http://$PROOFPLANE_TARGET/state').read())"
    fetch = f'{sys.executable} -c "{program}"'
    options = ("--oracle-command", f"{fetch} | grep -q fixed && {says('pass')} || {says('fail')}")
    options += ("--oracle-precondition", fetch, "--oracle-serve-command")
    serving = check(repo, *RUN, *options, f"{sys.executable} -m http.server --bind 127.0.0.1 $PORT")
    assert serving["oracle"]["status"] == "Aligned"
    dead = check(repo, *RUN, *options, "echo cannot bind; exit 1")["oracle"]
    assert (dead["status"], dead["message"].endswith("cannot bind")) == ("PreconditionMissing", True)
