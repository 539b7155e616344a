"""unittest, in an interpreter that has no pytest."""

import shutil

import pytest
from support.repos import BUG, FIX, by_name, check, make_repo
from support.toolchains import python_with
from support.verdicts import expected, verdicts

OLD = """
    import unittest, calc
    class Old(unittest.TestCase):
        def test_untouched(self): self.assertEqual(calc.invert(1), 1)
        def test_extended(self):
            self.assertEqual(calc.invert(2), 0.5)
"""
BASE = {"src/calc/__init__.py": "FIXED = False\ndef invert(a): return 1 / a\n", "tests/test_old.py": OLD}
ONE = "import unittest, calc\n{}\nclass {}(unittest.TestCase):\n    def test_it(self): pass\n"
CHANGE = {
    "src/calc/__init__.py": "FIXED = True\ndef invert(a): return a and 1 / a\ndef new(): pass\n",
    "tests/test_old.py": OLD + "            self.assertTrue(calc.FIXED)\n",
    "tests/neighbour.py": "",
    "tests/test_a_import.py": ONE.format("from calc import new", "Import"),
    "tests/test_b_raises.py": ONE.format("calc.invert(0)", "Raises"),
    "tests/test_c_module.py": ONE.format("def setUpModule(): assert calc.FIXED", "Module"),
    "tests/test_kinds.py": """
        import os, subprocess, sys, time, unittest
        import calc, neighbour
        class A(unittest.TestCase):
            def test_exits(self): calc.FIXED or os._exit(0)
            def test_hangs(self): calc.FIXED or time.sleep(60)
            def test_raises(self): calc.invert(0)
            def test_subtest(self):
                for n in range(3):
                    with self.subTest(n):
                        if n == 2: self.skipTest("no")
                        self.assertTrue(calc.FIXED or n != 1)
            def test_new(self): calc.new()
            def test_probes(self): self.assertTrue(hasattr(calc, "new"))
            def test_skipped(self): self.skipTest("no") if calc.FIXED else self.fail()
            @unittest.expectedFailure
            def test_expected(self): self.assertTrue(calc.FIXED and False)
            def test_starts_a_runner(self):
                unittest.TestSuite([SetUp("test_it")]).run(unittest.TestResult())
                subprocess.run([sys.executable, "-m", "unittest", "tests/test_a_import.py"])
        class Async(unittest.IsolatedAsyncioTestCase):
            async def test_it(self): self.assertTrue(calc.FIXED)
        class SetUp(unittest.TestCase):
            def setUp(self): self.assertTrue(calc.FIXED)
            def test_it(self): pass
        class SetUpClass(unittest.TestCase):
            @classmethod
            def setUpClass(cls): calc.invert(0)
            def test_one(self): pass
            def test_two(self): pass
        class TearDownClass(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): calc.invert(0)
            def test_it(self): pass
    """,
}
EXPECTED = expected(
    {
        "Witnessed Assertion": "Old::test_extended A::test_subtest Async::test_it",
        "Witnessed Exception": "A::test_raises",
        "Inconclusive Crashed": "A::test_exits",
        "Inconclusive TimedOut": "A::test_hangs",
        "Inconclusive MissingApi": "A::test_new A::test_probes",
        "Inconclusive Skipped": "A::test_skipped",
        "Inconclusive ExpectedFailure": "A::test_expected",
        "Inconclusive CollectionError": "Import::test_it Raises::test_it",
        "Inconclusive SetupError": "Module::test_it SetUp::test_it SetUpClass::test_one SetUpClass::test_two "
        "TearDownClass::test_it",
        "NotWitnessed PassesOnBoth": "A::test_starts_a_runner",
    }
)
PLAIN = """
    import sys, unittest, calc
    class Add(unittest.TestCase):
        def test_add(self): self.assertEqual(calc.add(2, 2), 4, "pytest" in sys.modules)
    if __name__ == "__main__": unittest.main()
"""
PLAIN_FIX = {"calc.py": FIX["calc.py"], "test/test_calc.py": PLAIN}


@pytest.mark.parametrize(
    ("arguments", "verdict"), [("-f {tests}", "Witnessed"), ("discover -b -s tests", "SuiteDelta")]
)
def test_each_kind_of_test_gets_its_verdict(tmp_path, arguments, verdict):
    command = f"'{python_with()}/bin/python' -m unittest {arguments}"
    result = check(make_repo(tmp_path, BASE, CHANGE), "--test-command", command, "--runs", "2", "--test-timeout", "1")
    assert verdicts(result) == {name: (verdict if v == "Witnessed" else v, r) for name, (v, r) in EXPECTED.items()}
    assert by_name(result)["A::test_raises"]["id"] == "tests/test_kinds.py::A::test_raises"
    assert (result["judge"]["runner"], result["imported"]["base"]) == ("unittest", {"calc": "src/calc/__init__.py"})


def test_with_no_command_the_projects_environment_decides_and_is_not_written_to(tmp_path):
    repo = make_repo(tmp_path, BUG | {".gitignore": ".venv"}, PLAIN_FIX)
    shutil.copytree(python_with(), repo / ".venv", symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    before = set(repo.rglob("*"))
    for active, under_pytest in (("", False), ("elsewhere", True)):
        result = check(repo, "--runs", "1", env={"VIRTUAL_ENV": active, "CONDA_DEFAULT_ENV": ""})
        assert result["verdict"] == "Witnessed"
        assert result["tests"][0]["baseMessage"] == f"AssertionError: 0 != 4 : {under_pytest}"
    assert set(repo.rglob("*")) == before


def test_a_file_run_through_unittest_main(tmp_path):
    result = check(make_repo(tmp_path, BUG, PLAIN_FIX), "--test-command", "python3 {tests}", "--runs", "2")
    assert (result["verdict"], result["witnesses"]) == ("Witnessed", ["test/test_calc.py::Add::test_add"])


def test_djangos_runner(tmp_path):
    base = BUG | {"settings.py": "SECRET_KEY = 'x'\n", "app/__init__.py": ""}
    test = PLAIN.replace("unittest.TestCase", "django.test.SimpleTestCase").replace("sys,", "django.test, sys,")
    repo = make_repo(tmp_path, base, {"calc.py": FIX["calc.py"], "app/tests.py": test})
    command = f"'{python_with('django==5.2')}/bin/python' -m django test --settings settings {{tests}}"
    assert check(repo, "--test-command", command, "--runs", "2")["witnesses"] == ["app/tests.py::Add::test_add"]
