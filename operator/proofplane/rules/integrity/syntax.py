"""Python syntax in a form that ignores layout, annotations and the way that a string is formatted."""

import ast
import re
import warnings
from collections.abc import Iterator
from string import Formatter

_IGNORED = {"ctx", "kind", "type_comment", "annotation", "returns", "type_ignores", "simple"}
BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def is_inert(node: object) -> bool:
    """A docstring or `pass`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def dotted(node: ast.AST) -> str:
    """`a.b.c` for `a.b(1).c[2]`."""
    parts = []
    while isinstance(node, ast.Attribute | ast.Call | ast.Subscript | ast.Await):
        if isinstance(node, ast.Attribute):
            parts.append(node.attr)
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Assign | ast.Delete):
        return node.targets
    return [node.target] if isinstance(node, ast.AnnAssign | ast.AugAssign) else []


def header(node: ast.AST) -> list[object]:
    """A statement without the statements inside it."""
    if isinstance(node, ast.Assert):
        return ["Assert", node.test]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ["Assign", targets(node), node.value]
    if isinstance(node, ast.With) and all(
        re.search("(?i)raises|warns", dotted(each.context_expr)) for each in node.items
    ):
        return ["With", *(each.context_expr for each in node.items)]
    if isinstance(node, ast.ExceptHandler):
        return ["Except", node.type]
    return [type(node).__name__, *(value for name, value in ast.iter_fields(node) if name not in BLOCKS)]


class Shape:
    """One walk over some syntax: its canonical text, and the names in it. `table` is left out."""

    def __init__(self, node: object, table: ast.AST | None = None) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.calls: list[str] = []
        self._table = table
        self.text = self._spell(node)

    def _spell(self, node: object) -> str:
        if isinstance(node, list):
            return "[" + ",".join([self._spell(each) for each in node if not is_inert(each)]) + "]"
        if not isinstance(node, ast.AST):
            return hex(node) if type(node) is int else repr(node)
        if isinstance(node, ast.Name):
            (self.reads if isinstance(node.ctx, ast.Load) else self.writes).add(node.id)
            return node.id
        if isinstance(node, ast.Constant):
            return self._spell(node.value)
        if node is self._table:
            return "table"
        if isinstance(node, ast.Call):
            node = _as_f_string(node)
        if isinstance(node, ast.Call):
            self.calls.append(dotted(node))
        fields = [getattr(node, name, None) for name in node._fields if name not in _IGNORED]
        return type(node).__name__ + self._spell(fields)


def _as_f_string(call: ast.Call) -> ast.expr:
    match call:
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(template)), attr="format")):
            values = {str(n): value for n, value in enumerate(call.args)} | {str(k.arg): k.value for k in call.keywords}
            try:
                return ast.JoinedStr(list(_pieces(template, values)))
            except (ValueError, KeyError):
                return call
    return call


def _pieces(template: str, values: dict[str, ast.expr]) -> Iterator[ast.expr]:
    """Each value is taken once, so that nested templates cannot multiply."""
    position = 0
    for literal, name, spec, conversion in Formatter().parse(template):
        if literal:
            yield ast.Constant(literal)
        if name is not None:
            form = ast.JoinedStr([ast.Constant(spec)]) if spec else None
            yield ast.FormattedValue(values.pop(name or str(position)), ord(conversion) if conversion else -1, form)
            position += 1
    if values:
        raise ValueError("an argument is not used")
