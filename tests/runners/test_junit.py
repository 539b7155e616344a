"""JUnit XML, as pytest and node write it."""

import pytest
from support.repos import BUG, FIX, check, make_repo
from support.verdicts import expected, verdicts


def test_pytests_report(tmp_path):
    base = {"calc.py": "FIXED = False\ndef invert(a): return 1 / a\n", "tests/test_calc.py": "def test_old(): pass\n"}
    change = {
        "calc.py": "FIXED = True\ndef invert(a, exact=0): return 0\ndef new(): pass\n",
        "tests/test_new.py": "from calc import new\ndef test_import(): pass\n",
        "tests/test_calc.py": """
            import pytest, calc
            def test_old(): pass
            def test_asserts(): assert calc.FIXED
            def test_raises(): calc.invert(0)
            def test_attribute(): calc.new()
            def test_keyword(): calc.invert(1, exact=1)
            def test_own(): calc.FIXED or open("absent")
            @pytest.fixture
            def broken(): assert calc.FIXED
            def test_set_up(broken): pass
            def test_skips(): pytest.skip() if calc.FIXED else pytest.fail()
        """,
    }
    command = "pytest --continue-on-collection-errors '--junitxml={junit}' {tests}"
    assert verdicts(check(make_repo(tmp_path, base, change), "--test-command", command, "--runs", "2")) == expected(
        {
            "Witnessed Assertion": "test_asserts",
            "Witnessed Exception": "test_raises",
            "Inconclusive MissingApi": "test_attribute test_keyword",
            "Inconclusive TestError": "test_own",
            "Inconclusive SetupError": "test_set_up",
            "Inconclusive Skipped": "test_skips",
            "Inconclusive CollectionError": "test_import",
        }
    )


def test_nodes_report(tmp_path):
    change = {
        "calc.js": "exports.fixed = true; exports.size = (a) => 0; exports.fresh = () => 1",
        "fresh.js": "",
        "fresh.test.js": "require('./fresh.js'); require('node:test')('loads', () => {})",
        "calc.test.js": """
            const { describe, it } = require('node:test'), assert = require('assert'), calc = require('./calc.js')
            describe('outer', () => describe('inner', () => { it('asserts', () => assert.ok(calc.fixed)) }))
            it('raises', () => { calc.size(null) })
            it('calls', () => { calc.fresh() })
            it('own', () => { if (!calc.fixed) throw new RangeError('mine') })
            it('skips', (t) => calc.fixed ? t.skip() : assert.fail())
        """,
    }
    repo = make_repo(tmp_path, {"calc.js": "exports.size = (a) => a.length"}, change)
    command = "node --test --test-reporter=junit --test-reporter-destination={junit} {tests}"
    assert verdicts(check(repo, "--test-command", command, "--runs", "1")) == expected(
        {
            "Witnessed Assertion": "asserts",
            "Witnessed Exception": "raises",
            "Inconclusive MissingApi": "calls",
            "Inconclusive TestError": "own",
            "Inconclusive Skipped": "skips",
            "Inconclusive CollectionError": "loads",
        }
    )


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("touch out/old.xml out/settings.xml", "BadResult"),
        ("true", "NoResult"),
        ("pytest --junitxml=whole {tests}; head -c 150 whole >out/new.xml", "BadResult"),
        ("pytest --junitxml=out/deep/new.xml {tests}", "Assertion"),
    ],
)
def test_only_whole_reports_of_this_run_count(tmp_path, command, reason):
    report = '<testsuite><testcase name="old">%s</testcase></testsuite>'
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/mine.xml").write_text(report % "")
    base = BUG | {"out/old.xml": report % "<failure/>", "out/settings.xml": "<a/>", "out/link": tmp_path / "outside"}
    repo = make_repo(tmp_path / "repo", base, FIX | {"out/old.xml": report % ""})
    result = check(repo, "--test-command", command, "--junit-reports", "out/**/*.xml", "--runs", "1")
    assert (result["reason"], "old" in verdicts(result)) == (reason, False)
    assert (tmp_path / "outside/mine.xml").exists()


def test_a_suite_may_outlast_the_limit_for_one_test(tmp_path):
    command = "python3 -c 'import calc, time; time.sleep(3)'; pytest --junitxml={junit} {tests}"
    result = check(make_repo(tmp_path, BUG, FIX), "--test-command", command, "--runs", "1", "--test-timeout", "1")
    assert result["verdict"] == "Witnessed"
