"""The JavaScript reporters under the real node, jest and vitest."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.javascript_kinds import EXPECTED, FIXED, HEADERS, kinds, project
from support.repos import by_name, check, make_repo

MANIFEST = Path(__file__).parent / "javascript/package.json"
ONCE = ("--runs", "1", "--no-old-tests")
ADDS = "test('adds', () => { same(calc.add(2, 2), 4); });\n"


@pytest.fixture(scope="session")
def installed():
    """A node_modules with the pinned runners."""
    cache = Path(__file__).parents[2] / "build/javascript" / hashlib.sha256(MANIFEST.read_bytes()).hexdigest()[:12]
    if not (cache / "ready").exists():
        cache.mkdir(parents=True, exist_ok=True)
        shutil.copy(MANIFEST, cache)
        options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts", "--prefer-offline"]
        subprocess.run(["npm", "install", *options], cwd=cache, check=True)
        (cache / "ready").touch()
    return cache / "node_modules"


def with_runners(repo, installed):
    (repo / "node_modules").mkdir()
    for entry in installed.iterdir():
        (repo / "node_modules" / entry.name).symlink_to(entry)
    return repo


def verdicts(result):
    return {name: (test["verdict"], test["reason"]) for name, test in by_name(result).items()}


@pytest.mark.parametrize("runner", HEADERS)
def test_each_kind_of_test_gets_its_verdict_with_no_arguments(tmp_path, installed, runner):
    repo = with_runners(make_repo(tmp_path, *kinds(runner)), installed)
    before = sorted(repo.glob("node_modules/*")), sorted(installed.iterdir())
    result = check(repo, "--runs", "2")
    assert verdicts(result) == EXPECTED[runner]
    assert (result["verdict"], result["judge"]["runner"]) == ("Witnessed", runner)
    assert result["rewritten"] == ["tests/[kinds].test.js::rewritten"]
    assert result["imported"] == {side: {"calc": "calc.js"} for side in ("head", "base")}
    assert (sorted(repo.glob("node_modules/*")), sorted(installed.iterdir())) == before


@pytest.mark.parametrize("runner", HEADERS)
def test_an_endless_loop_is_stopped_and_other_files_still_run(tmp_path, installed, runner):
    # The larger file, and the first by name, is the one that each runner starts with.
    loop = "test('loops', () => { while (calc.add(2, 2) !== 4) { /* only BASE stays here */ } });\n"
    change = {"calc.js": FIXED, "tests/a.test.js": HEADERS[runner] + loop, "tests/b.test.js": HEADERS[runner] + ADDS}
    repo = with_runners(make_repo(tmp_path, project(runner), change), installed)
    result = check(repo, *ONCE, "--test-timeout", "3")
    assert verdicts(result) == {"loops": ("Inconclusive", "TimedOut"), "adds": ("Witnessed", "Assertion")}


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_a_script_that_updates_snapshots_writes_none_and_runs_only_the_selection(tmp_path, installed, runner):
    script = f"NODE_OPTIONS=--no-deprecation {runner} -u && true"
    base = project(runner, scripts={"test": "npm run unit", "unit": script})
    tests = """
test.only('stored', () => { expect(calc.add(2, 2)).toMatchSnapshot(); });
test.only('missing', () => { expect(1).toMatchSnapshot(); });
test.only('missing inline', () => { expect(1).toMatchInlineSnapshot(); });
test('excluded', () => {});
"""
    heading = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing" if runner == "jest" else ""
    change = {
        "calc.js": FIXED,
        "tests/a.test.js": HEADERS[runner] + tests,
        "tests/__snapshots__/a.test.js.snap": f"{heading}\n\nexports[`stored 1`] = `4`;\n",
    }
    repo = with_runners(make_repo(tmp_path, base | {"other/b.test.js": HEADERS[runner] + ADDS}, change), installed)
    result = check(repo, *ONCE, "--test-command", "npm test -- {tests}")
    assert {name: test["verdict"] for name, test in by_name(result).items()} == {
        "stored": "Witnessed",
        "missing": "HeadFails",
        "missing inline": "HeadFails",
        "excluded": "Inconclusive",
    }


def test_a_workspace_link_leads_to_each_sides_own_tree(tmp_path):
    base = {f"packages/calc/{name}": text for name, text in project("node").items()} | {"package.json": "{}"}
    test = HEADERS["node"].replace("../calc.js", "calc") + ADDS
    repo = make_repo(tmp_path, base, {"packages/calc/calc.js": FIXED, "packages/app/a.test.js": test})
    (repo / "node_modules").mkdir()
    (repo / "node_modules/calc").symlink_to("../packages/calc")
    result = check(repo, *ONCE)
    assert (result["verdict"], result["imported"]["base"]) == ("Witnessed", {"calc": "packages/calc/calc.js"})


def with_copy(folder, installed, runner, body):
    """A repository whose node_modules has HEAD's code, and a tool that depends on it."""
    test = f"{HEADERS[runner]}test('loads', async () => {{ {body}; }});\n{ADDS}"
    repo = make_repo(folder, project(runner), {"calc.js": FIXED, "tests/a.test.js": test})
    with_runners(repo, installed)
    for name, source in {"calc": FIXED, "tool": "require('calc');"}.items():
        (repo / "node_modules" / name).mkdir()
        (repo / "node_modules" / name / "package.json").write_text(json.dumps({"name": name}))
        (repo / "node_modules" / name / "index.js").write_text(source)
    return repo


@pytest.mark.parametrize(
    ("runner", "body"),
    [
        ("node", "require('calc')"),
        ("node", "await import('calc')"),
        ("node", "require('child_process').execFileSync(process.execPath, ['-e', 'require(`calc`)'], { env: {} })"),
        ("node", "require(process.env.PROOFPLANE_CHECKOUT + '/calc.js')"),
        ("jest", "require('calc')"),
        ("vitest", "await import('calc')"),
    ],
    ids=["require", "import", "a child with a clean environment", "the working tree", "jest", "vitest"],
)
def test_source_from_elsewhere_gives_no_verdict(tmp_path, installed, runner, body):
    result = check(with_copy(tmp_path, installed, runner, body), *ONCE)
    assert (result["verdict"], result["reason"]) == ("Inconclusive", "ForeignSource")
    assert str(tmp_path) in result["message"]


def test_a_tool_may_depend_on_a_release_of_the_project(tmp_path, installed):
    assert check(with_copy(tmp_path, installed, "jest", "require('tool')"), *ONCE)["verdict"] == "Witnessed"


def test_a_changed_test_script_applies_to_both_sides(tmp_path):
    test = HEADERS["node"] + "test('mode', () => { same(process.env.MODE, 'new'); });\n"
    base, head = (project("node", scripts={"test": f"MODE={mode} node --test"}) for mode in ("old", "new"))
    repo = make_repo(tmp_path, base, head | {"calc.js": FIXED, "tests/a.test.js": test})
    assert check(repo, *ONCE, "--test-command", "npm test {tests}")["verdict"] == "NotWitnessed"


def test_any_command_that_starts_a_runner_is_read(tmp_path):
    change = {"calc.js": FIXED, "tests/a.test.js": HEADERS["node"] + ADDS}
    repo = make_repo(tmp_path, project("node") | {"Makefile": "test:\n\tnode --test\n"}, change)
    assert check(repo, *ONCE, "--test-command", "make test")["verdict"] == "SuiteDelta"
