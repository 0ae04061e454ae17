"""Recognises crashes that a maintainer would call misuse. It is consulted only for a function with no specification."""

from __future__ import annotations

import ast
import contextlib
import datetime
import dis
import enum
import itertools
import re
import sys
import traceback
from decimal import Decimal, DecimalException
from types import FrameType, TracebackType
from typing import Any

from ....sandbox.guest import codebase
from .conditions import names_in
from .function_under_test import VARIADIC, FunctionUnderTest, definition_of
from .intended_errors import WRONG_TYPE, leaves, loads_any_type, parts_of
from .messages import Texts

_RAISE = dis.opmap["RAISE_VARARGS"]
_MALFORMED_TEXT = re.compile(
    r"invalid literal|could not convert|substring not found|not in list|non-hex|codec can't|format (code|spec|string)"
    r"|ConversionSyntax|not enough values|unknown (encoding|error handler)|null (character|byte)"
    r"|expected '[{}]'|Single '[{}]' encountered|in field name|conversion specifier"
    r"|year -?\d+ is out of range|year must be in"
)
_PARSER = re.compile(
    r"pars(e|ing)|^loads?$|safe_load|decode|decompress|deseriali[sz]e|unpack|unhexlify|strptime|literal_eval"
    r"|model_validate|^validate_(json|python)|^from_?(iso|str|text|json|hex|bytes|line|csv|xml)|^(Fraction|complex|XML)$"
)
_OF_RECORDS = ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_validator__")
_OVERLOOKED = re.compile(r"empty(?! separator)|math domain|expected a (positive|nonnegative)")


def misuse_reason(
    subject: FunctionUnderTest, error: BaseException, inputs: Texts, arguments: list[Any], is_unguarded: bool
) -> str:
    """Says why this crash may be the caller's fault, or returns an empty string. See `uses_absent_field`."""
    if subject.target.is_internal:
        return "the function is private, and its callers may never pass that"
    last, message = _last(error.__traceback__), str(error)[:300]
    assert last
    if last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISE:
        if not codebase.relative(last.tb_frame.f_code.co_filename):
            return "a library refuses that input on purpose"
        if isinstance(error, AssertionError) and _guards_arguments(last):
            return "the assertion checks what a caller passed"
    if isinstance(error, KeyError) and last.tb_frame.f_globals is vars(enum):
        return "that is how an enum refuses an unknown name"
    objects = [each for each in parts_of(arguments) if _is_opaque(each)]
    if any(not _is_public(type(each)) for each in objects):
        return "only the library itself builds such an object"
    takes_more = any(each.kind in VARIADIC for each in subject.signature.parameters.values())
    if takes_more and isinstance(error, TypeError) and re.search(r"missing \d+ required|required argument", message):
        return "it passes on arguments that its own signature does not name"
    if is_unguarded:
        return ""
    if objects and isinstance(error, TypeError | AttributeError):
        return "the object may need more setting up first"
    is_in_library = not codebase.relative(last.tb_frame.f_code.co_filename)
    classes: list[Any] = [*map(type, objects)]
    if is_in_library and (isinstance(error, IndexError) or not all(map(codebase.defines, classes))):
        return "a library cannot work with that input"
    if "closed file" in message and any(".close()" in each for each in inputs.values()):
        return "the object had been closed"
    given, parts = list(leaves(arguments)), list(parts_of(arguments))
    has_text = any(isinstance(each, str | bytes) for each in given)
    if has_text and (_MALFORMED_TEXT.search(message) or _is_from_parser(error)):
        return "that is how a parser refuses malformed text"
    if "offset-naive and offset-aware" in message and any(isinstance(each, datetime.datetime) for each in parts):
        return "its type does not say whether the time needs a time zone"
    amounts = [each for each in parts if isinstance(each, Decimal)]
    if isinstance(error, DecimalException) and not all(each.is_finite() and each.adjusted() < 15 for each in amounts):
        return "the input is enormous"
    if "sleep length" in message and any(type(each) in (int, float) and each < 0 for each in given):
        return "it was asked to sleep for less than no time"
    if _is_bad_template(error, last, given):
        return "that is how Python refuses a malformed format"
    if _is_passed_on(error, last, given):
        return "Python itself refuses the argument, which is only passed on"
    if any(name not in subject.hints for name in inputs) and _is_outside_examples(subject, error, last):
        return "nothing says that the function takes such a value"
    return ""


