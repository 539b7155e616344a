"""Reads the test tasks of Makefiles, noxfiles and shell scripts."""

import ast
import re
from collections.abc import Iterator, Sequence

from proofplane.rules.integrity import commands
from proofplane.rules.integrity.facts import Fact, Kind, Role, Unit, digest
from proofplane.rules.integrity.syntax import BLOCKS, Shape, dotted, header, is_inert, parse
from proofplane.rules.integrity.tools import is_judge

_VARIABLE = re.compile(r"(?:export )?([\w.]++) *+[:?+]?=(.*)")
_TARGET = re.compile(r"([^\s:#=][^:#=]*+)::?([^#]*)")


def read_script(path: str, text: str) -> list[Unit]:
    return [Unit(Role.JOB, path, path, 1, list(commands.script(text, 1)))]


def read_makefile(path: str, text: str) -> list[Unit]:
    targets: dict[str, Unit] = {}
    variables = Unit(Role.SETTINGS, path, f"variables of {path}", 1)
    current = None
    for number, line in enumerate(text.split("\n"), 1):
        if line[:1].isspace() and current:
            current.facts += commands.script(line.rstrip("\\"), number)
        elif match := _VARIABLE.match(line):
            variables.facts.append(Fact(Kind.OPTION, commands.versionless(line), number, match[1]))
            current = variables
        elif line.startswith(".IGNORE"):
            variables.facts.append(Fact(Kind.TOLERANCE, line, number, "MAKEFLAGS"))
        elif (match := _TARGET.match(line)) and not line.startswith("."):
            current = targets.setdefault(match[1].strip(), Unit(Role.JOB, path, match[1].strip(), number))
            current.facts += [Fact(Kind.CHECK, w, number, w) for w in match[2].split() if commands.JUDGES.search(w)]
    judges = list(filter(is_judge, targets.values()))
    used = {"MAKEFLAGS", "SHELL"}.union(*(re.findall(r"\w+", fact.text) for job in judges for fact in job.facts))
    variables.facts = [
        Fact(fact.kind, fact.key, fact.line, fact.key)
        for fact in variables.facts
        if fact.text in used or commands.JUDGES.search(fact.key)
    ]
    return [*judges, variables] if judges else []


def read_noxfile(path: str, text: str) -> list[Unit]:
    body = parse(text).body
    functions = [node for node in body if isinstance(node, ast.FunctionDef)]
    rest = [node for node in body if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr)]
    sessions = [Unit(Role.JOB, path, node.name, node.lineno, list(_nox([node], ""))) for node in functions]
    return [*filter(is_judge, sessions), Unit(Role.SETTINGS, path, f"options of {path}", 1, list(_nox(rest, "")))]


def _nox(body: Sequence[ast.AST], context: str) -> Iterator[Fact]:
    for node in body:
        line, call = getattr(node, "lineno", 1), getattr(node, "value", None)
        if is_inert(node) or isinstance(node, ast.Import | ast.ImportFrom):
            continue
        if isinstance(node, ast.FunctionDef):
            values = [each for d in node.decorator_list for each in ast.walk(d) if isinstance(each, ast.Constant)]
            yield from (Fact(Kind.MATRIX, repr(each.value), each.lineno, repr(each.value)) for each in values)
            yield from _nox(node.body, context)
        elif isinstance(call, ast.Call) and dotted(call).endswith((".run", ".run_always")):
            yield from commands.command([_word(each) for each in call.args], line, context)
            lenient = [each for each in call.keywords if each.arg == "success_codes"]
            yield from (Fact(Kind.TOLERANCE, ast.unparse(each), line, ast.unparse(each)) for each in lenient)
        elif not (isinstance(call, ast.Call) and dotted(call).endswith((".install", ".log"))):
            key = context + commands.versionless(Shape(header(node)).text)
            yield Fact(Kind.OPTION, key, line, ast.unparse(node).partition("\n")[0])
            for block in BLOCKS:
                yield from _nox(getattr(node, block, []), digest(key, block))


def _word(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
