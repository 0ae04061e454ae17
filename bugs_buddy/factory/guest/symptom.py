"""Finds the small value in which two results differ, and says what it should be."""

from __future__ import annotations

import ast
import contextlib
import decimal
import enum
import math
import re
import textwrap
from typing import Any

from ...checks.guest.comparison import matches
from ...checks.guest.snapshot.applications import STATUSES
from ...checks.guest.snapshot.data import is_collection, is_ordered
from ...checks.guest.snapshot.leaves import SHOWN_AS_TEXT
from ...sandbox.guest import codebase
from .messages import StepOutcome

_LONGEST_SHOWN, _LONGEST_WHOLE = 200, 70
_SEQUENCES = ("list", "tuple")
_NOT_LITERAL = object()
_EXITS = {"0": "not error.code", "1": "error.code == 1 or isinstance(error.code, str)"}
# How a user would look at each part of a value that is not an attribute. Any other is looked for in its text.
_VIEWS = {
    "(length)": "len({})",
    "(type)": "str({}.dtype)",
    "(elements)": "{}.tolist()",
    "(columns)": "{}.to_dict('list')",
    "(labels)": "{}.index.tolist()",
    "(contents)": "{}.getvalue()",
    "(digest)": "{}.hexdigest()",
    "(groups)": "{}.groupdict()",
    "(content)": "{}.content",
    "(body)": "{}.body",
    "(url)": "str({}.url)",
}


def path_to_difference(expression: str, ours: Any, theirs: Any) -> str | None:
    """Returns an expression for the part in which two results differ, given their snapshots."""
    if is_ordered(ours) and is_ordered(theirs) and matches(ours[1], theirs[1]):
        return f"list({expression})"
    ours, theirs = (each[1] if is_ordered(each) else each for each in (ours, theirs))
    if all(len(repr(value)) <= _LONGEST_WHOLE for value in map(_literal, (ours, theirs))) and _is_data(ours, theirs):
        return expression
    kinds = [each[0] if type(each) is list else None for each in (ours, theirs)]
    if "summary" in kinds:
        return f"len({expression})"
    if kinds[0] == "scalar":  # By way of Python's own number, which a right fix may give.
        return f"{type(ours[1]).__name__}({expression})" if type(ours[1]) is not list else None
    if kinds[0] != kinds[1] or (kinds[0] == "object" and ours[1] != theirs[1]):
        is_simple = _is_data(ours, theirs) or not {"object", *_SEQUENCES, "dict", "iterator"} & set(kinds)
        return expression if is_simple else f"type({expression}).__name__"
    if kinds[0] is None and type(ours) is type(theirs) is str and max(len(ours), len(theirs)) > _LONGEST_SHOWN - 20:
        lines = [each.splitlines() for each in (ours, theirs)]
        at = next((at for at, (one, other) in enumerate(zip(*lines, strict=False)) if one != other), None)
        return f"len({expression}.splitlines())" if at is None else f"{expression}.splitlines()[{at}]"
    if kinds[0] == "object":
        if path := _in_array(expression, ours[2], theirs[2]) or _in_table(expression, ours[2], theirs[2]):
            return path
        for name, value in ours[2].items():
            if name in STATUSES and name not in theirs[2]:  # The application has failed by accident.
                return f"{expression}.{name}"
            if name in theirs[2] and not matches({name: value}, theirs[2]):
                return _inside(expression, name, value, theirs[2][name])
        return None
    if kinds[0] == "iterator":
        return _inside(expression, "(items)", ours[1], theirs[1])
    if kinds[0] == "deep":
        return path_to_difference(expression, ours[2][0], theirs[2][0])
    if kinds[0] == "set":
        return f"sorted({expression})"
    if kinds[0] and len(ours) == 3 and type(ours[1]) is int and ours[1] != theirs[1]:
        return f"len({expression})"
    if kinds[0] == "dict":
        for (key, one), (other_key, other) in zip(ours[2], theirs[2], strict=False):
            if not matches(key, other_key):
                return f"sorted({expression})"
            if not matches(one, other):
                return path_to_difference(f"{expression}[{_literal(key)!r}]", one, other)
    elif kinds[0] and len(ours) == 3 and type(ours[2]) is list:
        for at, (one, other) in enumerate(zip(ours[2], theirs[2], strict=False)):
            if not matches(one, other):
                return path_to_difference(f"{expression}[{at}]", one, other)
    return expression


def _in_array(expression: str, ours: dict[str, Any], theirs: dict[str, Any]) -> str | None:
    """Shows a small array's items, and the first wrong one of a larger array. They say more than its shape."""
    items: list[Any] = [each.get("(elements)") for each in (ours, theirs)]
    if not all(map(is_collection, items)) or matches(*items):
        return None
    if _is_data(*items) and all(len(repr(_literal(each))) <= _LONGEST_WHOLE for each in items):
        return f"{expression}.tolist()"
    if not matches(ours["shape"], theirs.get("shape")):
        return None
    return path_to_difference(f"{expression}{'.ravel()' if ours['shape'][1] > 1 else ''}.tolist()", *items)


