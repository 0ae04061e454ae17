"""Refuses a bug that hangs on chance or on a magic value, and a witness that looks at more than behaviour."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace, per_origin
from bugs_buddy.factory.written.change import Change, literals_in
from bugs_buddy.languages.python.mutations.syntax import bound_by
from bugs_buddy.languages.python.statements import parse_python

_OUTSIDE_MODULES = {
    *("random", "secrets", "uuid", "time", "hashlib", "hmac", "zlib", "binascii", "base64", "codecs", "threading"),
    *("os", "sys", "platform", "inspect", "traceback", "gc", "builtins", "importlib", "ctypes", "pytest", "marshal"),
}
_OUTSIDE_CALLS = {"id", "hash", "eval", "exec", "compile", "globals", "locals", "__import__", "now", "today", "utcnow"}
_LOOKS_AT_CODE = {"hasattr", "getattr", "dir", "vars", "globals", "eval", "exec", "inspect", "importlib", "sys", "gc"}
_PUBLIC_AFTER_ALL = {"__name__", "__class__", "__cause__", "_asdict", "_replace", "_fields"}
_ORDINARY_IN_SYS = {"exit", "argv", "path", "stdin", "stdout", "stderr"}
_TESTS_OF_TEXT = {"startswith", "endswith", "match", "search", "fullmatch", "count", "find"}
_PLAIN = {0, 1, 2}
_ROUND = {3, 4, 5, 6, 7, 10, 12, 24, 28, 29, 30, 31, 60, 100, 365, 1000, 3600, 10_000, 86_400, 0.5}
_LITERAL = re.compile(r"""Constant\(value=(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^()]*)\)""")


def refuse_chance(change: Change) -> None:
    """Refuses new uses of randomness, the clock, hashes, or the process that the code runs in."""
    imported = {name for path in change.fault.paths for name in _outside_imports(change.buggy.text(path))}
    before, after = (_outside_uses(each, imported) for each in (change.before, change.after))
    if name := min(after - before, default=None):
        raise BadInputError(
            f"The change uses `{name}`, so the bug could hang on chance or on where it runs. Make it depend only on "
            "the library's inputs and state."
        )


def _outside_imports(code: str) -> Iterator[str]:
    for node in ast.walk(parse_python(code) or ast.Module([], [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                if (getattr(node, "module", None) or alias.name).partition(".")[0] in _OUTSIDE_MODULES:
                    yield bound_by(alias)


def _outside_uses(statements: list[ast.AST], imported: set[str]) -> set[str]:
    nodes, uses = [each for statement in statements for each in ast.walk(statement)], set[str]()
    variables = {each.arg for each in nodes if isinstance(each, ast.arg)}
    variables |= {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    for node in nodes:
        match node:
            case ast.Name(name) if name in imported or name in _OUTSIDE_CALLS - variables:
                uses.add(name)
            case ast.Attribute(ast.Name(module), name) if module in imported:
                uses.add(f"{module}.{name}")
            case ast.Call(ast.Attribute(attr="now" | "today" | "utcnow" | "__hash__" as name)):
                uses.add(name)
    return uses


def refuse_magic_values(change: Change, witness: str, is_seen_by_tests: bool) -> None:
    """Refuses new code that waits for one special input. A constant that is only given another value is no such thing.

    A value is magic if it is new, and either the witness has it too, or the code tests for it and no test gets there.
    """
    shapes = {_shape(each) for each in change.removed}
    added = [each for each in change.added if _shape(each) not in shapes]
    known = literals_in(*change.before) | _PLAIN | _texts_in_library(change.healthy)
    new = {each for each in literals_in(*added) - known if not isinstance(each, str) or re.search(r"\w", each)}
    in_witness = literals_in(parse_python(witness) or ast.Module([], []))
    tested, matched = (new & _compared(added, only_for_equality=each) for each in (False, True))
    magic = (new - _ROUND | matched) & in_witness
    if not is_seen_by_tests:
        magic |= tested - _ROUND
    named = set(map(repr, magic))
    if not is_seen_by_tests:
        named |= {f"that `{code}` picks out" for code in _coincidences(added) - _coincidences(change.before)}
    if named:
        raise BadInputError(
            f"The bug hangs on the magic value {min(named)}, which is nothing special to the healthy code. "
            "Write a mistake that shows on a whole class of ordinary inputs."
        )


def _coincidences(statements: list[ast.AST]) -> set[str]:
    """Returns the expressions that single out a rare input without naming it, as a checksum or a mask does."""
    found = set[ast.expr]()
    for node in (each for statement in statements for each in ast.walk(statement)):
        match node:
            case ast.Compare(ops=[ast.Eq(), ast.Eq(), *_]):
                found.add(node)
            case ast.Compare(ops=[ast.Eq()]) if any(_scrambles(each) for each in ast.walk(node)):
                found.add(node)
            case ast.BinOp(op=ast.BitAnd() | ast.BitXor(), right=ast.Constant()):
                found.add(node)
    return set(map(ast.unparse, found))


def _scrambles(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=ast.Mod(), right=ast.Constant(divisor)):
            return divisor not in _PLAIN | _ROUND
        case ast.BinOp(op=ast.Mod() | ast.Pow() | ast.BitXor() | ast.LShift() | ast.RShift()) | ast.Name("ord"):
            return True
    return False


def _shape(statement: ast.AST) -> str:
    return _LITERAL.sub("_", ast.dump(statement))


def _compared(statements: list[ast.AST], only_for_equality: bool) -> set[str | int | float]:
    """Returns the literals in the statements' comparisons, with those of the variables that they name."""
    tests = [each for node in statements for each in ast.walk(node) if _is_test(each, only_for_equality)]
    names = {getattr(each, "id", None) or getattr(each, "attr", None) for test in tests for each in ast.walk(test)}
    assignments = [
        each
        for each in statements
        if isinstance(each, ast.Assign | ast.AnnAssign)
        and not names.isdisjoint(name.id for name in ast.walk(each) if _is_stored(name) and isinstance(name, ast.Name))
    ]
    return literals_in(*tests, *assignments)


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _is_test(node: ast.AST, only_for_equality: bool) -> bool:
    match node:
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
            return not only_for_equality
        case ast.Call(ast.Attribute(attr=name)):
            return name in _TESTS_OF_TEXT
    return isinstance(node, ast.Compare | ast.MatchValue)


