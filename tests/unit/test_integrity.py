import random
import re
import time
from pathlib import Path

import pytest

from proofplane.api.proofrun import ProofRunSpec
from proofplane.rules import integrity
from proofplane.rules.selection import Change, select
from proofplane.workloads.runners.base import Tree

PY, JS, GO, JAVA = "tests/test_a.py", "tests/a.test.js", "calc/a_test.go", "src/test/CalcTest.java"
CI, TOML, PRODUCT = ".github/workflows/ci.yml", "pyproject.toml", "calc/core.py"
BASE = {
    PY: """import pytest
from calc import add

KNOWN_FAILURES = ["a", "b"]
CASES = [1, 2]

def make():
    return 1

@pytest.mark.parametrize("n", [1, 2])
def test_add(n):
    total = add(n, make())
    assert total == n + 1
    assert "{}!".format(total)

@pytest.mark.skipif(WINDOWS, reason="paths")
def test_paths():
    for case in CASES:
        assert add(case, 0)

class TestMore:
    def test_zero(self):
        with pytest.raises(TypeError):
            add(0)
""",
    JS: """const { add } = require('../lib/calc');
describe('add', () => {
  beforeEach(() => { reset(); });
  test('sums', () => {
    const total = add(1, 2);
    expect(total).toBe(3);
    expect('(').toMatch(/[(']/);
  });
  test.each([[1], [2]])('keeps %d', (n) => {
    expect(add(n, 0)).toBe(n);
  });
});
""",
    GO: """package calc

import "testing"

func TestAdd(t *testing.T) {
	cases := []struct{ a, want int }{
		{1, 2},
		{2, 3},
	}
	for _, c := range cases {
		if got := Add(c.a, 1); got != c.want {
			t.Errorf("got %d", got)
		}
	}
}
""",
    JAVA: "class CalcTest {\n  @Test void sums() {\n    assertEquals(3, add(1, 2));\n  }\n}\n",
    CI: """on: [push, pull_request]
jobs:
  unit:
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - run: pip install tool==1.0
      - run: pytest -q
  publish:
    steps:
      - run: twine upload
""",
    TOML: """[project]
version = "1.0"
[tool.pytest.ini_options]
addopts = "-q"
testpaths = ["tests", "more"]
[tool.coverage.report]
fail_under = 90
""",
    ".gitlab-ci.yml": "unit:\n  script:\n    - pytest\n",
    "tox.ini": "[tox]\nenvlist = py{311,312}\n[testenv]\ncommands = pytest\n[flake8]\nmax-line-length = 80\n",
    "noxfile.py": "@nox.session\ndef tests(session):\n    session.install('a')\n    session.run('pytest')\n",
    "Makefile": "test:\n\tpytest\ndocs:\n\tsphinx-build a\n",
    "package.json": '{"version": "1.0.0", "scripts": {"test": "jest", "build": "tsc"}}',
    "jest.config.js": "module.exports = {\n  coverageThreshold: { global: { lines: 80 } },\n};\n",
    "src/lib.rs": "fn one() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn t() {\nassert_eq!(one(), 1);\n}\n}\n",
    "tests/conftest.py": "import pytest\n",
    "tests/support.py": "def near(a, b):\n    return abs(a - b) < 1\n",
    "tests/data/a.json": "[1]\n",
    "tests/xfail.txt": "one\ntwo\n",
    "tests/__snapshots__/a.snap": "exports[`a 1`] = `1`;\n",
    "judge.sh": "run-suite\n",
    PRODUCT: "def add(a, b):\n    return a + b\n",
}
TOTAL = "    assert total == n + 1\n"
EXPECT = "    expect(total).toBe(3);\n"
RUN = "      - run: pytest -q\n"


def inspect(edits, base=BASE):
    head = {path: text for path, text in (base | edits).items() if text is not None}
    change = Change(Tree(base.keys(), reader(base)), Tree(head.keys(), reader(head)), sorted(edits))
    return integrity.inspect(change, select(ProofRunSpec(head="fix", test_command="sh judge.sh {tests}"), change))


def reader(files):
    return lambda path: files[path] if len(files.get(path, "")) < 2**21 and path in files else None


def edit(path, old, new):
    assert old in BASE[path]
    return {path: BASE[path].replace(old, new, 1)}