def _in_table(expression: str, ours: dict[str, Any], theirs: dict[str, Any]) -> str | None:
    """Shows a data frame's columns if they have other names, or else the first column that is wrong."""
    match [(_literal(each.get("(labels)")), each.get("(columns)")) for each in (ours, theirs)]:
        case [([_, (_, names)], ["list", _, columns]), ([_, (_, other_names)], ["list", _, other_columns])]:
            if names != other_names:
                return f"list({expression}.columns)"
            for name, (_, _, (kind, items)), (_, _, (other_kind, other_items)) in zip(
                names, columns, other_columns, strict=False
            ):
                if not matches(items, other_items):
                    return path_to_difference(f"{expression}[{name!r}].tolist()", items, other_items)
                if kind != other_kind:
                    return f"str({expression}[{name!r}].dtype)"
    return None


def _inside(expression: str, name: str, ours: Any, theirs: Any) -> str | None:
    if name == "(items)":
        if [type(each) is list and each[0] for each in (ours, theirs)] == ["items", "items"]:
            ours, theirs = ours[1], theirs[1]
        return path_to_difference(
            f"{'dict' if ours and ours[0] in ('dict', 'ordered') else 'list'}({expression})", ours, theirs
        )
    if name.startswith(("(", "_")):
        return _VIEWS.get(name, "str({})").format(expression)
    fails = any(type(each) is list and each[0] in ("raised", "crashed") for each in (ours, theirs))
    return f"{expression}.{name}" if fails else path_to_difference(f"{expression}.{name}", ours, theirs)


def _literal(data: Any) -> Any:
    """Returns the value that a snapshot stands for, with `_NOT_LITERAL` for any part that has no literal."""
    if type(data) is not list:
        return data
    if data[0] in _SEQUENCES:
        return (tuple if data[0] == "tuple" else list)(map(_literal, data[2]))
    if data[0] == "dict":
        return {repr(_literal(key)): _literal(item) for key, item in data[2]}
    return data[1].encode("latin-1") if data[0] == "bytes" else _NOT_LITERAL


def _is_data(*data: Any) -> bool:
    return repr(_NOT_LITERAL) not in repr([_literal(each) for each in data])


def _is_literal(value: Any) -> bool:
    with contextlib.suppress(ValueError, SyntaxError, RecursionError):
        return _has_no_set(tree := ast.parse(repr(value), mode="eval")) and bool(ast.literal_eval(tree) == value)
    return False


def _has_no_set(tree: ast.AST) -> bool:
    return not any(isinstance(node, ast.Set) for node in ast.walk(tree))


def _is_shown_as_text(value: Any) -> bool:
    return isinstance(value, (*SHOWN_AS_TEXT, decimal.Decimal, enum.Enum))


def shown(value: Any) -> str | None:
    """Returns the value as a short text for a report, if it has one."""
    with contextlib.suppress(Exception):
        value = float(value) if isinstance(value, float) else value  # NumPy's has no literal.
        text = str(value) if _is_shown_as_text(value) else repr(value) if _is_literal(value) else ""
        return text if 0 < len(text) <= _LONGEST_SHOWN and "`" not in text and codebase.scratch not in text else None
    return None


def assertion(code: str, expected: StepOutcome, value: Any) -> str:
    """Writes the witness's assertion. It asks no more than a hidden check would, so that any right fix passes."""
    if expected.raised:
        caught, check = "Exception", f"type(error).__name__ == {expected.raised!r}"
        if status := re.fullmatch(r"SystemExit\((-?\d+)\)", expected.raised):
            caught, check = "SystemExit", _EXITS.get(status[1], f"error.code == {status[1]}")
        handling = f"except {caught} as error:\n    assert {check}\nelse:\n    assert False, 'Nothing was raised'"
        return f"try:\n{textwrap.indent(code, '    ')}\n{handling}"
    if expected.shown is None:
        return code
    grouped = f"({code})" if isinstance(ast.parse(code).body[0].value, _LOOSE) else code  # type: ignore[attr-defined]
    if value is None or type(value) is bool:
        return f"assert {grouped} is {value}"
    if isinstance(value, float | decimal.Decimal) and math.isfinite(value):
        return f"assert abs(float({code}) - {float(value)!r}) <= {max(abs(float(value)), 1) * 1e-9:.0e}"
    if _is_shown_as_text(value) and not isinstance(value, range):  # Equal ranges can have other texts.
        return f"assert str({code}) == {expected.shown!r}"
    if any(type(getattr(node, "value", None)) is float for node in ast.walk(ast.parse(expected.shown))):
        return _close_assertion(code, value)
    return f"assert {grouped} == {expected.shown}"


_LOOSE = (ast.Compare, ast.BoolOp, ast.UnaryOp, ast.IfExp, ast.Lambda, ast.Tuple, ast.BinOp)


def _close_assertion(code: str, value: Any) -> str:
    """Writes an assertion for each item, since some are floats."""
    items = value.items() if isinstance(value, dict) else enumerate(value)
    checks = (assertion(f"items[{key!r}]", StepOutcome(shown=shown(each)), each) for key, each in items)
    return "\n".join([f"items = {code}", f"assert len(items) == {len(value)}", *checks])
