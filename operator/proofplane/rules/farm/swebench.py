"""Items from a dataset in SWE-bench's format: one JSON object to a line."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from proofplane.api import limits
from proofplane.api.base import Json, clip, explain, most_values, validated
from proofplane.api.errors import InputError
from proofplane.api.farm import Item, Labels
from proofplane.api.proofrun import ProofRunSpec
from proofplane.rules import layout

CHECKOUT = "/testbed"
_PLACEHOLDER = re.compile(r"\{(\w*)\}")
_WRITTEN = re.compile(r'^(?:--- .*\n\+\+\+ ("?)b/|(?:rename|copy) to ("?))([^\t\r\n]+)', re.MULTILINE)
_CHANGED = re.compile(r'^diff --git ("?)a/(.+)\1 \1b/\2\1\r?$', re.MULTILINE)
_RENAMED = re.compile(r'^rename from ("?)([^\r\n]+)', re.MULTILINE)
_DELETED = re.compile(_CHANGED.pattern + r"\ndeleted file", re.MULTILINE)


def _listed(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("expected a list of test names, or a string that holds one in JSON") from None


_Tests = Annotated[list[str], Field(fail_fast=True), BeforeValidator(_listed)]


class _Instance(BaseModel):
    instance_id: str = Field(min_length=1, max_length=256)
    repo: str
    base_commit: str = Field(pattern=r"^[0-9a-f]{40}$")
    patch: str
    test_patch: str
    fail_to_pass: _Tests = Field(alias="FAIL_TO_PASS")
    pass_to_pass: _Tests = Field(alias="PASS_TO_PASS")
    problem_statement: str | None = None
    image: str | None = None


def items(file: IO[bytes], origin: str, settings: Json) -> Iterator[Item]:
    for number, line in enumerate(iter(lambda: file.readline(limits.FARM_LINE_BYTES + 1), b""), 1):
        where, content = f"{origin}, line {number}: ", line.removeprefix(codecs.BOM_UTF8).strip()
        if len(line) > limits.FARM_LINE_BYTES:
            raise InputError(f"{where}longer than the limit of {limits.FARM_LINE_BYTES} bytes")
        if most_values(line) > limits.FARM_LINE_VALUES:
            raise InputError(f"{where}more than the limit of {limits.FARM_LINE_VALUES} values")
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{where}this is UTF-16: save the dataset as UTF-8")
        if content.startswith(b"["):
            raise InputError(f"{where}expected one instance to a line: convert an array with `jq -c '.[]'`")
        try:
            if content:
                yield _item(_Instance.model_validate_json(content), settings, where)
        except ValidationError as error:
            raise InputError(where + clip(explain(error), 500)) from None


def written_paths(patch: str) -> list[str]:
    """The text files that a git diff adds or changes."""
    found = ((each[1] or each[2], each[3]) for each in _WRITTEN.finditer(patch))
    return sorted({_unquoted(path) if quoted else path for quoted, path in found})


def _removed_paths(patch: str) -> set[str]:
    return _paths(_DELETED, patch) | _paths(_RENAMED, patch)


def _touched_paths(patch: str) -> set[str]:
    """Also what has no hunk: a binary or empty file, a mode, a removal."""
    return {*written_paths(patch), *_paths(_CHANGED, patch), *_paths(_RENAMED, patch)}


def _paths(header: re.Pattern[str], patch: str) -> set[str]:
    return {_unquoted(path) if quoted else path for quoted, path in header.findall(patch)}


def _item(instance: _Instance, settings: Json, where: str) -> Item:
    title = clip((instance.problem_statement or "").strip().partition("\n")[0].strip(), 200)
    labels = Labels(fail_to_pass=instance.fail_to_pass, pass_to_pass=instance.pass_to_pass)
    patch = "".join(each.removesuffix("\n") + "\n" for each in (instance.test_patch, instance.patch) if each.strip())
    judge = _touched_paths(instance.test_patch) - _touched_paths(instance.patch)
    tests = settings.get("tests") or _test_files(instance.test_patch, labels)
    support = sorted({*settings.get("supportFiles", ()), *judge})
    if not 0 < len(patch) <= limits.PATCH_CHARACTERS:
        why = f"its patches have {len(patch)} characters, and a run takes 1 to {limits.PATCH_CHARACTERS}"
        return Item(id=instance.instance_id, title=title, skipped=why)
    if max(len(tests), len(support)) > limits.FARM_TEST_FILES:
        why = f"its tests are in more than {limits.FARM_TEST_FILES} files"
        return Item(id=instance.instance_id, title=title, skipped=why)
    image = settings.get("image") or instance.image
    own_image = image and ("{" in image or not settings.get("image"))
    spec = {"checkout": {"path": CHECKOUT} if own_image else None} | settings
    spec |= {"repository": _filled(settings["repository"], instance), "image": image and _filled(image, instance)}
    spec |= {"head": instance.base_commit, "base": instance.base_commit, "baseMode": "Exact", "patch": patch}
    spec |= {"tests": tests, "supportFiles": support}
    return Item(id=instance.instance_id, title=title, spec=validated(ProofRunSpec, spec, where), labels=labels)


def _test_files(test_patch: str, labels: Labels) -> list[str]:
    """Named files have every test reported, not only the changed ones, and PASS_TO_PASS needs that.

    Labels also hold lines that a test printed, so a file that only they name must lie in a folder of the test patch.
    """
    written = written_paths(test_patch)
    named = {name.partition("::")[0] for name in (*labels.fail_to_pass, *labels.pass_to_pass) if "::" in name}
    tops = {path.partition("/")[0] for path in written if "/" in path}
    left = named - _removed_paths(test_patch)
    nearby = {path for path in left if layout.is_test_file(path) and layout.is_under(path, tops)}
    return sorted(nearby | {path for path in written if path in named or layout.is_test_file(path)})


def _filled(template: str, instance: _Instance) -> str:
    values = {
        "instance_id": instance.instance_id,
        "docker_id": instance.instance_id.lower().replace("__", "_1776_"),
        "repo": instance.repo,
        "base_commit": instance.base_commit,
    }
    if unknown := [name for name in _PLACEHOLDER.findall(template) if name not in values]:
        raise InputError(f"{template} has the placeholder {{{unknown[0]}}}: the known ones are {', '.join(values)}")
    return _PLACEHOLDER.sub(lambda found: values[found[1]], template)


def _unquoted(path: str) -> str:
    """git quotes an unusual name as C would."""
    return (
        path.removesuffix('"')
        .encode()
        .decode("unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="replace")
    )