@per_origin
def _texts_in_library(healthy: Workspace) -> frozenset[str]:
    texts: Iterable[str] = (healthy.files[path].text or "" for path in filter(healthy.layout.is_library, healthy.files))
    return frozenset(found[1] for text in texts for found in re.findall(r"""(["'])([^"'\n]*)\1""", text))


def refuse_prying_witness(witness: str) -> None:
    """Every fix must pass the witness, so it may ask nothing about how the code is written."""
    if is_pytest_module(witness):
        raise BadInputError("The witness needs pytest's fixtures or marks. Write it as a plain script with asserts.")
    nodes = list(ast.walk(parse_python(witness) or ast.Module([], [])))
    own = {each.name for each in nodes if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {each.attr for each in nodes if isinstance(each, ast.Attribute) and ast.unparse(each.value) == "self"}
    ordinary = {each.value for each in nodes if isinstance(each, ast.Attribute) and each.attr in _ORDINARY_IN_SYS}
    for node in nodes:
        match node:
            case ast.Attribute(attr=name) if name not in own and name not in _PUBLIC_AFTER_ALL:
                private = [name] if name.startswith("_") else []
            case ast.alias("sys", asname=None):  # Each use of it is judged.
                private = []
            case ast.alias(name) | ast.ImportFrom(module=str(name)):
                private = [
                    part for part in name.split(".") if re.match("_(?!_future__)", part) or part in _LOOKS_AT_CODE
                ]
            case ast.Name(name) if name in _LOOKS_AT_CODE and node not in ordinary:
                private = [name]
            case _:
                private = []
        if private:
            raise BadInputError(
                f"The witness uses `{private[0]}`, so a right fix could fail it. Use only the public interface."
            )
