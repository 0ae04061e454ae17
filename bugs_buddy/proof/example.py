"""Finds the example in a bug report, and turns it into a witness."""

from __future__ import annotations

import ast
import re
import textwrap
from dataclasses import dataclass
from typing import Self

from bugs_buddy.checks.pytest_modules import is_pytest_module
from bugs_buddy.languages.python.statements import parse_python

_BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
_QUOTED = re.compile(r"(`+)(.+?)\1(?!`)", re.S)
_BETWEEN_CLAUSES = re.compile(r"[.,;!?]\s|\n\s*\n|\n\W*(?=[A-Z])|\b(?:but|instead|yet|whereas|though|rather)\b")
_EXPECTS = re.compile(r"\b(expect|should|ought)", re.I)
_DENIES = re.compile(r"n't\b|\b(not|no|never|without)\b", re.I)
_RAISES = re.compile(r"\b(rais|throw|refus|reject|fail)", re.I)
_EXCEPTION = re.compile(r"(\w+\.)*_?[A-Z]\w*")


@dataclass(frozen=True)
class Example:
    code: str
    witness: str
    """A script that fails for as long as the example does not do what the report expects."""

    @classmethod
    def of(cls, description: str) -> Self | None:
        block = _BLOCK.search(description)
        tree = block and parse_python(block[1])
        if not block or not tree or not tree.body:
            return None
        if is_pytest_module(block[1]):
            return cls(block[1], block[1])
        setup = [ast.unparse(each) for each in tree.body[:-1]]
        names = {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(tree)}
        clause, expected = _expectation(description.replace(block[0], "\n\n"), names)
        return cls(block[1], "\n".join([*setup, _check(tree.body[-1], clause, expected)]))


def _expectation(prose: str, names: set[str]) -> tuple[str, str | None]:
    """Returns the clause that says what should happen, and the value that it quotes."""
    quoted = [found[2].strip() for found in _QUOTED.finditer(prose)]
    numbers = iter(range(len(quoted)))
    for clause in _BETWEEN_CLAUSES.split(_QUOTED.sub(lambda _: f"\0{next(numbers)}\0", prose)):
        values = [quoted[int(number)] for number in re.findall("\0(\\d+)\0", clause)]
        values = [each for each in values if each.removesuffix("()").rpartition(".")[2] not in names] or [
            each for each in values if _EXCEPTION.fullmatch(each) and _RAISES.search(clause)
        ]
        if values and _EXPECTS.search(clause) and not _DENIES.search(clause):
            return clause, values[-1]
    return "", None


def _check(last: ast.stmt, clause: str, expected: str | None) -> str:
    match last:
        case ast.Expr(ast.Call(ast.Name("print"), [shown], [])):
            call, is_printed = ast.unparse(shown), True
        case _:
            call, is_printed = ast.unparse(last), False
    if expected is None:
        return call
    is_class = _EXCEPTION.fullmatch(expected) and expected not in ("True", "False", "None")
    if is_class and (not is_printed or _RAISES.search(clause) or expected.endswith(("Error", "Exception"))):
        return (
            f"try:\n{textwrap.indent(call, '    ')}\nexcept Exception as error:\n"
            f"    assert {expected.rpartition('.')[2]!r} in [kind.__name__ for kind in type(error).__mro__]\n"
            "else:\n    raise AssertionError('nothing was raised')"
        )
    if not isinstance(last, ast.Expr):
        return call
    return f"outcome = {call}\nassert {expected!r} in (repr(outcome), str(outcome))"
