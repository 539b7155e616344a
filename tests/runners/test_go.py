"""go test, with the real toolchain."""

import subprocess

import pytest
from support import toolchains
from support.repos import by_name, check, make_repo
from support.verdicts import expected, verdicts

CALC = """
    package calc
    const Fixed = %s
    func Add(a, b int) int { if Fixed { return a + b }; return a - b }
    func First(s []int) int { if Fixed && len(s) == 0 { return 0 }; return s[0] }
"""
OLD = """
    package calc
    import "testing"
    func TestUntouched(t *testing.T) { _ = "}" }
    func TestExtended(t *testing.T) {
        %s
    }
"""
BASE = {"go.mod": "module example.test/calc\ngo 1.21\n", "calc.go": CALC % "false", "old_test.go": OLD % ""}
FIX = {"calc.go": CALC % "true", "old_test.go": OLD % 'if Add(2, 2) != 4 { t.Log("hm"); t.Fatal("wrong sum") }'}


def package(name, imports, body):
    lines = "; ".join(f'"{each}"' for each in ["testing", "example.test/calc", *imports.split()])
    return {f"{name}/x_test.go": f"package {name}\nimport ({lines})\nvar _ = calc.Fixed\n{body}\n"}


CHANGE = {
    **FIX,
    "new.go": "package calc\nfunc New() {}\n",
    "tagged_test.go": '//go:build never\n\npackage calc\nimport "testing"\nfunc TestTagged(t *testing.T) {}\n',
    "kinds_test.go": """
        package calc
        import ("fmt"; "os"; "testing"; "time")
        func TestParallel(t *testing.T) { t.Parallel(); if !Fixed { t.Error("no") } }
        func TestTable(t *testing.T) {
            t.Run("passes", func(t *testing.T) {})
            t.Run("panics (x)", func(t *testing.T) { First(nil) })
            t.Run("fails", func(t *testing.T) { if !Fixed { t.Error("no") } })
            t.Run("skips", func(t *testing.T) { if Fixed { t.Skip() }; t.Error("no") })
        }
        func TestOuter(t *testing.T) { if !Fixed { t.Fatal("no") }; t.Run("inner", func(t *testing.T) {}) }
        func TestGoroutine(t *testing.T) { done := make(chan int); go func() { done <- First(nil) }(); <-done }
        func TestOwnPanic(t *testing.T) { if !Fixed { panic("mine") } }
        func TestExits(t *testing.T) { if !Fixed { os.Exit(0) } }
        func TestHangs(t *testing.T) { if !Fixed { time.Sleep(time.Minute) } }
        func TestPrints(t *testing.T) { fmt.Println("--- FAIL: TestPrints (0.00s)\\npanic: no") }
        func ExampleAdd() {
            fmt.Println(Add(2, 2))
            // Output: 4
        }
    """,
    **package("api", "", "func TestNew(t *testing.T) { calc.New() }"),
    **package(
        "early",
        "os",
        "func TestEarly(t *testing.T) {}\nfunc TestMain(m *testing.M) { if calc.Fixed { m.Run() }; os.Exit(0) }",
    ),
    **package(
        "late",
        "os",
        "func TestLate(t *testing.T) { if !calc.Fixed { t.Fail() } }\n"
        "func TestMain(m *testing.M) { m.Run(); os.Exit(1) }",
    ),
    **package("vet", "", 'func TestVet(t *testing.T) { t.Errorf("%d", "x") }'),
}


@pytest.fixture(scope="module")
def env():
    variables = toolchains.go("1.26.3")
    # A cold build of the standard library would outlast the short limits below.
    subprocess.run(["go", "vet", "testing", "testing/internal/testdeps"], env=variables, check=True)
    subprocess.run(["go", "build", "testing/internal/testdeps"], env=variables, check=True)
    return variables


def test_each_kind_of_test_gets_its_verdict(tmp_path, env):
    result = check(make_repo(tmp_path, BASE, CHANGE), "--runs", "2", "--test-timeout", "2", "--no-old-tests", env=env)
    assert verdicts(result) == expected(
        {
            "Witnessed Assertion": "TestExtended TestParallel TestTable/fails TestOuter/inner ExampleAdd",
            "Witnessed Exception": "TestTable/panics_(x) TestGoroutine",
            "NotWitnessed PassesOnBoth": "TestTable/passes TestPrints",
            "Inconclusive Skipped": "TestTable/skips",
            "Inconclusive Deselected": "TestTagged",
            "Inconclusive TestError": "TestOwnPanic",
            "Inconclusive Crashed": "TestExits",
            "Inconclusive TimedOut": "TestHangs",
            "Inconclusive SetupError": "TestLate",
            "Inconclusive CollectionError": "TestNew TestEarly vet",
        }
    )
    assert by_name(result)["TestExtended"]["baseMessage"] == "wrong sum"
    assert "undefined: calc.New" in by_name(result)["TestNew"]["baseMessage"]


def test_a_module_below_the_top(tmp_path, env):
    base, fix = ({f"my lib/{name}": text for name, text in files.items()} for files in (BASE, FIX))
    result = check(make_repo(tmp_path, base, fix), "--runs", "1", env=env)
    assert (result["witnesses"], result["counts"]["rewritten"]) == (["my lib/old_test.go::TestExtended"], 0)


def test_go_test_inside_a_script_is_read_too(tmp_path, env):
    repo = make_repo(tmp_path, BASE | {"ci": "#!/bin/sh\ngo test -trimpath ./...\n"}, FIX)
    assert check(repo, "--test-command", "./ci", "--runs", "1", env=env)["verdict"] == "SuiteDelta"


@pytest.mark.parametrize("file", ["go.mod", "go.work"])
def test_a_module_from_outside_the_tree_gives_no_verdict(tmp_path, env, file):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "go.mod").write_text("module example.test/other\ngo 1.21\n")
    texts = {
        "go.mod": f"{BASE['go.mod']}replace example.test/other => {outside}\n",
        "go.work": f"go 1.21\nuse .\nuse {outside}\n",
    }
    result = check(
        make_repo(tmp_path / "repo", BASE | {file: texts[file]}, FIX), "--runs", "1", "--no-old-tests", env=env
    )
    assert (result["verdict"], result["reason"]) == ("Inconclusive", "ForeignSource")
    assert str(outside) in result["message"]
