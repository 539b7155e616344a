"""Real releases get their verdicts, the same from both executors."""

import json
from pathlib import Path

import pytest
from support.repos import check

from proofplane.adapters.releases import release_repository

CASES = json.loads(Path(__file__).with_name("releases.json").read_text())["cases"]


def witnesses(tests):
    return sorted(test["id"] for test in tests if test["verdict"] == "Witnessed")


@pytest.mark.parametrize(
    "case", [pytest.param(c, id=c["id"], marks=[pytest.mark.full] * (c["package"] == "click")) for c in CASES]
)
def test_a_release_pair_gets_its_verdict_locally_and_on_the_cluster(kubectl, cluster, case):
    repo = release_repository(case["package"], case["old"], case["new"], case["sha256"])
    local = check(repo)
    name = kubectl.start(repository=cluster.serve(repo, case["id"].replace(".", "-")), head="fix")
    status = kubectl.finish(name)
    detail = json.loads(kubectl.cli("receipt", "get", f"proofrun/{name}", "--detail").stdout)

    assert local["verdict"] == status["verdict"] == case["verdict"]
    assert witnesses(local["tests"]) == witnesses(detail["tests"]) == sorted(case["witnesses"])
    assert local["source"] | {"origin": "Repository"} == status["source"]
