"""Scores how wrong a statement looks to a reader who does not know what it is for."""

from __future__ import annotations

import ast
import builtins
import itertools
import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator

from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.syntax import Function, is_docstring, parameters_in
from bugs_buddy.languages.python.statements import FUNCTIONS, without_blocks

_TOKEN = re.compile(r"""f?"[^"]*"|f?'[^']*'|\w+|[<>=!+\-*/]=|//|\*\*|\S""")
_BOILERPLATE = (*FUNCTIONS, ast.Raise, ast.Try, ast.With, ast.Import, ast.ImportFrom)
_MUTABLE = (ast.List, ast.Dict, ast.Set)
_KEPT_NAMES = {*keyword.kwlist, *vars(builtins), "self", "0", "1"}
# What a docstring or a message says, and the code that is then a surprise.
_CONTRADICTIONS = [
    (re.compile(said, re.I), re.compile(done))
    for said, done in (
        (r"\b(largest|greatest|highest|latest|longest)\b", r"\bmin\("),
        (r"\b(smallest|least|lowest|earliest|shortest|cheapest)\b", r"\bmax\("),
        (r"\b(round\w* up|ceiling)\b", r"\bfloor\("),
        (r"\b(every|all)\b", r"\bany\("),
        (r"\bany\b", r"\ball\("),
        (r"\b(a copy|a new)\b", r"^return [\w.]+$"),
    )
]
_WRONG_GUARDS = [
    (re.compile(said, re.I), re.compile(done))
    for said, done in (
        (r"be positive|greater than (0|zero)", r" (< 0|<= 1|>=? 0)\b"),
        (r"negative", r" (<= 0|< 1|>=? 0)\b"),
        (r"at least|at most|exceed|more than", r"^if [^<>]* [<>]= [^<>]*$"),
    )
]
_STYLE_BREAK = re.compile(
    r"\bnot \(?not\b|\bnot \S+ (in|is|==) |[=!]= (None|True|False)\b|[-+] 0\b(?!\.)|[*/] 1\b(?!\.)"
)


def _own_nodes(statement: ast.stmt) -> list[ast.AST]:
    return list(ast.walk(without_blocks(statement)))


def _names_read(tree: ast.AST) -> list[str]:
    reads = (node for node in ast.walk(tree) if isinstance(getattr(node, "ctx", None), ast.Load))
    return [getattr(node, "id", None) or getattr(node, "attr", "") for node in reads]


def _trigrams(code: str) -> set[tuple[str, ...]]:
    """Splits code into trigrams of tokens, with the project's own names and literals masked."""
    tokens = [
        each if each in _KEPT_NAMES or not (each[-1].isalnum() or each[-1] in "_\"'") else "x"
        for each in _TOKEN.findall(code)
    ]
    return set(zip(["^", *tokens], tokens, [*tokens[1:], "$"], strict=False))


