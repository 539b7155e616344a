"""A change with one pytest test of each kind, and the verdict and reason that each must get."""

BASE = {
    "src/calc/__init__.py": """
        FIXED = False
        def add(a, b): return a - b
        def invert(a): return 1 / a
        def lookup(): return None
        def size(thing): return thing.length
        def forward(**options): return add(1, 1, **options)
        def __getattr__(name): raise AttributeError(name)
    """,
    "tests/test_old.py": """
        import pathlib, pytest, calc
        def test_untouched(): assert calc.add(1, 0) == 1
        def test_broken_anyway(): assert False
        def test_extended():
            assert calc.add(0, 0) == 0
        def test_rewritten(): assert calc.add(1, 1) == 0
    """,
    "tests/test_data.py": """
        import pathlib, pytest, calc
        @pytest.mark.parametrize("file", sorted(pathlib.Path(__file__).parent.glob("sums/*")), ids=str)
        def test_file(file):
            a, b, total = map(int, file.read_text().split())
            assert calc.add(a, b) == total
    """,
    "tests/sums/old": "1 0 1",
}

CHANGE = {
    "src/calc/__init__.py": """
        FIXED = True
        def add(a, b, exact=False): return a + b
        def invert(a): return 1 / a if a else 0
        def lookup(): return "found"
        def size(thing): return len(thing)
        def forward(**options): return add(1, 1, **options)
        def new(): return 1
    """,
    "pytest.ini": "[pytest]\naddopts = -x -m 'not slow'\nmarkers = slow\n",
    "tests/sums/new": "2 2 4",
    "tests/test_old.py": """
        import pathlib, pytest, calc
        def test_untouched(): assert calc.add(1, 0) == 1
        def test_broken_anyway(): assert False
        def test_extended():
            assert calc.add(0, 0) == 0
            assert calc.add(2, 2) == 4
        def test_rewritten(): assert calc.add(1, 1) == 2
    """,
    "tests/test_a_uncollectable.py": "from calc import new\ndef test_imports_new_name(): assert new()\n",
    "tests/test_kinds.py": r"""
        import os, subprocess, sys, time, unittest
        from unittest import mock
        import pytest, calc

        def test_exits_zero(): calc.FIXED or os._exit(0)
        def test_ends_the_session(): calc.FIXED or pytest.exit("enough", returncode=0)
        def test_hangs(): calc.FIXED or subprocess.run(["sleep", "60"])
        def test_grows():
            held = []
            while not calc.FIXED and len(held) < 200: held.append(b"x" * 2**23); time.sleep(0.005)

        def test_product_raises(): assert calc.invert(0) == 0
        def test_product_raises_attribute_error(): assert calc.size("ab") == 2
        def test_returns_none(): assert calc.lookup().upper()
        def test_does_not_raise():
            with pytest.raises(KeyError): {False: 1}[calc.FIXED]
        def test_in_a_child():
            output = subprocess.check_output([sys.executable, "-c", "import calc; print(calc.add(2, 2))"], cwd="/")
            assert output.strip() == b"4"
        @pytest.mark.parametrize("text", ["it's \"é\" \\ [x] :: y"], ids=["it's \"q\" [x] :: y"])
        def test_odd_id(text): assert calc.FIXED
        def test_naïve(): assert calc.FIXED
        class TestSubtests(unittest.TestCase):
            def test_one_fails(self):
                for n in range(3):
                    with self.subTest(n): self.assertTrue(calc.FIXED or n != 1)

        def test_new_attribute(): assert calc.new()
        def test_new_import():
            from calc import new
        def test_new_keyword(): calc.add(1, 1, exact=True)
        def test_forwarded_keyword(): calc.forward(exact=True)
        def test_patches_new_name():
            with mock.patch("calc.new"): pass
        def test_has_attribute(): assert hasattr(calc, "new")
        def test_disk_full(): calc.FIXED or calc.size(type("Disk", (), {"length": property(fill)})())
        def fill(_): raise OSError(28, os.strerror(28))
        def test_child_killed(): calc.FIXED or subprocess.check_call("kill -9 $$", shell=True)
        def test_own_error(): calc.FIXED or open("absent")
        @pytest.fixture
        def broken(): assert calc.FIXED
        def test_set_up(broken): pass

        def test_passes_on_both(): assert calc.add(0, 0) == 0
        def test_skipped_on_head():
            if calc.FIXED: pytest.skip()
            assert False
        @pytest.mark.xfail
        def test_expected_failure(): assert calc.FIXED
        @pytest.mark.slow
        def test_deselected(): assert calc.FIXED
    """,
}

_BY_VERDICT = {
    ("Witnessed", "Assertion"): [
        "test_extended",
        "test_rewritten",
        "test_file[tests/sums/new]",
        "test_does_not_raise",
        "test_in_a_child",
        'test_odd_id[it\'s "q" [x] :: y]',
        "test_naïve",
        "TestSubtests::test_one_fails",
    ],
    ("Witnessed", "Exception"): ["test_product_raises", "test_product_raises_attribute_error", "test_returns_none"],
    ("Inconclusive", "MissingApi"): [
        "test_new_attribute",
        "test_new_import",
        "test_new_keyword",
        "test_forwarded_keyword",
        "test_patches_new_name",
        "test_has_attribute",
    ],
    ("Inconclusive", "Crashed"): ["test_exits_zero", "test_ends_the_session"],
    ("Inconclusive", "TimedOut"): ["test_hangs"],
    ("Inconclusive", "OutOfMemory"): ["test_grows", "test_child_killed"],
    ("Inconclusive", "MachineError"): ["test_disk_full"],
    ("Inconclusive", "TestError"): ["test_own_error"],
    ("Inconclusive", "SetupError"): ["test_set_up"],
    ("Inconclusive", "CollectionError"): ["test_imports_new_name"],
    ("Inconclusive", "Skipped"): ["test_skipped_on_head"],
    ("Inconclusive", "ExpectedFailure"): ["test_expected_failure"],
    ("Inconclusive", "Deselected"): ["test_deselected"],
    ("NotWitnessed", "PassesOnBoth"): ["test_passes_on_both"],
}
EXPECTED = {name: verdict for verdict, names in _BY_VERDICT.items() for name in names}