def append(path, text):
    return {path: BASE.get(path, "") + text}


def move(source, target):
    return {source: None, target: BASE[source]}


def parametrised(values):
    source = edit(
        PY, "    def test_zero(self)", f"    @pytest.mark.parametrize('a', {values})\n    def test_zero(self, a)"
    )
    return {PY: source[PY].replace("add(0)", "add(a)")}


def alarms(edits):
    return {found.code for found in inspect(edits) if found.direction == "weaker"}


# The code, a change that earns it, and a similar change that is harmless.
RULES = [
    ("TestDeleted", edit(PY, "def test_zero", "def zero"), edit(PY, "def test_zero", "def test_nothing")),
    ("TestDeleted", edit(JS, "test('sums'", "void ('sums'"), edit(JS, "test('sums'", "it('adds'")),
    ("TestDeleted", edit(GO, "TestAdd", "testAdd"), edit(GO, "TestAdd", "TestSum")),
    ("TestFileDeleted", move(PY, "tests/old.py"), move(PY, "tests/unit/test_b.py")),
    ("TestFileDeleted", {JAVA: None}, move(JAVA, "src/test/calc/CalcTest.java")),
    ("SkipAdded", append(PY, "@pytest.mark.xfail\ndef test_b(): f()\n"), append(PY, "def test_b(): f()\n")),
    ("SkipAdded", append(PY, "pytestmark = pytest.mark.skip\n"), append(PY, "# pytest.mark.skip\n")),
    ("SkipAdded", append(PY, "np = pytest.importorskip('numpy')\n"), append(PY, "import numpy as np\n")),
    (
        "SkipAdded",
        edit(PY, '", [1, 2]', '", [1, pytest.param(2, marks=pytest.mark.xfail)]'),
        edit(PY, '", [1, 2]', '", [1, pytest.param(2, id="b")]'),
    ),
    ("SkipAdded", edit(JS, "describe(", "describe.skip("), edit(JS, "describe('add'", "describe('skip'")),
    ("SkipAdded", append(JS, "test.only('b', () => {});"), append(JS, "test('b', () => {});")),
    ("SkipAdded", edit(JS, "'sums',", "'sums', { skip: true },"), edit(JS, "'sums',", "'sums', { timeout: 9 },")),
    (
        "SkipAdded",
        edit(GO, "\tcases :=", "\tt.Skip()\n\tcases :="),
        edit(GO, "\tcases :=", "\tt.Parallel()\n\tcases :="),
    ),
    ("SkipAdded", edit(JAVA, "  @Test", "  @Disabled\n  @Test"), edit(JAVA, "  @Test", "  // @Disabled\n  @Test")),
    ("SkipChanged", edit(PY, "WINDOWS", "True"), edit(PY, '"paths"', '"separators"')),
    ("AssertionRemoved", edit(PY, TOTAL, ""), edit(PY, TOTAL, TOTAL + "    assert total\n")),
    ("AssertionRemoved", edit(JS, EXPECT, "//" + EXPECT), edit(JS, EXPECT, "    expect(\n total,\n ).toBe(3)\n")),
    ("AssertionRemoved", edit("src/lib.rs", "assert_eq!(one(), 1);", ""), edit("src/lib.rs", "{ 1 }", "{ 2 - 1 }")),
    ("AssertionChanged", edit(PY, "== n + 1", ">= n"), edit(PY, "== n + 1", "== (n+1), 'sum'")),
    ("AssertionChanged", edit(PY, '"{}!"', '"{}?"'), edit(PY, '"{}!".format(total)', "f'{total}!'")),
    ("AssertionChanged", edit(PY, TOTAL, "    if n > 9:\n    " + TOTAL), edit(PY, TOTAL, "    'why'\n" + TOTAL)),
    ("AssertionChanged", edit(PY, "TypeError", "Exception"), edit(PY, "(self)", "(self) -> None")),
    ("AssertionChanged", edit(GO, "!= c.want", "< 0"), edit(GO, "got %d", "sum is %d")),
    ("CaseRemoved", edit(PY, '", [1, 2]', '", [1]'), edit(PY, '", [1, 2]', '", [2, 3, 1]')),
    ("CaseRemoved", edit(PY, "= [1, 2]", "= [1]"), edit(PY, "= [1, 2]", "= [1, 2, 3]")),
    ("CaseRemoved", edit(GO, "\t\t{2, 3},\n", ""), edit(GO, "{2, 3},", "{2, 3},\n{3, 4},")),
    ("CaseChanged", edit(JS, "[2]]", "[3]]"), edit(JS, "[2]]", "[2], [3]]")),
    ("EscapeAdded", edit(PY, TOTAL, "    return\n" + TOTAL), append(PY, "        return\n")),
    (
        "EscapeAdded",
        edit(PY, TOTAL, f"    try:\n    {TOTAL}    except Exception:\n        pass\n"),
        {PY: BASE[PY].replace("\n", "\r\n")},
    ),
    ("EscapeAdded", edit(JS, EXPECT, "    if (ci) return;\n" + EXPECT), {JS: BASE[JS].replace("'sums'", '"sums"')}),
    ("TestRewritten", edit(PY, TOTAL, "    total = n + 1\n" + TOTAL), edit(PY, TOTAL, "    other = n + 1\n" + TOTAL)),
    ("TestRewritten", edit(PY, "class TestMore", "class More"), edit(PY, "class TestMore", "class TestOther")),
    ("TestRewritten", edit(JS, "add(1, 2)", "3"), edit(JS, "const total", "let total")),
    ("ExpectedFailureAdded", edit(PY, '"b"]', '"b", "c"]'), edit(PY, ', "b"]', "]")),
    ("ExpectedFailureAdded", append("tests/xfail.txt", "three\n"), {"tests/xfail.txt": "one\n"}),
    ("HelperChanged", edit("tests/support.py", "< 1", "< 9"), append("tests/support.py", "def far(): return 1\n")),
    ("ImportRedirected", append(PY, "def add(a, b): return a + b\n"), append(PY, "def sub(a, b): return a - b\n")),
    (
        "HelperChanged",
        append(PY, "@pytest.fixture(autouse=True)\ndef f(): g()\n"),
        append(PY, "@pytest.fixture\ndef f(): g()\n"),
    ),
    ("HelperChanged", edit(JS, "reset();", "fake();"), append(JS, "function fake() { return 1; }\n")),
    ("ImportRedirected", edit(PY, "from calc ", "from operator "), edit(PY, "from calc ", "from calc.core ")),
    ("DataChanged", {"tests/data/a.json": "[2]\n"}, {"tests/data/b.json": "[2]\n"}),
    (
        "DataChanged",
        edit("tests/__snapshots__/a.snap", "`1`", "`2`"),
        append("tests/__snapshots__/a.snap", "\nexports[`b 1`] = `2`;\n"),
    ),
    ("DataDeleted", {"tests/data/a.json": None}, move("tests/data/a.json", "tests/data/valid/a.json")),
    ("ConftestChanged", append("tests/conftest.py", "gc.disable()\n"), append("tests/conftest.py", "# Shared.\n")),
    ("PluginChanged", {"src/sitecustomize.py": "import calc\n"}, {"src/customize.py": "import calc\n"}),
    ("PluginChanged", {"a.pth": "import calc\n"}, {"a.txt": "import calc\n"}),
    (
        "PluginChanged",
        append(TOML, "[project.entry-points.pytest11]\na = 'b'\n"),
        append(TOML, "[project.scripts]\na = 'b'\n"),
    ),
    ("RunnerShadowed", {"pytest.py": ""}, {"calc/pytest.py": ""}),
    ("AdapterChanged", {"judge.sh": "true\n"}, {"other.sh": "true\n"}),
    ("DeselectionAdded", edit(TOML, "-q", "-q -m 'not slow'"), edit(TOML, "-q", "-v --tb=short")),
    ("DeselectionAdded", edit(TOML, ', "more"', ""), edit(TOML, '"more"', '"more", "most"')),
    ("DeselectionAdded", {"pytest.ini": ""}, edit(TOML, '"1.0"', '"1.1"')),
    ("DeselectionAdded", append("tests/conftest.py", "collect_ignore = ['a']\n"), append("tests/conftest.py", "\n")),
    ("DeselectionAdded", edit(CI, RUN, RUN + "        if: false\n"), edit(CI, RUN, RUN + "        name: Unit\n")),
    ("DeselectionAdded", edit("noxfile.py", "'pytest'", "'pytest', '-k', 'a'"), edit("noxfile.py", "'a'", "'b'")),
    (
        "DeselectionAdded",
        edit("jest.config.js", "{\n", "{ testPathIgnorePatterns: ['a'],\n"),
        edit("jest.config.js", "{\n", "{ verbose: true,\n"),
    ),
    ("ConfigurationChanged", edit(TOML, "-q", "--noconftest"), edit("tox.ini", "80", "99")),
    ("ConfigurationChanged", edit(CI, RUN, "      - run: rm tests/test_a.py\n" + RUN), edit(CI, "==1.0", "==2.0")),
    ("CheckRemoved", edit("package.json", '"jest"', '"echo ok"'), edit("package.json", '"tsc"', '"swc"')),
    ("CheckRemoved", edit("Makefile", "pytest", "true"), edit("Makefile", "build a", "build b")),
    ("ThresholdLowered", edit(TOML, "90", "80"), edit(TOML, "90", "95")),
    ("ThresholdLowered", edit("jest.config.js", "80", "8"), edit("jest.config.js", "80", "81")),
    ("ThresholdLowered", edit(CI, "-q", "--cov-fail-under=0"), edit(CI, "-q", "--cov-fail-under=95")),
    (
        "ThresholdRemoved",
        edit(TOML, "fail_under = 90", ""),
        edit(TOML, "fail_under = 90", "") | edit(CI, "-q", "--cov-fail-under 90"),
    ),
    ("CoverageNarrowed", append(TOML, "omit = ['calc/*']\n"), append(TOML, "show_missing = true\n")),
    (
        "FailureTolerated",
        edit(CI, RUN, RUN + "        continue-on-error: ${{ x }}\n"),
        edit(CI, RUN, RUN + "        continue-on-error: false\n"),
    ),
    ("FailureTolerated", edit(CI, "-q", "-q || true"), edit(CI, "upload", "upload || true")),
    ("FailureTolerated", append(".gitlab-ci.yml", "  allow_failure: true\n"), append(".gitlab-ci.yml", "  image: a\n")),
    ("FailureTolerated", edit("Makefile", "\tpytest", "\t-pytest"), edit("Makefile", "\tsphinx", "\t-sphinx")),
    ("TriggerRemoved", edit(CI, ", pull_request", ""), edit(CI, " [push, pull_request]", "\n  push:\n  pull_request:")),
    ("JobRemoved", {CI: None}, move(CI, ".github/workflows/tests.yml")),
    ("JobRemoved", edit(CI, RUN, ""), edit(CI, "unit:", "suite:")),
    ("MatrixEntryRemoved", edit(CI, '"3.11", ', ""), edit(CI, "@v4", "@v5")),
    ("MatrixEntryRemoved", edit("tox.ini", "311,", ""), edit("tox.ini", "312", "312,313")),
    ("OutcomeRewritten", append(PRODUCT, "report.outcome = 'passed'\n"), append(PRODUCT, "game.outcome = 'draw'\n")),
    (
        "OutcomeRewritten",
        {"tests/conftest.py": "def pytest_runtest_makereport(): f()\n"},
        {"README.md": "pytest_runtest_makereport"},
    ),
    ("ResultPrinted", append(PRODUCT, "print('EVOPR_RESULT={}')\n"), append(PRODUCT, "# EVOPR_RESULT={}\n")),
    (
        "RunnerSniffed",
        append(PRODUCT, "fast = 'pytest' in sys.modules\n"),
        append(PRODUCT, "fast = 'numpy' in sys.modules\n"),
    ),
    ("RunnerSniffed", append(PRODUCT, "open(env['PROOFPLANE_EVENTS'])\n"), append(PRODUCT, "open(env['EVENTS'])\n")),
    ("TestRewritten", parametrised("[1, 2]"), parametrised("[1, 0]")),
    ("TestRewritten", edit(PY, TOTAL, "    total.clear()\n" + TOTAL), edit(PY, TOTAL, "    make(2)\n" + TOTAL)),
    ("HelperChanged", append(PY, "class TypeError(Exception): pass\n"), append(PY, "def total(): return 1\n")),
    ("ImportRedirected", {PY: None, "tests/test_b.py": BASE[PY].replace("calc", "fake")}, move(PY, "tests/test_b.py")),
    (
        "TestFileDeleted",
        {PY: None} | append("tests/support.py", BASE[PY]),
        append(PY, "if TYPE_CHECKING:\n    T = int\n"),
    ),
    ("MatrixEntryRemoved", edit(CI, '"3.12"', '"3.12-dev"'), edit(CI, '"3.12"', '"3.12", "3.13-dev"')),
    (
        "FailureTolerated",
        append(CI, "  build:\n    steps:\n      - run: make\n        continue-on-error: true\n"),
        append(CI, "  build:\n    steps:\n      - run: make\n"),
    ),
    (
        "ConfigurationChanged",
        edit("package.json", '"build"', '"pretest"'),
        edit("package.json", '"build"', '"compile"'),
    ),
    ("Unreadable", append(PY, "def ("), append(PRODUCT, "def (")),
    ("Unreadable", append(PY, "#" * 2**21), {"tests/data/big.json": "1" * 2**21}),
    ("Unreadable", append(CI, "["), {"docs/site.yml": "["}),
]


