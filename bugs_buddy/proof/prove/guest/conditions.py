"""Validates and compiles a specification's preconditions and postconditions."""

from __future__ import annotations

import ast
import builtins
import inspect
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ....sandbox.guest import codebase
from .function_under_test import FunctionUnderTest
from .messages import RequestError

_ALWAYS_TRUE: dict[type, str] = {
    ast.Tuple: "Join its parts with `and`, not with a comma.",
    ast.GeneratorExp: "Put it in all(...) or any(...).",
    ast.Lambda: "Leave out the `lambda`, and give only the expression.",
}
_NAMED_ERRORS = (
    *(AttributeError, TypeError, KeyError, IndexError, ZeroDivisionError, OverflowError),
    *(ValueError, NameError, StopIteration, RecursionError, MemoryError),
)


@dataclass(frozen=True)
class Condition:
    text: str
    tree: ast.expr
    code: CodeType
    hides_errors: bool

    @classmethod
    def of(cls, tree: ast.expr, text: str = "", *, hides_errors: bool = False) -> Condition:
        return cls(text or ast.unparse(tree), tree, code_of(tree), hides_errors)

    def holds(self, scope: dict[str, Any]) -> bool:
        try:
            value = eval(self.code, scope)
            is_true = bool(value)
        except (Exception, SystemExit) as error:
            if self.hides_errors:
                raise self._without_message(error) from None
            raise
        if isinstance(self.tree, ast.Attribute) and inspect.isroutine(value):
            raise TypeError(f"`{self.tree.attr}` is a method, so call it")
        return is_true

    def _without_message(self, error: BaseException) -> Exception:
        """Returns an error of the same built-in kind, which quotes nothing but the condition itself."""
        if isinstance(error, AttributeError):
            for node in ast.walk(self.tree):
                if isinstance(node, ast.Attribute) and node.attr == error.name:
                    return AttributeError(f"there is no attribute `{node.attr}`")
        return next((kind for kind in _NAMED_ERRORS if isinstance(error, kind)), Exception)()


def code_of(tree: ast.expr) -> CodeType:
    return compile(ast.Expression(tree), codebase.SCRIPT_FILE, "eval")


def names_in(tree: ast.AST) -> set[str]:
    """Returns the names that an expression reads and does not bind itself."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    return {node.id for node in names} - bound - {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def postconditions_of(subject: FunctionUnderTest) -> list[Condition]:
    return [_checked(subject, text, ["result"]) for text in subject.target.postconditions]


def preconditions_of(subject: FunctionUnderTest) -> list[Condition]:
    """Returns the user's preconditions, or else the function's opening `assert`s, split at each `and`."""
    trees = [_checked(subject, text, []).tree for text in subject.target.preconditions] or _opening_asserts(subject)
    hides_errors = subject.target.hides_condition_errors
    return [Condition.of(part, hides_errors=hides_errors) for tree in trees for part in _conjuncts(tree)]


def allowed_exceptions(subject: FunctionUnderTest) -> set[str]:
    """Returns the names of the classes in `raises`. A class may be known only to a callee's module."""
    known, pending = set(), [BaseException] if subject.target.raises else []
    while pending:
        known.add(pending[-1].__name__)
        pending += type.__subclasses__(pending.pop())
    names = set()
    for text in subject.target.raises:
        name = text.strip().rpartition(".")[2]
        name = getattr(subject.names.get(name) or getattr(builtins, name, None), "__name__", name)
        if name not in known:
            raise RequestError(f"`{text}` is not a class of exception. Give one such as ValueError.")
        names.add(name)
    return names


def _opening_asserts(subject: FunctionUnderTest) -> list[ast.expr]:
    found = []
    for statement in subject.tree.body if subject.tree else ():
        if isinstance(statement, ast.Assert):
            found.append(statement.test)
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            break
    known = {*subject.signature.parameters, *subject.names, *vars(builtins)}
    return [each for each in found if names_in(each) <= known]


def _conjuncts(tree: ast.expr) -> list[ast.expr]:
    binds = any(isinstance(node, ast.NamedExpr) for node in ast.walk(tree))
    return tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) and not binds else [tree]


def _checked(subject: FunctionUnderTest, text: str, extra: list[str]) -> Condition:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        condition = Condition.of(tree, text, hides_errors=subject.target.hides_condition_errors)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", error)
        raise RequestError(f"The condition `{text}` is not a Python expression: {problem}.") from None
    if advice := _ALWAYS_TRUE.get(type(condition.tree)):
        raise RequestError(f"The condition `{text}` would always be true. {advice}")
    offered, used = [*subject.signature.parameters, *extra], names_in(condition.tree)
    choice = f"It can use {', '.join(offered) or 'no parameter'}."
    if unknown := sorted(used - {*offered, *subject.names, *vars(builtins)}):
        raise RequestError(f"The condition `{text}` names `{unknown[0]}`, which is not defined there. {choice}")
    if used.isdisjoint(offered) and text.strip() != "True":
        raise RequestError(f"The condition `{text}` says nothing about the call. {choice}")
    return condition
