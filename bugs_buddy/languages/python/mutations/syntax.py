"""Answers small questions about a syntax tree, which need nothing but its nodes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

Function = ast.FunctionDef | ast.AsyncFunctionDef
JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
WORD = re.compile(r"[^\W\d]\w*")
CACHE_NAME = re.compile(r"cache|memo|dirty|stale|invalidat", re.IGNORECASE)
_LOGGING_NAME = re.compile(r"print|warn(ing)?|warn_explicit|debug|info|error|exception|critical|_?log|.*deprecat.*")
_MESSAGE_NAME = re.compile(r"(.*_)?(msg|message|version|version_info|doc|help|logger)|__\w+__", re.IGNORECASE)
_VALIDATION_NAME = re.compile(r"check|(?<!in)validat|require|ensure|verify|assert")


def name_of(node: ast.AST | None) -> str:
    """Returns the last name of a variable, an attribute or what is called, and "" for anything else."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def key_of(node: ast.AST | None) -> str:
    """Returns "x" for a variable, ".x" for an attribute of any object, and "" for anything else."""
    return node.id if isinstance(node, ast.Name) else f".{node.attr}" if isinstance(node, ast.Attribute) else ""


def stored_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)]


def read_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}


def parameters_in(node: ast.AST) -> list[str]:
    return [each.arg for each in ast.walk(node) if isinstance(each, ast.arg)]


def bound_by(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def outermost_functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif not isinstance(child, ast.expr):
            inner = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from outermost_functions(child, inner)


def defaults_of(arguments: ast.arguments) -> list[tuple[ast.arg, ast.expr]]:
    """Returns each parameter that has a default, with that default."""
    positional = zip(reversed(arguments.posonlyargs + arguments.args), reversed(arguments.defaults), strict=False)
    keyword_only = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    return [(parameter, default) for parameter, default in (*positional, *keyword_only) if default]


def last_line(node: ast.stmt | ast.expr | ast.keyword) -> int:
    return node.end_lineno or 0


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def is_diagnostic(statement: ast.stmt) -> bool:
    """Whether it only logs, asserts, documents or builds a message."""
    match statement:
        case ast.Expr(ast.Call() as call):
            return bool(_LOGGING_NAME.fullmatch(name_of(call)))
        case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
            return bool(_MESSAGE_NAME.fullmatch(name_of(target)))
        case ast.If(_, body, orelse):
            return all(map(is_diagnostic, body + orelse))
    return is_docstring(statement) or isinstance(statement, ast.Assert)


def is_validation(statement: ast.stmt) -> bool:
    """Whether it is a call that is there to raise an error, going by its name."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and bool(_VALIDATION_NAME.search(name_of(call)))


def _branches_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Returns the blocks of which exactly one runs to its end."""
    match statement:
        case ast.If(_, body, orelse):
            return [body, orelse]
        case ast.Try(body, handlers, orelse):
            return [body + orelse, *(each.body for each in handlers)]
        case ast.With(_, body):
            return [body]
    return []


def always_jumps(block: Sequence[ast.stmt]) -> bool:
    """Whether every path through the block ends in `return`, `raise`, `break` or `continue`."""
    if block and (branches := _branches_of(block[-1])):
        return all(map(always_jumps, branches))
    return bool(block) and isinstance(block[-1], JUMPS)


def always_assigned(block: Sequence[ast.stmt]) -> list[str]:
    """Returns the variables that are assigned on every path that reaches the end of the block."""
    names: list[str] = []
    for statement in block:
        if isinstance(statement, ast.Assign):
            names += [name for each in statement.targets for name in stored_in(each)]
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            names += stored_in(statement.target)
        elif branches := [always_assigned(each) for each in _branches_of(statement) if not always_jumps(each)]:
            names += [name for name in branches[0] if all(name in each for each in branches)]
    return names
