"""JavaScript, TypeScript and Go as nested brackets and statements, without comments or layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from proofplane.rules.integrity.facts import MAX_DEPTH

_COMMON = r"""\s++ | //[^\n]*+ | /\*.*?(?:\*/|\Z) | [\w$]++ | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?
              | => | := | \+\+ | -- | [=!]==? | [<>]= """
_GO = re.compile(_COMMON + r"| `[^`]*+`? | .", re.VERBOSE | re.DOTALL)
_SCRIPT = re.compile(_COMMON + r"| `(?:[^`\\$]|\\.|\$\{[^{}]{0,500}+\}|\$)*+`? | .", re.VERBOSE | re.DOTALL)
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,500}+/[a-z]*")
_BEFORE_REGEX = {"", "=>", "return", "===", "!==", *"([{,;:=!&|?"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTINUES = {"else", "catch", "finally", "from", "as", "in", "of", "instanceof"}


@dataclass(slots=True)
class Token:
    text: str  # For a group, its opening bracket.
    line: int
    starts_line: bool = False
    inner: list["Token"] = field(default_factory=list)

    @property
    def is_word(self) -> bool:
        return self.text[0].isalnum() or self.text[0] in "_$"


def tokenize(text: str, *, go: bool = False) -> list[Token]:
    stack = [Token("", 1)]
    for token in _scan(text, go):
        if token.text in ")]}":
            if _CLOSERS.get(stack.pop().text) != token.text:
                raise ValueError(f"the bracket on line {token.line} closes nothing")
            continue
        stack[-1].inner.append(token)
        if token.text in _CLOSERS:
            stack.append(token)
        if len(stack) > MAX_DEPTH:
            raise ValueError("it is nested too deeply")
    if len(stack) > 1:
        raise ValueError(f"the bracket on line {stack[-1].line} is not closed")
    return stack[0].inner


def _scan(text: str, go: bool) -> Iterator[Token]:
    position, line, previous, fresh = 0, 1, "", True
    while match := (_GO if go else _SCRIPT).match(text, position):
        if match[0] == "/" and not go and previous in _BEFORE_REGEX:
            match = _REGEX.match(text, position) or match
        word, position = match[0], match.end()
        if word.isspace() or word.startswith(("//", "/*")):
            fresh = fresh or "\n" in word
        elif word[0] == "'" and not go and (previous.isalpha() and text[match.start() - 1].isalpha()):
            position = match.start() + 1  # An apostrophe in JSX text.
            continue
        else:
            yield Token(_requoted(word), line, fresh)
            previous, fresh = word, False
        line += word.count("\n")


def _requoted(word: str) -> str:
    plain = word[0] in "'\"" or (word[0] == "`" and "${" not in word and "\n" not in word)
    return '"' + word[1:-1].replace("\\'", "'").replace('\\"', '"') + '"' if plain else word


def split(tokens: Sequence[Token]) -> list[list[Token]]:
    """The items between commas."""
    items: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == ",":
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def statements(tokens: Sequence[Token]) -> list[list[Token]]:
    found: list[list[Token]] = [[]]
    for token in tokens:
        current = found[-1]
        in_header = bool(current) and current[0].text in ("if", "for", "switch") and current[-1].text != "{"
        if token.text == ";" and not (in_header and len(current) > 1 and current[1].text != "("):
            found.append([])
        elif current and token.starts_line and _ends(current) and token.is_word and token.text not in _CONTINUES:
            found.append([token])
        else:
            current.append(token)
    return [statement for statement in found if statement]


def _ends(statement: Sequence[Token]) -> bool:
    last = statement[-1]
    if len(statement) == 2 and statement[0].text in ("if", "for", "while") and last.text == "(":
        return False
    return last.text not in _CONTINUES and (last.is_word or last.text[0] in '([{"`/' or last.text in ("++", "--"))


def spell(tokens: Sequence[Token]) -> str:
    """Without semicolons, trailing commas, or the brackets around an arrow function's one parameter."""
    words = []
    for index, token in enumerate(tokens):
        following = tokens[index + 1].text if index + 1 < len(tokens) else ""
        if token.text == "(" and following == "=>" and len(token.inner) == 1:
            words.append(token.inner[0].text)
        elif token.text in _CLOSERS:
            words.append(token.text + spell(token.inner) + _CLOSERS[token.text])
        elif token.text != ";" and (token.text != "," or following):
            words.append("const" if token.text in ("let", "var") else token.text)
    return " ".join(words)


def names(tokens: Sequence[Token]) -> Iterator[str]:
    """Variables, as opposed to properties."""
    previous = ""
    for token in tokens:
        if token.is_word and previous != ".":
            yield token.text
        if token.inner:
            yield from names(token.inner)
        previous = token.text
