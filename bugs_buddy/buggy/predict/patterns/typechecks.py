"""Lists the ty rules that show bugs, and turns their diagnostics into findings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding, Interpretation
from bugs_buddy.buggy.predict.patterns.guards import (
    dereference,
    ineffective_check,
    is_check,
    is_known_present,
    may_be_tied_to_a_flag,
)
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import WRITES, code
from bugs_buddy.buggy.predict.patterns.tools import Diagnostic
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.core.errors import shortened
from bugs_buddy.languages.parsing import text_of

_USES = ("missing-attribute", "missing-union-attribute", "not-subscriptable", "not-iterable", "not-callable")
_OPERATOR, _ARGUMENT, _OVERLOAD = "unsupported-operator", "invalid-argument-type", "no-matching-overload"
_DECLARED = ("invalid-assignment", "invalid-explicit-return")
_CALLS = ("missing-argument", "too-many-positional-arguments", "unknown-argument", "parameter-already-assigned")
_PLAIN: dict[str, Interpretation] = {
    "index-out-of-bounds": ("off_by_one", "MEDIUM", "Use an index below the sequence's length."),
    "division-by-zero": ("logic_error", "MEDIUM", "Check the divisor before dividing."),
    "unused-coroutine": ("logic_error", "HIGH", "Put `await` before the call."),
}
RULES = (*_USES, _OPERATOR, _ARGUMENT, *_DECLARED, *_CALLS, _OVERLOAD, *_PLAIN)

# Checkers disagree about unions, generics and protocols. About these they don't.
_BUILT_IN = re.compile(r"(int|float|str|bytes|bool|LiteralString|(list|dict|set|tuple|Literal)(\[[^|]*\])?)\*?")
_EXPECTED = ("TypeError", "AttributeError", "IndexError", "ZeroDivisionError")
_BY_PLATFORM = r"sys\.platform|os\.name|WINDOWS|_winapi"  # A signature may then be another platform's.
_PIPES = ("stdin", "stdout", "stderr")  # Whoever starts a process knows which it has.
_LONGEST_MESSAGE = 200


def judge_type_error(source: ParsedFile, error: Diagnostic) -> Iterator[Finding]:
    if error.rule not in RULES:  # Such as a syntax error, which is always on.
        return
    if not (error.rule in (*_CALLS, *_PLAIN, _OVERLOAD) or _may_be_none(error) or _are_built_in(error)):
        return  # Most end here, which spares their file a second parse.
    node = source.spanning(error.start, error.end)
    if (
        source.has_type_ignore(error.line)
        or node.type.endswith(("splat", "string_content"))
        or syntax.is_caught(node, *_EXPECTED)
    ):
        return
    if error.rule in _CALLS:
        meaning = None if source.has(_BY_PLATFORM) else _wrong_call(error, node)
    elif error.rule in _PLAIN:
        meaning = _PLAIN[error.rule] if _is_beyond_doubt(source, error, node) else None
    else:
        meaning = _missing_value(source, error, node) if _may_be_none(error) else _wrong_type(source, error, node)
    if meaning:
        pattern, severity, advice = meaning
        description = f"In {code(node)}: {shortened(error.message.rstrip('.'), _LONGEST_MESSAGE)}."
        yield Finding(source.path, error.line, pattern, severity, description, advice)


def _types(error: Diagnostic) -> list[str]:
    """Returns the types that the message says the values have."""
    return re.findall(r"(?:of type|on type|found|and|in union) `([^`]*)`", error.message)


def _is_beyond_doubt(source: ParsedFile, error: Diagnostic, node: Node) -> bool:
    """ty takes a first value, such as 0 or "", to be possible on paths where it is not."""
    if error.rule != "division-by-zero":
        return 'Literal[""]' not in error.message
    is_on_purpose = syntax.user_of(node)[1].type == "expression_statement"
    return text_of(source.constant(syntax.value(node))) == "0" and not is_on_purpose


def _wrong_call(error: Diagnostic, node: Node) -> Interpretation | None:
    """Applies only where the call names the function. Through a variable, ty may have inferred the wrong one."""
    call = node if error.rule == "missing-argument" else syntax.enclosing(node, syntax.CALLS)
    name = syntax.last_name(call and syntax.callee(call))
    if (
        not name
        or name.endswith(("__", "TypeVar"))
        or not re.search(rf"[`.]{re.escape(name)}(\.__(init|new)__)?`", error.message)
    ):
        return None
    return "type_mismatch", "MEDIUM", f"Make the arguments agree with the signature of `{name}`."


def _may_be_none(error: Diagnostic) -> bool:
    if error.rule == "missing-union-attribute":
        return "is not defined on `None` in" in error.message
    return any("None" in re.sub(r"\[.*\]|\(.*\)", "", each).split(" | ") for each in _types(error) if "->" not in each)


def _missing_value(source: ParsedFile, error: Diagnostic, node: Node) -> Interpretation | None:
    if error.rule == _OPERATOR:
        suspects = [each for each in node.named_children if each.type in ("identifier", "attribute", "call")]
    elif error.rule == "not-iterable" or re.search(r"`(len|(int|float)\.__new__)`", error.message):
        suspects = [node]
    elif error.rule in _USES:
        suspects = [syntax.owner(node) or syntax.callee(node) or node]
    else:
        return None
    if error.rule == _OPERATOR and len(suspects) == 2 == len(_types(error)):
        suspects = [each for each, held in zip(suspects, _types(error), strict=True) if "None" in held]
    subject = suspects[0] if suspects else node
    is_certain = error.rule == "missing-attribute" and _types(error) == ["None"]
    severity = _likelihood(source, subject, is_certain=is_certain, is_inferred="Unknown" in error.message)
    return severity and ("null_reference", severity, f"Check {code(subject)} for None first, and handle that case.")


def _likelihood(source: ParsedFile, subject: Node, *, is_certain: bool, is_inferred: bool) -> Severity | None:
    """Rates a possible None. ty can't follow a check made through a flag, or a field that another method has set."""
    name, scope = text_of(subject), source.scope(subject)
    # What a lambda is given has often been filtered, and a module that is running has its `__spec__` and `__doc__`.
    if (scope.type == "lambda" and subject.type != "call") or name.endswith("__"):
        return None
    if subject.type == "call" and is_known_present(source, subject):
        return None
    if subject.type == "identifier":
        declared = source.declaration(subject)
        if declared is None and is_inferred:
            return None
        if declared is not None and source.scope(declared) == source.root and _is_fallback(source, name):
            return None
        if is_certain:
            return "HIGH"
        # A copy of a field is as well known to the author as the field is.
        if (
            declared is not None
            and text_of(syntax.value(declared)).startswith("self.")
            and "(" not in text_of(declared)
        ):
            return None
    elif (is_inferred and subject.type == "subscript") or re.search(r"currentframe|exc_info", name):
        return None
    for use in source.mentions(name, scope):
        user, loop = syntax.user_of(use)[1], syntax.enclosing(use, syntax.LOOPS) or scope
        if user.type in WRITES or use.end_byte > subject.start_byte or not syntax.contains(loop, subject):
            continue
        # The author has thought of it, or it was reported there.
        if (is_check(use) or dereference(use)) and not ineffective_check(source, use):
            return None if _is_current(source, use, subject) else "MEDIUM"
    if text_of(syntax.owner(subject)) in ("self", "cls") and subject.type == "attribute":
        return "LOW" if _is_forgotten_field(source, subject) else None
    if (holder := syntax.owner(subject)) is not None and subject.type == "attribute":
        if is_inferred or syntax.last_name(subject) in _PIPES:
            return None
        return "MEDIUM" if text_of(holder) in syntax.parameters(scope) else "LOW"
    if subject.type == "parenthesized_expression":  # Such as `(a or b)`, where the author knows that one is set.
        return None
    return "LOW" if may_be_tied_to_a_flag(source, subject) else "MEDIUM"


