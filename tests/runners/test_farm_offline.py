"""`proofplane farm` with no cluster: plans from real git, and reports from an archive of signed receipts."""

import json

import pytest
from support.claims import OTHER_KEY, invoke, save
from support.console import HOSTILE, chromium
from support.farms import URL, archive, case, instance, jsonl, rows
from support.repos import commit, git, make_repo

from proofplane.adapters.farm import plan
from proofplane.api.base import Priority
from proofplane.api.errors import InputError, VerificationError

OFFLINE = ("demo", "--offline", "--archive", "kept", "--key", "key.pem")
EVICTED = {"phase": "Failed", "verdict": "Inconclusive", "reason": "Evicted"}


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path)
    (tmp_path / "kept").mkdir()
    return tmp_path / "kept"


@pytest.fixture
def planned(tmp_path):
    def planned(*arguments, repository=URL):
        invoke("farm", "submit", "demo", "-n", "shop", "--dry-run", "--repository", repository, *arguments)
        with plan.opened(tmp_path / "demo.farm.jsonl") as found:
            return list(found)

    return planned


@pytest.fixture
def dataset(planned, tmp_path):
    def dataset(count, *arguments, **fields):
        file = jsonl(tmp_path / "data.jsonl", [instance(f"i{n}", **fields) for n in range(count)])
        return planned("--swe-bench", file, *arguments)

    return dataset


@pytest.fixture
def repo(tmp_path):
    """Pull request 1 is merged, and 2 is open."""
    repo = make_repo(tmp_path / "repo", {"a": "0"}, {"b": "1"})
    git(repo, "update-ref", "refs/pull/1/head", commit(repo, {"b": "2"}))
    git(repo, "switch", "--quiet", "main")
    commit(repo, {"a": "1"})
    git(repo, "switch", "--quiet", "--create", "open")
    git(repo, "update-ref", "refs/pull/2/head", commit(repo, {"c": "1"}))
    git(repo, "switch", "--quiet", "main")
    git(repo, "merge", "--quiet", "--no-ff", "--no-edit", "fix")
    return repo


def report():
    return rows(invoke("farm", "report", *OFFLINE).stdout)


def test_each_commit_of_a_range_is_compared_with_its_first_parent(planned, repo):
    root, *items = planned("--repo", repo, "--commits", "main", "--runs", 2, "--omit", "docs")
    assert (root.spec, len(items)) == (None, 4)
    for item in items:
        spec = item.spec
        assert (spec.head, spec.base, spec.base_mode) == (item.id, git(repo, "rev-parse", f"{item.id}^1"), "Exact")
        assert (spec.runs, spec.omit, spec.priority, spec.gate) == (2, ["docs"], "Low", "Advisory")
    assert len(planned("--repo", repo, "--commits", "main~2..main", "--first-parent")) == 2


def test_pull_requests_are_pinned_to_where_they_forked_even_once_merged(planned, repo, tmp_path):
    (tmp_path / "list").write_bytes(b"\xef\xbb\xbf# ours\r\n#1 # merged\r\n\r\nrefs/pull/2/head\r\nmain\r\n")

    def pinned():
        return planned("--pull-requests", "list", repository=repo.as_uri())

    merged, unmerged, itself = pinned()
    assert [merged.spec.base, merged.spec.head] == git(repo, "rev-parse", "main~2", "fix").split()
    assert [unmerged.spec.base, unmerged.spec.head] == git(repo, "rev-parse", "main~1", "open").split()
    assert "own line" in itself.skipped
    commit(repo, {"a": "2"})
    (tmp_path / "list").write_text("1\r\nrefs/pull/2/head\r\n", encoding="utf-16")
    assert pinned()[:2] == [merged, unmerged]
    git(repo, "update-ref", "refs/pull/2/head", "open~1")
    assert pinned()[1] != unmerged


def test_options_outrank_the_template(dataset, tmp_path):
    (tmp_path / "t.yaml").write_text("kind: ProofRun\nspec: {runs: 2, oldTests: false, retries: 1, gate: Witness}")
    [item] = dataset(1, "--template", "t.yaml", "--runs", 3)
    assert (item.spec.runs, item.spec.old_tests, item.spec.retries, item.spec.gate) == (3, False, 1, "Witness")


