"""Reads TOML, INI, JSON, YAML and JavaScript configuration as a list of leaves."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from proofplane.rules.configuration import parse_ini, parse_toml
from proofplane.rules.integrity.facts import MAX_DEPTH, Budget
from proofplane.rules.integrity.tokens import Token, spell, split, tokenize

_WORD = re.compile(r"\w+")


class Leaf(NamedTuple):
    path: tuple[str, ...]  # An item of a list of mappings is "#" and its position.
    value: str
    line: int


def leaves(path: str, text: str) -> list[Leaf]:
    if path.endswith((".yml", ".yaml")):
        return list(_yaml(text))
    if re.search(r"\.([cm]?[jt]s|jsonc)$", path):
        return list(_script(tokenize(text), ()))
    if path.endswith((".json", ".nycrc", ".c8rc")):
        value = json.loads(text or "{}")
    else:
        value = parse_toml(text) if path.endswith(".toml") else parse_ini(text)
    return list(_Locator(text).leaves(value, (), 1))


class _Locator:
    """These parsers keep no positions, so a leaf is put on the first line after its parent that has its words."""

    def __init__(self, text: str) -> None:
        self._lines: dict[str, list[int]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            for word in _WORD.findall(line):
                self._lines.setdefault(word, []).append(number)

    def _find(self, text: str, start: int) -> int:
        lines = self._lines.get(max(_WORD.findall(text), key=len, default=""), [])
        index = bisect_left(lines, start)
        return lines[index] if index < len(lines) else start

    def leaves(self, value: Any, path: tuple[str, ...], line: int) -> Iterator[Leaf]:
        if len(path) > MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        if isinstance(value, dict):
            for key, inner in value.items():
                if key == "legacy_tox_ini":
                    yield from self.leaves(parse_ini(str(inner)), path, line)
                else:
                    yield from self.leaves(inner, (*path, key), self._find(key, line))
        elif isinstance(value, list) and path[-1:] == ("addopts",):
            yield Leaf(path, " ".join(map(str, value)), line)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, list):  # One command, as words.
                    item = " ".join(word for word in item if isinstance(word, str))
                yield from self.leaves(item, (*path, f"#{index}") if isinstance(item, dict) else path, line)
        else:
            text = str(value).lower() if isinstance(value, bool) else str(value).strip()
            yield Leaf(path, text, self._find(text, line) if isinstance(value, str) else line)


def _script(tokens: Sequence[Token], path: tuple[str, ...]) -> Iterator[Leaf]:
    for item in split(tokens):
        here = path
        if len(item) > 2 and item[1].text == ":":
            here, item = (*path, item[0].text.strip('"')), item[2:]
        if outside := [Token(token.text, token.line) for token in item if not token.inner]:
            yield Leaf(here, spell(outside).strip('"'), item[0].line)
        for token in item:
            yield from _script(token.inner, here)


def _yaml(text: str) -> Iterator[Leaf]:
    """Built from events: the loader would recurse in C, and expand aliases without bound."""
    import yaml  # Few changes touch YAML, and importing it is slow.

    anchors: dict[str, list[Leaf]] = {}
    budget = Budget()
    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def node(event: Any, depth: int) -> list[Leaf]:
        if depth > MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        if isinstance(event, yaml.AliasEvent):
            return anchors.get(str(event.anchor), [])
        found = []
        if isinstance(event, yaml.ScalarEvent):
            found.append(Leaf((), event.value.strip(), _line(event) + (event.style in ("|", ">"))))
        else:
            position = 0
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                members = node(inner, depth + 1)
                prefix: tuple[str, ...] = (f"#{position}",) if any(leaf.path for leaf in members) else ()
                if isinstance(event, yaml.MappingStartEvent):
                    prefix = tuple(key.value for key in members[:1] if key.value != "<<")
                    members = node(next(events), depth + 1) or [Leaf((), "", _line(inner))]
                budget.spend(sum(1 + len(leaf.path) // 8 + len(leaf.value) // 64 for leaf in members) + 1)
                found += [Leaf(prefix + leaf.path, leaf.value, leaf.line) for leaf in members]
                position += 1
        anchors[event.anchor] = found
        return found

    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                yield from node(event, 0)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