class Oddities:
    def __init__(self, modules: list[Module]) -> None:
        self._code = {
            node: " ".join(each.lines[at - 1].strip() for at in sorted(each.own_lines(node))).partition("  # ")[0]
            for each in modules
            for node, _ in each.statements
            if not is_docstring(node)
        }
        self._trigram_counts = Counter(part for code in self._code.values() for part in _trigrams(code))
        self._reads = Counter(name for each in modules for name in _names_read(each.tree))
        self._widths = sorted(len(line) for each in modules for line in each.lines)
        self._parameters = {
            node.name: [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
            for node in self._code
            if isinstance(node, FUNCTIONS)
        }
        self._by_function: dict[Function, Counter[ast.stmt]] = {}

    def of(self, module: Module, statement: ast.stmt, function: Function) -> float:
        if function not in self._by_function:
            self._by_function[function] = Counter()
            for blamed, weight in self._by_data_flow(module, function):
                self._by_function[function][blamed] += weight
        code = self._code[statement]
        rarest = sorted(self._trigram_counts[part] for part in _trigrams(code))[:4]
        rarity = 0 if isinstance(statement, _BOILERPLATE) else sum(1 / (1 + math.log(count)) for count in rarest) / 4
        signs = [*self._by_syntax(module, statement, function), *self._by_documentation(statement, function)]
        return rarity + sum(signs) + self._by_function[function][statement]

    def _by_syntax(self, module: Module, statement: ast.stmt, function: Function) -> Iterator[float]:
        code = self._code[statement]
        if _STYLE_BREAK.search(code):
            yield 2
        if re.search(r"[-+] 1\b", code):
            yield 0.3
        if len(module.lines[statement.lineno - 1]) > self._widths[-2] + 4:
            yield 1
        match statement:
            case ast.Pass():
                yield 1.5
            case ast.Expr(ast.BinOp() | ast.Compare() | ast.Name() | ast.Attribute() | ast.Subscript()):
                yield 4
            case ast.Expr(ast.Call()) if statement is function.body[-1] and _returns_a_value(function):
                yield 4
            case ast.FunctionDef(args=signature) if any(isinstance(each, _MUTABLE) for each in signature.defaults):
                yield 4
            case ast.If(ast.Name(name) | ast.UnaryOp(ast.Not(), ast.Name(name))):
                hints = (ast.unparse(each) for each in ast.walk(function.args) if isinstance(each, ast.arg))
                if any(re.match(rf"{name}: .*(int|float|Decimal).*None", hint) for hint in hints):
                    yield 1
        for node in _own_nodes(statement):
            match node:
                case ast.BinOp(one, ast.Sub() | ast.Div() | ast.Add(), other) | ast.Compare(one, _, [other]):
                    if ast.dump(one) == ast.dump(other):
                        yield 4
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name), args) if name in self._parameters:
                    wanted = self._parameters[name]
                    given = [ast.unparse(each).rpartition(".")[2].lstrip("_") for each in args]
                    yield 2 * sum(each in wanted and wanted.index(each) != at for at, each in enumerate(given))
                case ast.keyword(str(key), ast.Name(passed)) if key != passed:
                    if key in _names_read(function) or key in self._parameters[function.name]:
                        yield 1

    def _by_documentation(self, statement: ast.stmt, function: Function) -> Iterator[float]:
        code, said = self._code[statement], f"{function.name.replace('_', ' ')} {ast.get_docstring(function) or ''}"
        yield from (0.5 for words, surprise in _CONTRADICTIONS if words.search(said) and surprise.search(code))
        if isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Raise):
            message = self._code[statement.body[0]]
            yield from (1.5 for words, surprise in _WRONG_GUARDS if words.search(message) and surprise.search(code))
            said = message
        stated, used = (set(re.findall(r"(?<![\w.])\d\d+\b", text)) for text in (said, code))
        if stated and used and stated.isdisjoint(used):
            yield 1
        promised = set(re.findall(r"\b[A-Z]\w+Error\b", ast.get_docstring(function) or ""))
        if (
            isinstance(statement, ast.Raise)
            and promised
            and statement.exc
            and promised.isdisjoint(_names_read(statement))
        ):
            yield 2

    def _by_data_flow(self, module: Module, function: Function) -> Iterator[tuple[ast.stmt, int]]:
        """Blames statements for unused names, unreachable code and missing results.

        A name that nothing reads was meant for some statement, most likely one that has another name twice.
        """
        body = [node for node, owner in module.statements if owner is function and node in self._code][1:]
        if len(body) == 1 and isinstance(body[0], ast.Raise | ast.Pass | ast.Expr):
            return  # It is for a subclass to fill in.
        read = Counter(name for node in function.body for name in _names_read(node))
        bound = [(name, function.lineno, 2) for name in parameters_in(function.args)]
        for node in ast.walk(function):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                bound.append((node.id, node.lineno, 3))
        for name, line, weight in bound:
            later = [node for node in body if node.lineno > line and not isinstance(node, ast.Raise)]
            may_be_unused = name in ("self", "cls") or name.startswith("_") or "__" in function.name
            if later and not read[name] and not may_be_unused:
                yield max(later, key=_repetition), weight
        for one, other in itertools.pairwise(function.body):
            if isinstance(one, ast.Return | ast.Raise):
                yield other, 4
        for node in body:
            if isinstance(node, ast.For) and isinstance(node.body[-1], ast.Return | ast.Break):
                yield node.body[-1], 3
            match node:
                case ast.Assign([ast.Attribute(attr=name), *_]) if name.startswith("_") and not self._reads[name]:
                    yield node, 1
        if body and _returns_a_value(function) and isinstance(function.body[-1], ast.Assign | ast.AugAssign | ast.For):
            yield function.body[-1], 3


def _repetition(statement: ast.stmt) -> int:
    names = [each for each in _names_read(without_blocks(statement)) if each != "self"]
    return 4 if len(set(names)) < len(names) else min(len(names), 2)


def _returns_a_value(function: Function) -> bool:
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    return bool(function.returns and not is_generator and not re.search("None|NoReturn", ast.unparse(function.returns)))
