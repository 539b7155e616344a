"""A farm's rules: labels against results, datasets, names and the time left."""

import io
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.farms import URL, case, diff, instance

from proofplane.api import limits
from proofplane.api.errors import InputError
from proofplane.api.farm import Labels, Run
from proofplane.api.result import Outcome
from proofplane.rules.farm import labels, naming, standing, swebench, tally

TEST = "tests/test_a.py::test_a"


def check(failing, passing, *tests):
    found = labels.check(Labels(fail_to_pass=failing, pass_to_pass=passing), tests)
    return found.status, [each.reason for each in found.findings]


def read(*instances, **more):
    content = b"".join(each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n" for each in instances)
    return list(swebench.items(io.BytesIO(content), "data.jsonl", {"repository": URL} | more))


def test_only_a_test_seen_to_do_what_its_label_says_agrees():
    failing = {"Assertion", "Exception", "MissingApi", "TestError", "SetupError", "CollectionError"}
    for base in Outcome:
        for head in Outcome:
            test = case(TEST, base, head)
            assert (check([TEST], [], test)[0] == "Agree") == (head == "Passed" and base in failing)
            assert (check(["w"], [TEST], test, case("w"))[0] == "Agree") == (head == base == "Passed")


@pytest.mark.parametrize(
    ("failing", "passing", "test", "expected"),
    [
        ([TEST], [], case(TEST, "Passed"), ("Disagree", ["PassedBefore"])),
        ([TEST], [], case(TEST, head="Assertion"), ("Disagree", ["FailedAfter"])),
        ([], [TEST], case(TEST, "Passed", "Exception"), ("Disagree", ["FailedAfter"])),
        ([], [TEST], case(TEST), ("Disagree", ["FailedBefore"])),
        ([], [], case(TEST), ("Disagree", ["UnlabelledWitness"])),
        (["tests/test_a.py::test_b"], [], case(TEST), ("Disagree", ["UnlabelledWitness", "NotFound"])),
        (["Adding two numbers works."], [], case(TEST), ("Unchecked", ["NotFound", "UnlabelledWitness"])),
        (["test_b"], [], case(TEST), ("Disagree", ["UnlabelledWitness", "NotFound"])),
        (["a.py::test_b[a b]"], [], case(TEST), ("Disagree", ["UnlabelledWitness", "NotFound"])),
        (["test_b (a.B)"], [], case(TEST), ("Disagree", ["UnlabelledWitness", "NotFound"])),
        ([], ["Adding two numbers works."], case(TEST), ("Disagree", ["UnlabelledWitness", "NotFound"])),
        ([], [], replace(case(TEST), verdict="SuiteDelta"), ("Disagree", ["UnlabelledWitness"])),
        ([], [], case(TEST, "Passed"), ("Unchecked", [])),
        ([TEST], [], case(TEST, "Skipped", "Skipped"), ("Unchecked", ["NotRun"])),
        ([TEST], [], case(TEST, head="TimedOut"), ("Unchecked", ["NoResult"])),
        ([TEST], [], case(TEST, reason="Flaky"), ("Unchecked", ["Unreliable"])),
        ([TEST], [], case(TEST, reason="Unconfirmed"), ("Unchecked", ["Unreliable"])),
        ([TEST], [], case(TEST, reason="ForeignSource"), ("Unchecked", ["Unreliable"])),
        ([], [TEST], case(TEST, "Passed"), ("Unchecked", [])),
    ],
)
def test_a_label_that_does_not_hold_says_why(failing, passing, test, expected):
    assert check(failing, passing, test) == expected


@pytest.mark.parametrize(
    ("label", "id", "same"),
    [
        ("test_x (admin.tests.Views)", "tests/admin/tests.py::Views::test_x", True),
        ("test_x (admin.tests.Views.test_x)", "tests/admin/tests.py::Views::test_x", True),
        ("test_x (admin.tests.Views)", "tests/myadmin/tests.py::Views::test_x", False),
        ("test_x (admin.tests.Views)", "tests/admin/tests.py::Forms::test_x", False),
        ("test_x (admin.Views)", "admin/__init__.py::Views::test_x", True),
        ("test_x", "sympy/core/tests/test_a.py::test_x", True),
        ("test_x[a::b]", "a.py::test_x[a::b]", True),
        ("test_x[a", "a.py::test_x[a/b]", False),
        ("works", "a.test.js::works/fails", False),
        ("a.py::T::()::test x", "a.py::T::test x", True),
        ("test_x", "sympy/core/tests/test_a.py::test_xy", False),
        ("a.py::test_x[log(photon", "a.py::test_x[log(photon / s)]", True),
        ("a.py::test_x[log(pho", "a.py::test_x[log(photon / s)]", False),
        ("a.py::test_x[/b.py]", "a.py::test_x[/work/data/b.py]", True),
        ("a.py::test_x[/b.py]", "a.py::test_x[data/b.py]", False),
        ("a.py::test_x[3-1]", "a.py::test_x[MouseButton.RIGHT-MouseButton.LEFT]", True),
        ("TestX", "a_test.go::TestX/one/two", True),
        ("TestX/one", "a_test.go::TestX/one/two", True),
        ("TestX/on", "a_test.go::TestX/one/two", False),
        ("a.py::T::()::test_x", "a.py::T::test_x", True),
        ("a.py::test_x", "b/a.py::test_x", False),
    ],
)
def test_labels_are_matched_as_swe_bench_spells_them(label, id, same):
    assert (check([label], [], case(id))[0] == "Agree") == same


def test_a_label_that_fits_several_tests_holds_only_for_all_of_them():
    one, other = "a.py::test_x[a b]", "a.py::test_x[a c]"
    assert check(["a.py::test_x[a"], [], case(one), case(other)) == ("Agree", [])
    assert check(["a.py::test_x[a"], [], case(one), case(other, "Passed")) == ("Unchecked", ["Ambiguous"])


def test_a_finding_shows_what_its_test_did_unless_several_fit():
    tests = [case("t[a"), case("t[a b]", "Passed"), case("t[b c]"), case("t[b d]", "Passed")]
    found = labels.check(Labels(fail_to_pass=["t[a", "t[a b]", "t[b"], pass_to_pass=[]), tests)
    assert (found.labelled, found.agreed) == (3, 1)
    assert [(each.test, each.base, each.head) for each in found.findings] == [
        ("t[a b]", "Passed", "Passed"),
        ("t[b", None, None),
    ]


def test_an_instance_becomes_a_patch_on_its_base_commit_in_its_own_image():
    passing = ["tests/test_b.py::test_old", "test_printed.py::test_x", "[100%]"]
    fields = instance(
        "Shop__Shop-1", test_patch=diff("tests/test_a.py") + diff("data/a.txt")[:-1], PASS_TO_PASS=passing
    )
    [item] = read(fields, image="images/{docker_id}:1", repository="file:///git/{repo}.git")
    spec = item.spec
    assert (spec.image, spec.repository) == ("images/shop_1776_shop-1:1", "file:///git/shop/shop.git")
    assert (spec.head, spec.base, spec.base_mode, spec.checkout.path) == ("a" * 40, "a" * 40, "Exact", "/testbed")
    assert spec.patch == diff("tests/test_a.py") + diff("data/a.txt") + diff("shop.py")
    assert spec.tests == ["tests/test_a.py", "tests/test_b.py"]
    assert spec.support_files == ["data/a.txt", "tests/test_a.py"]
    assert read(fields, image="shared")[0].spec.checkout is None
    assert read(fields | {"image": "own"})[0].spec.checkout.path == "/testbed"


def test_an_instance_keeps_its_labels_and_the_settings_go_before_its_own_tests():
    fields = instance(problem_statement="\nAdd\nrounds\ndown", patch=" ")
    [item] = read(fields, tests=["t.py"], supportFiles=["s"], image="{instance_id}:{base_commit}")
    assert (item.title, item.labels.fail_to_pass) == ("Add", fields["FAIL_TO_PASS"])
    assert (item.spec.tests, item.spec.support_files) == (["t.py"], ["s", "tests/test_a.py"])
    assert (item.spec.patch, item.spec.image) == (fields["test_patch"], f"shop__shop-1:{'a' * 40}")


def test_a_label_adds_only_a_test_file_beside_those_of_the_test_patch():
    named = ["check.py::T::a", "tests/test_b.py::T::a", "tests/test_c.py", "tests/data.txt::a"]
    [item] = read(instance(test_patch=diff("check.py") + diff("tests/unit/test_a.py"), FAIL_TO_PASS=named))
    assert item.spec.tests == ["check.py", "tests/test_b.py", "tests/unit/test_a.py"]


@pytest.mark.parametrize("limit", ["FARM_LINE_BYTES", "FARM_LINE_VALUES"])
def test_a_line_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="the limit of 3"):
        read(instance())