def _is_current(source: ParsedFile, earlier: Node, subject: Node) -> bool:
    writes = source.writes(text_of(subject), source.scope(subject))
    is_reported = syntax.owner(earlier.parent) == earlier
    return not is_reported or not any(earlier.end_byte < each.end_byte < subject.start_byte for each in writes)


def _is_fallback(source: ParsedFile, name: str) -> bool:
    """Whether a global is set to None conditionally, as in `yaml = None` when the import fails."""
    kinds = ("try_statement", "if_statement")
    return any(text_of(syntax.value(each)) == "None" and syntax.enclosing(each, kinds) for each in source.writes(name))


def _is_forgotten_field(source: ParsedFile, field: Node) -> bool:
    """A field that starts as None and is never checked is reported at its first use."""
    definition, name = syntax.enclosing(field, syntax.CLASSES), text_of(field)
    at_start = [each for each in source.writes(name, definition) if syntax.name_of(source.scope(each)) == "__init__"]
    is_annotated = re.search(rf"\n\s*{syntax.last_name(field)}: [^=\n]*(None|Optional)", text_of(definition))
    if not (text_of(syntax.value(at_start[-1])) == "None" if at_start else is_annotated):
        return False
    uses = [use for use in source.mentions(name, definition) if syntax.user_of(use)[1].type not in WRITES]
    return uses[:1] == [field] and not any(map(is_check, uses))