def test_bad_input_leaves_the_plan_and_other_files_as_they_were(planned, dataset, repo, tmp_path):
    dataset(2)
    (tmp_path / "t.yaml").write_text("kind: ProofRun\nspec: {rnus: 2}")
    jsonl(tmp_path / "twice.jsonl", [instance(), instance()])
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    for arguments, said in {
        ("--swe-bench", "twice.jsonl"): "listed twice",
        ("--swe-bench", "data.jsonl", "--template", "t.yaml"): "spec.rnus",
        ("--swe-bench", "data.jsonl", "--plan", "data.jsonl"): "no farm's plan",
        ("--repo", repo, "--commits", "main..main"): "nothing to run",
        ("--repo", repo, "--commits", "--output=x"): "no range of commits",
    }.items():
        with pytest.raises(InputError, match=said):
            planned(*arguments)
    assert "give one of" in invoke("farm", "submit", "demo", "--runs", 2, expect=2).output
    assert "different files" in invoke("farm", "report", *OFFLINE, "--jsonl", "demo.farm.jsonl", expect=2).output
    with pytest.raises(InputError, match="no folder"):
        invoke("farm", "status", *OFFLINE, "--archive", "kpet")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}


def test_only_the_items_own_verified_receipt_gives_it_a_verdict(dataset, kept, tmp_path):
    own, unrelated, forged, moved, elsewhere, damaged = dataset(6)
    archive(kept, own, spec={"priority": Priority.HIGH})
    archive(kept, unrelated, spec={"test_command": "true"})
    archive(kept, forged, key=OTHER_KEY)
    archive(kept, moved, signed_as={"name": "other"})
    archive(kept, elsewhere, signed_as={"namespace": "other"})
    (archive(kept, damaged) / "detail.json.gz").write_bytes(b"")
    with pytest.raises(VerificationError, match="4 of the items"):
        invoke("farm", "report", *OFFLINE, "--jsonl", "out.jsonl")
    found = [(row["state"], row.get("verdict")) for row in rows((tmp_path / "out.jsonl").read_text())]
    assert found == [("Done", "Witnessed"), ("Waiting", None), *[("Unverified", None)] * 4]


def test_a_changed_setting_reuses_nothing(dataset, kept):
    archive(kept, dataset(1)[0])
    dataset(1, "--runs", 2)
    assert report()[0]["state"] == "Waiting"
    dataset(1)
    assert report()[0]["state"] == "Done"


def test_a_later_run_counts_only_after_the_infrastructure_failed(dataset, kept):
    evicted, flaky, failing, again = dataset(4)
    archive(kept, evicted, **EVICTED)
    archive(kept, flaky, **EVICTED | {"reason": "Flaky"})
    archive(kept, failing, verdict="HeadFails")
    archive(kept, again, **EVICTED)
    for item in (evicted, flaky, failing):
        archive(kept, item, 2)
    found = report()
    assert [row["verdict"] for row in found] == ["Witnessed", "Inconclusive", "HeadFails", "Inconclusive"]
    assert [run.get("reason") for run in found[0]["runs"]] == ["Evicted", None]
    status = json.loads(invoke("farm", "status", *OFFLINE, "-o", "json").stdout)
    assert (status["inconclusive"], status["retriable"]) == ({"Flaky": 1, "Evicted": 1}, 1)
    assert status["labels"] == {"Unchecked": 4}


def test_the_page_groups_what_went_wrong_and_keeps_text_as_text(dataset, kept, tmp_path):
    right, wrong, *evicted = dataset(4, problem_statement=HOSTILE, FAIL_TO_PASS=[HOSTILE])
    archive(kept, right, tests=[case(HOSTILE)], witnesses=[HOSTILE])
    archive(kept, wrong, tests=[case(HOSTILE, "Passed")], verdict="NotWitnessed")
    for item in evicted:
        archive(kept, item, **EVICTED, message=HOSTILE)
    invoke("farm", "report", *OFFLINE, "--html", "farm.html")
    with chromium() as browser:
        page = browser.new_page()
        page.set_content((tmp_path / "farm.html").read_text())
        assert page.locator("img, script, link").count() == 0
        assert page.locator("#Inconclusive summary").inner_text().startswith("Inconclusive: Evicted2")
        assert page.locator("#Inconclusive article").first.inner_text().count(HOSTILE) == 2
        assert "FAIL_TO_PASS, but passed before the patch" in page.locator("#Disagree").text_content()
