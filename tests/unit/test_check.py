"""`proofplane check` and `run --local`, with real git and a json-v1 adapter."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.repos import ADAPTER_BUG, ADAPTER_FIX, BUG, FIX, check, cli, commit, git, make_repo

ADAPTER = ("--test-command", "sh adapter.sh {tests}", "--runs", "1")


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("repo"), ADAPTER_BUG, ADAPTER_FIX)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_no_arguments_are_needed_and_the_working_tree_is_never_touched(tmp_path):
    repo = make_repo(
        tmp_path / "a repo", BUG, FIX | {"tests/test_calc.py": FIX["tests/test_calc.py"] + "    # \x1b[2J\n"}
    )
    (repo / "calc.py").write_text("uncommitted and broken")
    before = snapshot(repo)
    done = cli("check", cwd=repo / "tests", env={"GIT_INDEX_FILE": str(tmp_path / "a hook's index")})
    assert done.stdout.startswith("Witnessed: 1 of 1 changed case discriminates")
    assert "uncommitted changes" in done.stderr
    assert snapshot(repo) == before


def test_a_local_receipt_verifies_and_says_that_nothing_was_isolated(repo, tmp_path):
    result = check(repo, *ADAPTER)
    (tmp_path / "key").write_text(cli("receipt", "key", "--local").stdout)
    bundle = cli("receipt", "get", f"proofrun/{result['name']}", "--local").stdout
    (tmp_path / "bundle").write_text(json.dumps(json.loads(bundle), indent=2), "utf-8-sig", newline="\r\n")
    verify = ("receipt", "verify", tmp_path / "bundle", "--key", tmp_path / "key")
    assert "Witnessed (Assertion), isolation None" in cli(*verify, "--subject", git(repo, "rev-parse", "fix")).stdout
    assert "Not verified" in cli(*verify, "--subject", git(repo, "rev-parse", "main"), expect=1).stderr
    assert (result["isolation"]["executor"], result["source"]["origin"]) == ("Local", "Local")


def test_run_local_fetches_the_repository_of_the_spec(repo):
    spec = {"repository": repo.as_uri(), "head": "fix", "base": "main", "testCommand": ADAPTER[1], "runner": "json-v1"}
    body = json.dumps({"kind": "ProofRun", "metadata": {"name": "mine"}, "spec": spec})
    status = json.loads(cli("run", "-f", "-", "--local", "-o", "json", input=body).stdout)["status"]
    assert (status["phase"], status["verdict"], len(set(status["judge"]["seeds"]))) == ("Succeeded", "Witnessed", 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--head", "absent"), "no branch, tag or commit named 'absent'"),
        (("--head=--output=x",), "no branch, tag or commit"),
        (("--head", "main"), "--base HEAD~1"),
        (("--runs", "0"), "runs"),
        (("--image", "x"), "need --cluster"),
        ((), "give a test command"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(repo, arguments, cause):
    assert cause in cli("check", "--repo", repo, *arguments, expect=2).stderr


def test_sides_that_collide_on_this_machine_are_run_in_turn(repo, tmp_path):
    lock = f"mkdir {tmp_path}/lock || echo taken >state; sleep 0.2; [ $(cat state) = taken ] || rmdir {tmp_path}/lock"
    command = f"echo fixed >state; {lock}; {ADAPTER[1]}"
    assert check(repo, "--test-command", command)["verdict"] == "NotWitnessed"


def test_hostile_output_stays_text(repo):
    output = cli(
        "check", "--repo", repo, "--test-command", r"printf '\033]0;title\007\n\033[2Jgone\r' # {tests}"
    ).stdout
    assert output.startswith("Inconclusive")
    assert r"\x1b]0;title\x07" in output
    assert not {"\x1b", "\x07", "\r"} & set(output)


def test_both_trees_are_what_a_checkout_would_give(tmp_path):
    base = ADAPTER_BUG | {
        ".gitattributes": "tests export-ignore\nstamp export-subst\n*.bat eol=crlf\n",
        "stamp": "$Format:%H$",
        "run.bat": "a\n",
        "tool": "#!/bin/sh\n",
        "link": Path("stamp"),
        "tests/old name.txt": "moved",
    }
    change = ADAPTER_FIX | {"tests/old name.txt": None, "tests/nëw 'name'.txt": "moved"}
    looks = "./tool && [ -L link ] && grep -q Format link && [ $(wc -c <run.bat) = 3 ] && [ ! -e .git ]"
    looks += ' && [ ! -e "tests/old name.txt" ] && [ "$(cat tests/n*)" = moved ]'
    result = check(make_repo(tmp_path, base, change), "--runs", "1", "--test-command", f"{looks} && {ADAPTER[1]}")
    assert result["verdict"] == "Witnessed"


def test_submodules_and_lfs_pointers_are_refused_until_they_are_omitted(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    repo = make_repo(tmp_path, ADAPTER_BUG | {".gitattributes": "*.bin filter=lfs", "big.bin": pointer}, ADAPTER_FIX)
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor/lib")
    git(repo, "commit", "--quiet", "--message", "add a submodule")
    assert "big.bin is stored in Git LFS" in cli("check", "--repo", repo, *ADAPTER, expect=2).stderr
    assert "vendor/lib is a submodule" in cli("check", "--repo", repo, *ADAPTER, "--omit", "big.bin", expect=2).stderr
    assert check(repo, *ADAPTER, "--omit", "big.bin", "--omit", "vendor")["verdict"] == "Witnessed"


def test_a_shallow_clone_works_with_its_merge_base_and_is_refused_without(tmp_path):
    origin = make_repo(tmp_path / "origin", ADAPTER_BUG, ADAPTER_FIX)
    commit(origin, {"more": ""})
    git(tmp_path, "clone", "--quiet", "--depth=1", "--no-single-branch", origin.as_uri(), "clone")
    refused = cli("check", "--repo", tmp_path / "clone", "--base", "main", *ADAPTER, expect=2)
    assert "git fetch --unshallow" in refused.stderr
    assert check(tmp_path / "clone", "--base", "main", "--exact-base", *ADAPTER)["verdict"] == "Witnessed"


@pytest.mark.parametrize(("arguments", "unwanted"), [(["--help"], {"pydantic", "asyncio"}), (None, {"aiohttp"})])
def test_help_and_check_load_only_what_they_need(repo, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-c", "from proofplane.cli.main import main; main()"]
    done = subprocess.run([*command, *(arguments or ["check", *ADAPTER])], cwd=repo, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "click" in loaded) == (0, True)
    assert not loaded & {"kubernetes", "kopf", "rattler", *unwanted}
