import json
import time
from contextlib import suppress
from pathlib import Path
from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofplane.api import limits
from proofplane.api.errors import InputError
from proofplane.api.manifests import parse

CLEAN = (Path(__file__).parents[2] / "examples/proofrun/quickstart.yaml").read_text()
(EXPECTED,) = parse(CLEAN.encode(), "clean")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# nothing\n---\n{CLEAN}\n---\n".encode(),
        EXPECTED.model_dump_json(exclude_none=True).encode(),
        b'{"kind": "List", "items": [%s]}' % EXPECTED.model_dump_json(exclude_none=True).encode(),
        f"{CLEAN}status: {{verdict: Witnessed}}\n".encode(),
    ],
    ids=["crlf", "bom", "utf-16", "empty documents", "json", "list", "with a status"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(content):
    assert parse(content, "file") == [EXPECTED]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no resource"),
        ("kind: Pod", "found Pod"),
        ("[1", "line 1"),
        (CLEAN + "  head: other\n", "repeats the key head"),
        (CLEAN.replace("testCommand", "test_command"), "spec.test_command"),
        (CLEAN.replace("head: fix", "head: 1234567"), "spec.head"),
        (CLEAN.replace("v1alpha1", "v2"), "apiVersion"),
        (CLEAN.replace("http://", "http://user:token@"), "spec.repository"),
        ("[" * 100_000, "nested too deeply"),
        ("a: &a [*a]", "nested too deeply"),
        ("a: 2020-13-45", "not valid YAML"),
        ("#" * (limits.MANIFEST_BYTES + 1), "larger than"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), "aliases"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_refused_quickly_with_its_cause(content, cause):
    began = time.process_time()
    with pytest.raises(InputError, match=cause):
        parse(content.encode(), "file")
    assert time.process_time() - began < 10


def test_generate_name_gives_a_new_name_each_time():
    content = CLEAN.replace("name: quickstart", "generateName: pr-").encode()
    assert len({parse(content, "file")[0].metadata.name for _ in range(3)}) == 3


@given(st.integers(0, len(CLEAN)), st.binary(max_size=8))
def test_damage_gives_resources_or_an_input_error(place, junk):
    with suppress(InputError):
        assert parse(CLEAN.encode()[:place] + junk + CLEAN.encode()[place:], "file")


def test_json_may_be_indented_with_tabs():
    fields = {"kind": "ProofRun", "metadata": {"name": "a"}, "spec": {"head": "fix"}}
    assert parse(json.dumps(fields, indent="\t").encode(), "file")[0].spec.head == "fix"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a:\n\tb: 1", r"line 2, column 1: .* near '\\tb: 1'"),
        ("a: !!int ''", "does not fit its tag"),
        ("a: !!bool maybe", "does not fit its tag"),
        ("a: !!timestamp soon", "does not fit its tag"),
        ("a: {{ b }}", "a mapping as a key"),
    ],
)
def test_odd_yaml_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        parse(content.encode(), "file")


RUNBOOK = """kind: Runbook
metadata: {name: a}
spec:
  steps:
    - name: a
      approval: {}
      verifiers:
        - kubernetes:
            apiVersion: apps/v1
            kind: Deployment
            name: shop
            expect: object.spec.paused
"""


@pytest.mark.parametrize(("key", "line"), [("approval", 6), ("expect", 12)])
@pytest.mark.parametrize("listed", [False, True])
def test_a_key_whose_value_was_lost_switches_nothing_off(key, line, listed):
    text = f"kind: List\nitems:\n-\n{indent(RUNBOOK, '  ')}" if listed else RUNBOOK
    assert parse(text.encode(), "file")
    with pytest.raises(InputError, match=f"line {line + 3 * listed}: {key} has no value"):
        parse(text.replace(f"{key}: ", f"{key}: # ").encode(), "file")


def test_a_spelt_null_a_blank_status_and_blanks_of_other_groups_pass():
    text = f"{CLEAN}  oracle: null\nstatus:\n---\napiVersion: apps/v1\nkind: Deployment\nspec:\n  strategy:\n"
    assert parse(text.encode(), "file", among_others=True) == [EXPECTED]
