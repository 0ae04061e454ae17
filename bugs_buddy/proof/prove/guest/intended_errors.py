"""Recognises errors, delays and changing results that a function has by design, so that they do not count as bugs."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
import traceback
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from ....sandbox.guest import codebase
from .function_under_test import FunctionUnderTest, definition_of

WRONG_TYPE = (TypeError, AttributeError, KeyError)
_OUT_OF_RESOURCES = re.compile(r"index-sized|too large to convert to C|too long|Exceeds the limit")
_MEANT_TO_VARY = re.compile(
    r"random|uuid|shuffle|nonce|\bsalt|secret|unique|current|\bnow\b|today|\bnext\b|elapsed", re.I
)
_MEANT_TO_WAIT = re.compile(r"sleep|wait|retr(y|ies)|delay|back.?off|poll|throttle|forever|pause|minutes|hours", re.I)
_MEANT_TO_DIFFER = re.compile(r"(^|_)(u?u?id|at|on|time|timestamp|date|token|created|updated|elapsed|duration)$", re.I)
_LOADERS = {"loads", "safe_load", "literal_eval"}
_WORD = re.compile(r"\w+")
# A server, a table or a row is missing, or an earlier call has made the row already.
_OF_A_DATABASE = ("OperationalError", "IntegrityError", "UnboundExecutionError")
_DEEPEST = 5
_NOT_FINITE = {"inf", "-inf", "+inf", "infinity", "-infinity", "nan"}


def is_refusal(subject: FunctionUnderTest, error: BaseException) -> bool:
    """Whether the code raises it on purpose, documents it, or is tested for raising it."""
    classes = [cls.__name__ for cls in type(error).__mro__[:-3]]
    by_protocol = subject.name in ("__getitem__", "__delitem__", "pop", "popitem") and isinstance(error, LookupError)
    return (
        by_protocol
        or codebase.raised_on_purpose(error)
        or type(error).__name__ in subject.target.raised_in_tests
        or not set(_WORD.findall(subject.documentation)).isdisjoint(classes)
    )


def is_out_of_resources(error: BaseException) -> bool:
    by_size = isinstance(error, OverflowError | ValueError) and _OUT_OF_RESOURCES.search(str(error)[:200])
    return isinstance(error, RecursionError | MemoryError) or bool(by_size)


def is_denied(error: BaseException | None) -> bool:
    """Whether the sandbox stood in the way: a file, the network or a new process."""
    for _ in range(10):  # Libraries wrap it in errors of their own.
        is_outside = isinstance(error, OSError | EOFError) or type(error).__name__ in _OF_A_DATABASE
        if error and is_outside and not codebase.raised_on_purpose(error):
            return True
        error = error and error.__cause__
    return False


def raised_at(error: BaseException) -> tuple[str, int] | None:
    places = [(codebase.relative(frame.f_code.co_filename), n) for frame, n in traceback.walk_tb(error.__traceback__)]
    return next(((path, line) for path, line in reversed(places) if path), None)


def is_meant_to_vary(subject: FunctionUnderTest, ran: Iterable[CodeType]) -> bool:
    said = [subject.documentation, *(code.co_name.replace("_", " ") for code in ran if code.co_name[:2] != "__")]
    uses_database = any({"execute", "commit"}.intersection(code.co_names) for code in ran)
    if uses_database or subject.name in ("__next__", "fileno") or "jitter" in subject.signature.parameters:
        return True
    return subject.target.is_internal or not subject.signature.parameters or any(map(_MEANT_TO_VARY.search, said))


def is_meant_to_wait(subject: FunctionUnderTest, ran: Iterable[CodeType]) -> bool:
    """Whether it says that it waits, or sleeps as long as it is asked: no sleep in it is both fixed and too long."""
    if _MEANT_TO_WAIT.search(" ".join([subject.name, subject.documentation, *subject.signature.parameters])):
        return True
    for node in (node for code in ran if (tree := definition_of(code)) for node in ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("sleep"):
            with contextlib.suppress(Exception):  # It names a local variable.
                if eval(ast.unparse(node.args[0]), subject.names) > subject.target.seconds:
                    return False
    return True


def loads_any_type(ran: Iterable[CodeType]) -> bool:
    """Whether the code reads JSON or the like, so that the text chooses the types of what comes out."""
    return any(not _LOADERS.isdisjoint(code.co_names) for code in ran)


def is_meant_to_be_infinite(subject: FunctionUnderTest, ran: Iterable[CodeType]) -> bool:
    for code in ran:
        spelled = [*code.co_names, *code.co_consts, *(subject.names.get(name) for name in code.co_names)]
        if any(str(each).lower() in _NOT_FINITE for each in spelled if isinstance(each, str | float)):
            return True
    return False


def without_volatile_fields(data: Any) -> Any:
    """Returns plain data without the fields, such as `id` and `created_at`, that are meant to differ between calls."""
    if isinstance(data, dict):
        return {key: without_volatile_fields(item) for key, item in data.items() if not _MEANT_TO_DIFFER.search(key)}
    if not isinstance(data, list):
        return data
    is_stamp = len(data) == 2 and isinstance(data[0], str) and _MEANT_TO_DIFFER.search(data[0])
    return None if is_stamp and data[0] not in ("date", "time") else [without_volatile_fields(each) for each in data]


def leaves(value: Any) -> Iterator[Any]:
    """Yields the numbers and strings in a value."""
    return (each for each in parts_of(value) if isinstance(each, int | float | str | bytes))


def parts_of(value: Any, depth: int = 0) -> Iterator[Any]:
    yield value
    parts: Iterable[Any] = ()
    if isinstance(value, dict):
        parts = (*value, *value.values())
    elif isinstance(value, list | tuple | set | frozenset):
        parts = value
    elif not inspect.isclass(value) and codebase.defines(type(value)):  # type: ignore[arg-type]
        parts = [
            *getattr(value, "__dict__", {}).values(),
            *(getattr(value, name, 0) for name in getattr(value, "__slots__", ())),
        ]
    for part in parts if depth < _DEEPEST else ():
        yield from parts_of(part, depth + 1)