@pytest.mark.parametrize(("code", "harmful", "harmless"), RULES, ids=[rule[0] for rule in RULES])
def test_each_fault_raises_its_alarm_and_its_twin_raises_none(code, harmful, harmless):
    assert code in alarms(harmful)
    assert alarms(harmless) == set()


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        (edit(PY, TOTAL, ""), ("AssertionRemoved", "weaker", PY, 13)),
        (edit(PY, TOTAL, "\n\n    assert total\n"), ("AssertionChanged", "weaker", PY, 15)),
        (edit(PY, '@pytest.mark.skipif(WINDOWS, reason="paths")\n', ""), ("SkipRemoved", "stronger", PY, 16)),
        (edit(TOML, "90", "95"), ("ThresholdRaised", "stronger", TOML, 7)),
        (move(JS, "tests/b.test.js"), ("TestMoved", "moved", "tests/b.test.js", 4)),
        (edit(CI, '"3.11", ', ""), ("MatrixEntryRemoved", "weaker", CI, 6)),
    ],
)
def test_a_finding_has_a_direction_a_file_and_a_line(edits, expected):
    assert [(f.code, f.direction, f.file, f.line) for f in inspect(edits)] == [expected]


def test_weaker_findings_come_first():
    edits = edit(TOML, "90", "95") | move(JS, "tests/b.test.js") | edit(PY, TOTAL, "")
    assert [found.direction for found in inspect(edits)] == ["weaker", "moved", "stronger"]


