"""Finds the example in a bug report, and turns it into a witness.

`code.py` finds the code, `expectations.py` reads what should come of it, and `assertions.py` writes that as a check.
`imports.py` supplies the imports that it leaves out.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from typing import Self

from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.languages.python.statements import FUNCTIONS
from bugs_buddy.proof.example.assertions import giving, printed_by, raising, shown_by
from bugs_buddy.proof.example.code import Statement, code_in
from bugs_buddy.proof.example.expectations import Expected, expected_in


@dataclass(frozen=True)
class Example:
    code: str
    witness: str
    """A script that fails for as long as the example does not do what the report expects."""
    is_vague: bool = False
    """Whether the report gives only the wrong result, so that the witness accepts any other."""

    @classmethod
    def of(cls, description: str) -> Self | None:
        found = code_in(description)
        if not found:
            return None
        if is_pytest_module(found.code):
            return cls(found.code, found.code)
        statements, names = found.statements, found.names
        expected = [_expected_beside(each, names) for each in statements]
        if not any(expected) and (stated := expected_in(found.prose, names)):
            if not stated.is_error and _check_inner_print(statements, stated):
                return cls(found.code, "\n".join(ast.unparse(each.node) for each in statements))
            expected = _spread(stated, statements)
        last = statements[-1]
        is_vague = not any(expected) and bool(shown_by(last.node)) and bool(last.result) and not last.crashed
        checks = [_checked(each, wanted) for each, wanted in zip(statements, expected, strict=True)]
        if is_vague:
            checks[-1] = giving(last.node, Expected(last.result), negated=True)
        return cls(found.code, "\n".join(checks), is_vague)

    def after(self, imports: list[str]) -> Self:
        """Returns the example with these statements first. A pytest module's first line, its path, stays first."""
        header, _, rest = self.witness.partition("\n")
        lines = [header, *imports, rest] if header.startswith("# ") else [*imports, self.witness]
        return replace(self, witness="\n".join(lines))

    def after_imports_of(self, script: str) -> Self:
        """Returns the example with another script's imports first, since reports often leave those out."""
        imports = (each for each in ast.parse(script).body if isinstance(each, ast.Import | ast.ImportFrom))
        return self.after([*map(ast.unparse, imports)])


def _expected_beside(statement: Statement, names: set[str]) -> Expected | None:
    """Reads a statement's own comment, or its output in a session that shows the right results."""
    if not statement.is_as_wanted:
        return expected_in(statement.comment, names)
    if statement.crashed:
        return Expected(statement.result.rpartition("\n")[2], is_error=True)
    return Expected(statement.result) if statement.result else None


def _spread(expected: Expected, statements: list[Statement]) -> list[Expected | None]:
    """Gives each `print` its line of the expected output, if they pair up. Otherwise it is all the last statement's."""
    printing, lines = [each for each in statements if printed_by(each.node)], expected.text.split("\n")
    if len(printing) == len(lines) > 1:
        return [Expected(lines.pop(0)) if each in printing else None for each in statements]
    return [*[None] * (len(statements) - 1), expected]


def _checked(statement: Statement, expected: Expected | None) -> str:
    node = statement.node
    if expected is None:
        return ast.unparse(node)
    if expected.is_error or (expected.may_be_a_class and isinstance(node, ast.Expr) and not printed_by(node)):
        return raising(node, expected.text)
    return giving(node, expected)


def _check_inner_print(statements: list[Statement], expected: Expected) -> bool:
    """Checks a `print` that ends the last block, or a `main` that the last statement calls. Says if there was one."""
    last = statements[-1].node
    called = {node.func.id for node in ast.walk(last) if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)}
    functions = (each.node for each in statements if isinstance(each.node, FUNCTIONS) and each.node.name in called)
    block = next(functions, last) if isinstance(last, ast.Expr) and not printed_by(last) else last
    while isinstance(block, (*FUNCTIONS, ast.With, ast.AsyncWith, ast.If)):
        if printed_by(block.body[-1]):
            block.body[-1:] = ast.parse(giving(block.body[-1], expected)).body
            return True
        block = block.body[-1]
    return False
