import pytest

from proofplane.api.errors import NoEvidenceError
from proofplane.api.proofrun import ProofRunSpec
from proofplane.rules.selection import Change, select
from proofplane.workloads.runners.base import Tree


def choose(base, change, **spec):
    base = dict.fromkeys(base, "old") if isinstance(base, list) else base
    change = dict.fromkeys(change, "new") if isinstance(change, list) else change
    head = {path: text for path, text in (base | change).items() if text is not None}
    trees = Change(Tree(base.keys(), base.get), Tree(head.keys(), head.get), sorted(change))
    return select(ProofRunSpec(head="fix", **spec), trees)


@pytest.mark.parametrize(
    "path", ["tests/test_a.py", "test_a.py", "pkg/tests/test_a.py", "pkg/a_test.py", "app/tests.py"]
)
def test_tests_are_found_at_the_root_and_inside_the_package(path):
    chosen = choose(["pkg/__init__.py"], {"pkg/__init__.py": "", path: "def test_a(): ..."})
    assert (chosen.test_files, chosen.overlay) == ([path], [path])


def test_support_is_overlaid_and_product_code_is_not():
    support = ["conftest.py", "tests/data/a.json", "tests/helpers.py", "tests/test_a.py"]
    product = ["pkg/test/client.py", "pkg/testing.py", "pkg/data/a.json", "README.md", "pkg/contest.py"]
    assert choose([], support + product).overlay == support


def test_a_data_file_selects_the_tests_that_may_read_it():
    base = {"tests/test_a.py": "glob('cases/*')", "tests/test_b.py": "", "other/tests/test_c.py": "cases"}
    assert choose(base, ["tests/cases/new.toml"]).test_files == ["tests/test_a.py"]
    assert choose(base, ["tests/unmentioned.toml"]).test_files == ["tests/test_a.py", "tests/test_b.py"]
    assert choose(base, ["tests/conftest.py"]).test_files == []


def test_configuration_is_overlaid_only_where_the_runners_section_changed():
    base = {"pyproject.toml": "[project]\nversion = '1'\n[tool.pytest.ini_options]\nmarkers = []\n"}
    test = {"tests/test_a.py": ""}
    for edit, overlaid in ((("'1'", "'2'"), False), (("[]", "['slow']"), True)):
        chosen = choose(base, test | {"pyproject.toml": base["pyproject.toml"].replace(*edit)})
        assert ("pyproject.toml" in chosen.overlay) is overlaid


def test_the_projects_own_test_names_count_unless_they_would_match_everything():
    chosen = choose(
        {"pytest.ini": "[pytest]\npython_files = check_*.py *.py\n"},
        dict.fromkeys(["check_a.py", "product.py"], "def test_a(): ..."),
    )
    assert chosen.test_files == chosen.overlay == ["check_a.py"]


def test_an_adapter_that_the_command_names_is_the_same_on_both_sides():
    chosen = choose(
        ["ci/adapter.py"], ["ci/adapter.py", "tests/test_a.py"], test_command="python ./ci/adapter.py {tests}"
    )
    assert chosen.overlay == ["ci/adapter.py", "tests/test_a.py"]


@pytest.mark.parametrize(
    ("command", "overlaid"),
    [
        ("pytest --cov=calc -k calc --doctest-modules calc.py {tests}", []),
        ("python -m pytest -m calc {tests}", []),
        ("make && A=b uv run python -u -m ci.adapter calc.py {tests}", ["ci/adapter.py"]),
        ("pytest -c ci/own.ini {tests}", ["ci/own.ini"]),
    ],
)
def test_what_a_command_merely_mentions_is_not_overlaid(command, overlaid):
    files = ["calc.py", "ci/adapter.py", "ci/own.ini"]
    assert choose(files, files, test_command=command).overlay == overlaid


def test_explicit_tests_and_support_files_replace_discovery():
    base, change = ["tests/old.py", "fixtures/a.json"], ["fixtures/a.json", "src/a.py"]
    chosen = choose(base, change, tests=["./tests/old.py"], support_files=["fixtures/"])
    assert (chosen.test_files, chosen.overlay) == (["tests/old.py"], ["fixtures/a.json"])
    with pytest.raises(NoEvidenceError, match="not committed"):
        choose(base, change, tests=["../outside.py"])


@pytest.mark.parametrize(
    ("changed", "others", "roots", "packages"),
    [
        ("pkg/a.py", ["pkg/__init__.py", "setup.py"], ["."], ["pkg"]),
        ("src/pkg/a.py", ["src/pkg/__init__.py", "src/pkg/sub/__init__.py"], ["src", "."], ["pkg"]),
        ("src/one.py", [], ["src", "."], ["one"]),
        ("src/ns/pkg/a.py", ["src/ns/pkg/__init__.py"], ["src", "."], ["ns.pkg"]),
        ("python/pkg/a.py", ["python/pkg/__init__.py"], ["python", "."], ["pkg"]),
        ("libs/x/src/pkg/a.py", ["libs/x/src/pkg/__init__.py"], ["libs/x/src", "."], ["pkg"]),
    ],
)
def test_import_roots_follow_from_the_layout(changed, others, roots, packages):
    chosen = choose(others, [changed, "tests/test_a.py"])
    assert (chosen.import_roots, chosen.packages) == (roots, packages)


def test_data_that_only_tests_name_is_theirs_wherever_it_lies():
    base = {"test_a.py": "glob('cases/*'); open('docs/sum.txt'); 'pkg/table.csv'", "pkg/a.py": "open('table.csv')"}
    chosen = choose(base, ["cases/new.json", "docs/sum.txt", "docs/other.txt", "pkg/table.csv", "testutils.py"])
    assert (chosen.test_files, chosen.overlay) == (["test_a.py"], ["cases/new.json", "docs/sum.txt", "testutils.py"])


def test_product_code_that_is_only_named_like_tests_is_not_overlaid():
    change = {"pkg/ab_test.py": "def split(): ...", "pkg/testing/__init__.py": "", "pkg/testing/tests/test_a.py": ""}
    assert choose([], change).overlay == ["pkg/testing/tests/test_a.py"]


def test_a_changed_helper_selects_the_tests_that_import_it():
    base = {"tests/test_a.py": "from cases import ROWS", "tests/test_b.py": "# many cases"}
    assert choose(base, ["tests/cases.py"]).test_files == ["tests/test_a.py"]


@pytest.mark.parametrize(
    ("changed", "statement", "root"),
    [("app/calc.py", "import os, calc", "app"), ("python/acme/calc/__init__.py", "from acme import calc", "python")],
)
def test_what_tests_import_shows_an_unusual_import_root(changed, statement, root):
    assert choose([], {changed: "", "tests/test_a.py": statement}).import_roots == [root, "."]


def test_a_huge_projects_module_names_fit_a_variable_and_include_the_changed_one():
    chosen = choose([f"pkg/m{n // 100}/f{n}.py" for n in range(20_000)], ["pkg/m99/f9999.py", "tests/test_a.py"])
    assert len(" ".join(chosen.packages)) < 64_000
    assert "pkg.m99.f9999" in chosen.packages
