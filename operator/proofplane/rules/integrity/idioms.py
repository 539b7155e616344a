"""The forms in which Python tests, their marks and their cases are written."""

import ast
import copy
import re
from collections.abc import Iterator

from proofplane.rules.integrity.syntax import Shape, dotted

Function = ast.FunctionDef | ast.AsyncFunctionDef
Collection = ast.List | ast.Tuple | ast.Set | ast.Dict
_INSTANCES = 20


def is_test(node: ast.stmt) -> bool:
    if not (isinstance(node, Function) and node.name.startswith("test")):
        return False
    return not any(dotted(decorator).endswith("fixture") for decorator in node.decorator_list)


def is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse


def blocks(node: ast.If | ast.Try) -> list[tuple[str, list[ast.stmt]]]:
    handlers = [("handler", handler.body) for handler in getattr(node, "handlers", [])]
    return [(name, getattr(node, name, [])) for name in ("body", "orelse", "finalbody")] + handlers


def only_defines(node: ast.If | ast.Try) -> bool:
    allowed = Function | ast.ClassDef | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.Pass
    return all(isinstance(each, allowed) for _, members in blocks(node) for each in members)


def without_reason(node: ast.expr) -> list[object]:
    name = dotted(node).rpartition(".")[2]
    if not isinstance(node, ast.Call):
        return [name, [], []]
    conditions = [] if name in ("skip", "skipTest") else node.args[:1]
    return [name, conditions, [each for each in node.keywords if each.arg != "reason"]]


def decorator_table(node: ast.expr) -> ast.expr | None:
    if not isinstance(node, ast.Call):
        return None
    positional = {"parametrize": node.args[1:2], "expand": node.args[:1]}.get(dotted(node).rpartition(".")[2], [])
    named = [each.value for each in node.keywords if each.arg in ("params", "argvalues")]
    return next((each for each in (*positional, *named) if isinstance(each, Collection)), None)


def rows_of(table: ast.expr | None) -> list[tuple[ast.expr, object]]:
    if isinstance(table, ast.Dict):
        return [(value, [key, value]) for key, value in zip(table.keys, table.values, strict=True)]
    return [(row, row) for row in getattr(table, "elts", [])]


def parameter_names(node: ast.expr) -> list[str]:
    """The names that a `parametrize` decorator binds; none for any other."""
    if isinstance(node, ast.Call) and node.args and dotted(node).endswith("parametrize"):
        return re.findall(r"\w+", ast.unparse(node.args[0]))
    return []


def instances(test: Function) -> Iterator[Function]:
    """The test with the values of each of its first cases in place of the parameters."""
    for index, decorator in enumerate(test.decorator_list[:2]):
        names = parameter_names(decorator)
        if not names or Shape(test.body).writes.intersection(names) or "'indirect'" in Shape(decorator).text:
            continue
        for row, _ in rows_of(decorator_table(decorator))[:_INSTANCES]:
            values = [row] if len(names) == 1 else getattr(row, "elts", [])
            if isinstance(row, ast.Call) and dotted(row).endswith("param"):
                values = row.args
            if len(values) == len(names):
                instance = copy.deepcopy(test)
                del instance.decorator_list[index]
                instance.args.args = [each for each in instance.args.args if each.arg not in names]
                yield _Substitution(dict(zip(names, values, strict=True))).visit(instance)


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._values.get(node.id, node)
