"""The pytest plugin under each major version of pytest, and under xdist."""

import pytest
from support.pytest_kinds import BASE, CHANGE, EXPECTED
from support.repos import BUG, FIX, check, make_repo
from support.toolchains import python_with
from support.verdicts import expected, verdicts

NINE = ("pytest==9.0.2", "pytest-xdist==3.8.0")
VERSIONS = {"7": ("pytest==7.0.1",), "8": ("pytest==8.4.2",), "9": NINE}


def run(repo, requirements, *arguments, options=""):
    command = f"'{python_with(*requirements)}/bin/python' -m pytest {options} {{tests}}"
    return check(repo, "--test-command", command, "--runs", "1", *arguments)


@pytest.mark.parametrize(
    ("requirements", "options"), [*((each, "") for each in VERSIONS.values()), (NINE, "-n 2")], ids=[*VERSIONS, "xdist"]
)
def test_each_kind_of_test_gets_its_verdict(tmp_path, requirements, options):
    result = run(
        make_repo(tmp_path, BASE, CHANGE), requirements, "--test-timeout", "2", "--memory", "400", options=options
    )
    assert verdicts(result) == EXPECTED


@pytest.mark.parametrize("version", VERSIONS)
def test_a_conftest_that_base_cannot_import_hides_only_its_own_folder(tmp_path, version):
    change = FIX | {
        "calc.py": FIX["calc.py"] + "NEW = 1\n",
        "tests/new/conftest.py": "from calc import NEW\n",
        "tests/new/test_new.py": "def test_new(): pass\n",
    }
    result = run(make_repo(tmp_path, BUG, change), VERSIONS[version])
    assert verdicts(result) == expected({"Witnessed Assertion": "test_add", "Inconclusive CollectionError": "test_new"})


def test_subtests_and_failures_that_only_look_like_witnesses(tmp_path):
    base = {
        "calc.py": """
            import argparse
            FIXED = False
            def main(words): return argparse.ArgumentParser().parse_args(words)
            def refuse(name): raise AttributeError(name)
            def __getattr__(name): refuse(name)
        """
    }
    change = {
        "calc.py": "FIXED = True\ndef main(words): pass\ndef new(): return 1\n",
        "tests/test_calc.py": """
            import unittest, pytest, calc
            def test_subtest_fails(subtests):
                for n in range(3):
                    with subtests.test(n=n): assert calc.FIXED or n != 1
            def test_subtest_skips(subtests):
                with subtests.test(): assert calc.FIXED
                with subtests.test(): pytest.skip()
            def test_skips_after_a_subtest(subtests):
                with subtests.test(): assert calc.FIXED
                pytest.skip()
            def test_default(): getattr(calc, "new", None)()
            def test_listed(): assert "new" in dir(calc)
            def test_option(): calc.main(["--new"])
            def test_lazy(): calc.new()
            class TestSetUp(unittest.TestCase):
                def setUp(self): self.assertTrue(calc.FIXED)
                def test_it(self): pass
        """,
    }
    assert verdicts(run(make_repo(tmp_path, base, change), NINE)) == expected(
        {
            "Witnessed Assertion": "test_subtest_fails test_subtest_skips",
            "Inconclusive Skipped": "test_skips_after_a_subtest",
            "Inconclusive MissingApi": "test_default test_listed test_option test_lazy",
            "Inconclusive SetupError": "TestSetUp::test_it",
        }
    )