def test_a_file_that_the_fix_changes_too_is_not_put_on_base():
    assert read(instance(test_patch=diff("shop.py")))[0].spec.support_files == []


def test_base_gets_what_the_test_patch_does_without_a_hunk_and_a_removed_file_is_not_run():
    test_patch = (
        diff("tests/test_a.py")
        + "diff --git a/data/a b.png b/data/a b.png\nnew file mode 100644\nGIT binary patch\n"
        + 'diff --git "a/data/\\303\\251" "b/data/\\303\\251"\nnew file mode 100644\nindex 0000000..e69de29\n'
        + "diff --git a/tests/test_b.py b/tests/test_b.py\ndeleted file mode 100644\n"
        + "diff --git a/old b/new\nrename from old\nrename to new\n"
    )
    [item] = read(instance(test_patch=test_patch, PASS_TO_PASS=["tests/test_b.py::test_gone"]))
    assert item.spec.support_files == ["data/a b.png", "data/é", "new", "old", "tests/test_a.py", "tests/test_b.py"]
    assert item.spec.tests == ["tests/test_a.py"]


@pytest.mark.parametrize(
    ("reason", "again"),
    [("RepositoryTooLarge", True), ("TooManySandboxes", True), ("TimedOut", False), ("OutOfMemory", False)],
)
def test_what_an_admin_can_mend_may_be_retried_and_what_the_code_did_may_not(reason, again):
    assert standing.may_retry(Run(name="run", state="Done", verdict="Inconclusive", reason=reason)) is again