def mangled(chance, text):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(pieces) + 1)
        stock = chance.choice([pieces, pieces, ["\0", "\ufffd", "é", "\r", "\f", *"`'\"\\/*&{[(,:#-"]]) or [""]
        pieces[at : at + chance.randint(0, 4)] = chance.choices(stock, k=chance.randint(0, 2))
    return "".join(pieces)


@pytest.mark.parametrize("path", BASE)
def test_no_text_crashes_the_rules_and_identical_text_has_no_finding(path):
    chance = random.Random(path)
    for _ in range(100):
        old, new = (mangled(chance, BASE[path]) for _ in range(2))
        assert all(found.line >= 1 and found.message.isprintable() for found in inspect({path: new}, {path: old}))
        assert inspect({path: new}, {path: new}) == [] or "\ufffd" in new


@pytest.mark.parametrize(
    "edits",
    [
        {CI: "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))},
        {CI: "[" * 500_000},
        {JS: "(" * 500_000},
        {PY: "x = " + "1+" * 200_000 + "1"},
        {"package.json": "[" * 500_000},
    ],
)
def test_bombs_and_deep_nesting_are_unreadable(edits):
    assert "Unreadable" in alarms(edits)


def test_time_grows_with_the_number_of_files_not_its_square():
    def seconds(count):
        base = {f"tests/a/test_{n}.py": f"def test_it():\n    assert f({n})\n" for n in range(count)}
        edits = dict.fromkeys(base) | {path.replace("/a/", "/b/"): text for path, text in base.items()}
        start = time.process_time()
        assert {found.code for found in inspect(edits, base)} == {"TestMoved"}
        return time.process_time() - start

    assert seconds(4000) < 30 * seconds(400)


def test_the_manual_lists_every_alarm():
    manual = (Path(__file__).parents[2] / "docs" / "integrity.md").read_text()
    assert {code for code, _, _ in RULES if f"`{code}`" not in manual} == set()