def uses_absent_field(error: BaseException, absent: set[str]) -> bool:
    """Whether the crash came of using one of these optional fields, which was None or missing, without a check."""
    if isinstance(error, KeyError):
        return any(isinstance(each, str) and each in absent for each in error.args)
    entry = _last(error.__traceback__)
    if not (absent and entry and isinstance(error, TypeError | AttributeError) and "NoneType" in str(error)):
        return False
    failed = _failed_expression(entry, ast.expr, ast.AugAssign)
    words = _words_in(failed) if failed else set(entry.tb_frame.f_code.co_names)
    for node in ast.walk(definition_of(entry.tb_frame.f_code) or ast.Pass()):
        if isinstance(node, ast.Assign) and words & _words_in(node.targets[0]):  # As in `rate = order.discount`.
            words |= _words_in(node.value)
    return not absent.isdisjoint(word.lstrip("_") for word in words)


def lacks_a_fixed_key(error: BaseException, mappings: list[Any]) -> bool:
    """Whether the code wanted a key by name, as `config["url"]` does, from one of these mappings."""
    entry = _last(error.__traceback__)
    match _failed_expression(entry, ast.Subscript, ast.Call) if entry and isinstance(error, KeyError) else None:
        case ast.Subscript(held, ast.Constant(str())) | ast.Call(ast.Attribute(held, "pop"), [ast.Constant(str())]):
            with contextlib.suppress(Exception):
                assert entry
                return eval(ast.unparse(held), entry.tb_frame.f_globals, dict(entry.tb_frame.f_locals)) in mappings
    return False


def _words_in(tree: ast.AST) -> set[str]:
    held = (getattr(node, each, None) for node in ast.walk(tree) for each in ("id", "attr", "value"))
    return {each for each in held if isinstance(each, str)}


def _is_from_parser(error: BaseException) -> bool:
    """Whether a parser refused its text, be it the codebase's or a library's, or what it gave had the wrong shape."""
    frames = [each for each, _ in traceback.walk_tb(error.__traceback__) if codebase.relative(each.f_code.co_filename)]
    if isinstance(error, (*WRONG_TYPE, IndexError)) and loads_any_type(each.f_code for each in frames):
        return True
    entry = error.__traceback__
    while entry and frames and entry.tb_frame is not frames[-1]:
        entry = entry.tb_next
    call = _failed_expression(entry, ast.Call) if entry else None
    if isinstance(call, ast.Call) and _PARSER.search(ast.unparse(call.func).rpartition(".")[2]):
        return not isinstance(error, TypeError | AttributeError | NameError)
    is_refusal = isinstance(error, ValueError | LookupError) or "'NoneType' object has no attribute 'group" in str(
        error
    )
    return is_refusal and any(_PARSER.search(each.f_code.co_name) and _takes_text(each) for each in frames)


def _takes_text(frame: FrameType) -> bool:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount + frame.f_code.co_kwonlyargcount]
    return any(isinstance(frame.f_locals.get(name), str | bytes) for name in names)


