"""The values in a YAML or JSON file, as people save it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import Resolver

from proofplane.api import limits
from proofplane.api.base import GROUP, clip, text_of
from proofplane.api.errors import InputError

_EXPECTED = re.compile(r"(items\.)?spec\.observations\.(control|bad|revert)\b")
_PLAIN = re.compile(r"(?i)true|false|null|~||-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9])(e[-+][0-9]+)?)?")
# kubectl takes these for a Boolean or a number.
_TEXT_ONLY_HERE = re.compile(r"[yYnN]|0o[0-7]+|[-+]?([0-9]*+\.)?[0-9]++([eE][-+]?[0-9]+)?")
_SURROGATE = re.compile(rb"\\u[dD][89abAB]")
_LONGEST_NUMBER = 1000  # Base 60 takes quadratic time.


class _Loader(Composer, CParser, SafeConstructor, Resolver):
    """libyaml reads as kubectl does, tabs in JSON too. Nodes are built in Python, where deep nesting is no crash."""

    def __init__(self, content: bytes) -> None:
        CParser.__init__(self, content)
        for part in (Composer, SafeConstructor, Resolver):
            part.__init__(self)


@contextmanager
def reading(content: bytes, origin: str) -> Iterator[Iterator[Any]]:
    """Yields the documents. A value too odd or too deep to handle, within the block too, becomes an InputError."""
    if len(content) > limits.MANIFEST_BYTES:
        raise InputError(f"{origin} is larger than the limit of {limits.MANIFEST_BYTES} bytes")
    try:
        yield _documents(content)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if isinstance(error, RecursionError) or "maximum nesting depth" in str(error):
            raise InputError(f"{origin} is nested too deeply") from None
        raise InputError(f"{origin} is not valid YAML: {_cause(error, content)}") from None


def _cause(error: Exception, content: bytes) -> str:
    """With the line spelled out, since a tab or a no-break space cannot be seen."""
    if not (isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark)):
        return clip(" ".join(str(error).split()))
    line = "".join(text_of(content).split("\n")[mark.line : mark.line + 1])
    begun = f"{error.context} from line {error.context_mark.line + 1}, " if error.context_mark else ""
    said = clip(f"{begun}{error.problem}")
    return f"line {mark.line + 1}, column {mark.column + 1}: {said}, near {line[max(mark.column - 30, 0) :][:60]!r}"


def _documents(content: bytes) -> Iterator[Any]:
    # JSON spells an emoji as two escapes. libyaml refuses those, and the Python loader leaves them apart.
    loader, left = (yaml.SafeLoader if _SURROGATE.search(content) else _Loader)(content), limits.MANIFEST_BYTES
    while loader.check_node():
        try:
            node = loader.get_node()
            assert node is not None
            left -= _measure(node, {}, left)
            _refuse_ambiguous(node, ())
            _refuse_blank(node)
            document = loader.construct_document(node)
        except (LookupError, AttributeError, TypeError, OverflowError):
            raise yaml.YAMLError("a value does not fit its tag or its escape") from None
        if isinstance(document, dict) and document.get("kind") == "List" and isinstance(document.get("items"), list):
            yield from document["items"]
        elif document is not None:
            yield document


def _measure(node: yaml.Node, known: dict[int, int], left: int) -> int:
    """Its size once aliases are expanded, which without any is no more than its text's."""
    if id(node) not in known:
        if isinstance(node, yaml.ScalarNode):
            _mend(node)
            size = max(len(node.value), 1)
        elif isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            size = 1 + sum(_measure(each, known, left) for pair in node.value for each in pair)
        else:
            size = 1 + sum(_measure(each, known, left) for each in node.value)
        if size > left:
            raise yaml.YAMLError("its aliases expand past the size limit")
        known[id(node)] = size
    return known[id(node)]


def _mend(node: yaml.ScalarNode) -> None:
    if not node.value.isascii():
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if re.search("[\ud800-\udfff]", node.value):
            raise yaml.YAMLError(f"line {node.start_mark.line + 1} has an escape for half a character")
    if len(node.value) > _LONGEST_NUMBER and node.tag.endswith((":int", ":float")):
        raise yaml.YAMLError(f"line {node.start_mark.line + 1} has too long a number: quote it")


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    """YAML keeps the last."""
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise yaml.YAMLError(f"line {key.start_mark.line + 1} has a list or a mapping as a key, as in {{{{ x }}}}")
        if key.value in seen:
            raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
        seen.add(key.value)


def _refuse_ambiguous(node: yaml.Node, path: tuple[str, ...]) -> None:
    """An expected value has no type to check it by, and YAML would make `on` true, 0755 493 and 1.10 1.1."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            _refuse_ambiguous(value, (*path, key.value[:20])[:4])
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            _refuse_ambiguous(value, path)
    elif isinstance(node, yaml.ScalarNode) and not node.style and _EXPECTED.match(".".join(path)):
        text = node.tag.endswith(":str")
        if _TEXT_ONLY_HERE.fullmatch(node.value) if text else not _PLAIN.fullmatch(node.value):
            raise yaml.YAMLError(
                f"line {node.start_mark.line + 1}: {node.value} is ambiguous: quote it, or spell it as JSON does"
            )


def _refuse_blank(node: yaml.Node, *, outermost: bool = True) -> None:
    """A key whose lines were lost or commented out reads as unset: `approval:` would ask nobody."""
    if isinstance(node, yaml.SequenceNode):
        for value in node.value:
            _refuse_blank(value, outermost=outermost)
    elif isinstance(node, yaml.MappingNode):
        fields = {key.value: value for key, value in node.value}
        if outermost and "kind" in fields:
            ours = "apiVersion" not in fields or str(fields["apiVersion"].value).startswith(GROUP)
            fields = {name: value for name, value in fields.items() if name == "items" or (ours and name == "spec")}
        for name, value in fields.items():
            if value.value == "" and value.tag.endswith(":null"):
                line = value.start_mark.line + 1
                raise yaml.YAMLError(f"line {line}: {name} has no value: give one, or leave it out")
            _refuse_blank(value, outermost=outermost and name == "items")