def _are_built_in(error: Diagnostic) -> bool:
    types = _types(error)
    return bool(types) and all(map(_BUILT_IN.fullmatch, types))


def _is_converted_parameter(source: ParsedFile, node: Node) -> bool:
    """After `items = set(items)`, ty still holds a parameter to its annotation."""
    scope = source.scope(node)
    return any(
        syntax.contains(write, node) or (write.end_byte <= node.start_byte and source.uses(name, node))
        for name in syntax.parameters(scope)
        for write in source.writes(name, scope)
        if write.type == "assignment"
    )


def _wrong_type(source: ParsedFile, error: Diagnostic, node: Node) -> Interpretation | None:
    if error.rule != _OPERATOR and _is_converted_parameter(source, node):
        return None
    types = _types(error)
    if error.rule == _OVERLOAD:
        if "str.join" in error.message and re.search(r"\.join\((\[\d|range\()", text_of(node)):
            return "type_mismatch", "HIGH", "Convert each item with str() before joining."
        return None
    if error.rule == _OPERATOR:
        # With a literal on one side, it is seldom just the annotation that is wrong.
        severity: Severity = "HIGH" if "Literal" in error.message else "MEDIUM"
        return "type_mismatch", severity, f"Convert one side of {code(node)} to the type of the other."
    if error.rule in _USES:
        # Only for an attribute does ty say whether the type is just one of a union.
        declared = text_of(source.declaration(syntax.owner(node) or syntax.callee(node) or node))
        if error.rule != "missing-attribute" and not re.fullmatch(
            r"\w+(: (int|float|bool)\b[^|]*| = [\d.]+)", declared
        ):
            return None
        return "type_mismatch", "MEDIUM", f"Convert the `{types[0]}` first, or use an operation that it has."
    wanted = re.search(r"(?:[Ee]xpected|assignable to) `([^`]*)`", error.message)
    if wanted is None or not (_BUILT_IN.fullmatch(wanted[1]) or wanted[1] in ("Sized", "SupportsIndex")):
        return None
    is_same_container = types[0].partition("[")[0] == wanted[1].partition("[")[0]
    if is_same_container or (wanted[1] == "bool" and types[0] in ("Literal[0]", "Literal[1]")):
        return None
    return "type_mismatch", "MEDIUM", f"Convert {code(node)} to `{wanted[1]}`, or correct the annotation."