def _is_passed_on(error: BaseException, entry: TracebackType, given: list[Any]) -> bool:
    """Whether the caller's own argument was refused, as the index is in `items[index]` or `n` in `islice(items, n)`."""
    code, failed = entry.tb_frame.f_code, _failed_expression(entry, ast.Call, ast.Subscript)
    if isinstance(error, KeyError):
        return any(each in given for each in leaves(error.args))
    if isinstance(failed, ast.Subscript) and isinstance(error, IndexError):
        operands = [failed.slice]
    elif isinstance(failed, ast.Call) and isinstance(error, ValueError) and not _OVERLOOKED.search(str(error)):
        operands = [*failed.args, *(each.value for each in failed.keywords)]
    else:  # A getter that was made from an argument.
        return isinstance(failed, ast.Call) and isinstance(error, IndexError) and "pop" not in str(error)
    parameters = (*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *code.co_freevars)
    names = [each.id for each in operands if isinstance(each, ast.Name) and each.id in parameters]
    values = map(entry.tb_frame.f_locals.get, names)
    return any(isinstance(value, int | float | str) and value in given for value in values)


def _is_bad_template(error: BaseException, entry: TracebackType, given: list[Any]) -> bool:
    """Whether the caller's own format was refused, as in `pattern % n`, `pattern.format(n)` or `f"{n:.{digits}f}"`."""
    if "missing precision" in str(error):
        return any(type(each) is int and each < 0 for each in given)
    for kind in (ast.Call, ast.BinOp):
        match _failed_expression(entry, kind):
            case ast.BinOp(ast.Name(name), ast.Mod()) | ast.Call(ast.Attribute(ast.Name(name), "format")):
                template = entry.tb_frame.f_locals.get(name)
                return isinstance(template, str) and template in given
    return False


def _is_outside_examples(subject: FunctionUnderTest, error: BaseException, entry: TracebackType) -> bool:
    """Whether an unhinted input had the wrong form, was refused by a constructor, or had no item to return."""
    if isinstance(error, TypeError) and re.search(r"not (subscriptable|iterable|callable)", str(error)):
        return "NoneType" not in str(error)
    last = subject.tree.body[-1] if subject.tree else None
    only_selects = (
        isinstance(last, ast.Return) and isinstance(last.value, ast.Subscript) and last.lineno == entry.tb_lineno
    )
    is_tested = bool(subject.target.recorded) and isinstance(error, IndexError)
    return is_tested and (subject.name == "__init__" or (only_selects and bool(subject.documentation)))


def _failed_expression(entry: TracebackType, *kinds: type[ast.expr | ast.stmt]) -> ast.AST | None:
    code = entry.tb_frame.f_code
    _, line, _, column = next(itertools.islice(code.co_positions(), entry.tb_lasti // 2, None))
    tree = definition_of(code)
    nodes = (node for node in (ast.walk(tree) if tree else ()) if isinstance(node, kinds))
    return next((node for node in nodes if (node.end_lineno, node.end_col_offset) == (line, column)), None)


def _is_opaque(value: Any) -> bool:
    """Whether it may have state that its constructor's arguments don't give."""
    is_record = isinstance(value, tuple | enum.Enum | type) or any(hasattr(value, each) for each in _OF_RECORDS)
    return not is_record and (hasattr(value, "__dict__") or codebase.defines(type(value))) and not callable(value)  # type: ignore[arg-type]


def _is_public(cls: type) -> bool:
    package = sys.modules.get(cls.__module__.partition(".")[0])
    is_hidden = "._" in cls.__module__ and getattr(package, cls.__name__, None) is not cls
    return not codebase.defines(cls) or not (is_hidden or cls.__name__.startswith("_"))


def _last(entry: TracebackType | None) -> TracebackType | None:
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _guards_arguments(entry: TracebackType) -> bool:
    """Whether the failed assertion comes before its function has computed anything that it reads."""
    tree = definition_of(entry.tb_frame.f_code)
    nodes = list(ast.walk(tree)) if tree else []
    failed = [n for n in nodes if isinstance(n, ast.Assert) and n.lineno <= entry.tb_lineno <= (n.end_lineno or 0)]
    written = [
        node
        for node in nodes
        if isinstance(getattr(node, "ctx", None), ast.Store) and getattr(node, "lineno", 0) < entry.tb_lineno
    ]
    changed = {each.id for node in written for each in ast.walk(node) if isinstance(each, ast.Name)}
    return bool(failed) and changed.isdisjoint(names_in(failed[0].test))