def test_the_paths_of_a_diff_are_read_as_git_writes_them():
    quoted = '--- /dev/null\n+++ "b/tests/caf\\303\\251.py"\n'
    others = "--- a/a b.py\t\n+++ b/a b.py\t\n--- a/gone.py\n+++ /dev/null\nrename from x\nrename to y.py\n"
    assert swebench.written_paths(quoted + others + diff("z", "+++ b/text")) == ["a b.py", "tests/café.py", "y.py", "z"]


def test_a_dataset_reads_the_same_however_it_was_saved():
    plain = instance()
    as_strings = plain | {key: json.dumps(plain[key]) for key in ("FAIL_TO_PASS", "PASS_TO_PASS")} | {"version": 1}
    assert read(b"\xef\xbb\xbf" + json.dumps(as_strings).encode() + b"\r\n\r\n") == read(plain)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (b"[{}]", "convert an array"),
        ("{}".encode("utf-16"), "save the dataset as UTF-8"),
        (b"{broken", "line 2: Invalid JSON"),
        (instance(FAIL_TO_PASS="test_a"), "line 2: FAIL_TO_PASS: expected a list"),
        (instance(base_commit="main"), "line 2: base_commit"),
        (instance(image="{nonsense}"), "placeholder"),
    ],
)
def test_a_bad_instance_is_refused_with_its_cause(line, said):
    with pytest.raises(InputError, match=said):
        read(instance(), line)


def test_an_instance_that_cannot_run_is_listed_as_skipped():
    many = "".join(diff(f"data/{n}") for n in range(limits.FARM_TEST_FILES + 1))
    for fields, why in (
        ({"patch": "x" * limits.PATCH_CHARACTERS}, "its patches have"),
        ({"patch": "", "test_patch": ""}, "its patches have 0"),
        ({"test_patch": many}, "files"),
    ):
        [item] = read(instance(**fields, problem_statement="Add"))
        assert (item.spec, item.title, why in item.skipped) == (None, "Add", True)


def test_a_name_changes_with_what_is_run_and_with_nothing_else():
    def stem(fields=(), **more):
        return naming.stem("demo", read(instance(**dict(fields)), **more)[0])

    assert stem() == stem(priority="High") == stem(runs=5) == stem({"FAIL_TO_PASS": ["other"]})
    assert len({stem(), stem(runs=2), stem(image="a"), stem({"patch": diff("b.py")}), stem({"name": "other"})}) == 5
    assert naming.split(f"{stem()}-12") == (stem(), 12)


@settings(max_examples=20)
@given(st.integers(3, 300), st.integers(1, 60), st.integers(0, 10_000))
def test_time_left_follows_the_pace_since_the_farm_was_last_idle(done, seconds, remaining):
    ends = [1, 2, 3, *(1000 + seconds * (n + 1) for n in range(done))]
    assert tally.seconds_left(ends, 1000, ends[-1], remaining) == seconds * remaining
    assert tally.seconds_left(ends[:5], 1000, ends[-1], remaining) is None
