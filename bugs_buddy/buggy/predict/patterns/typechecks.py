"""Lists the ty rules that show bugs, and turns their diagnostics into findings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding, Interpretation
from bugs_buddy.buggy.predict.patterns.guards import first_unchecked, may_find_nothing
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import callee, code, owner
from bugs_buddy.buggy.predict.patterns.tools import Diagnostic
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.core.errors import shortened
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import field

_USES = ("missing-attribute", "missing-union-attribute", "not-subscriptable", "not-iterable", "not-callable")
_OPERATOR, _OVERLOAD = "unsupported-operator", "no-matching-overload"
_DECLARED = ("invalid-argument-type", "invalid-assignment", "invalid-explicit-return")
_CALLS = ("missing-argument", "too-many-positional-arguments", "unknown-argument", "parameter-already-assigned")
_PLAIN: dict[str, Interpretation] = {
    "index-out-of-bounds": ("off_by_one", "MEDIUM", "Use an index below the sequence's length."),
    "division-by-zero": ("logic_error", "MEDIUM", "Check the divisor before dividing."),
    "unused-coroutine": ("logic_error", "HIGH", "Put `await` before the call."),
}
RULES = (*_USES, _OPERATOR, *_DECLARED, *_CALLS, _OVERLOAD, *_PLAIN)

# Checkers disagree about unions, generics and protocols. About these they don't.
_BUILT_IN = re.compile(r"(int|float|str|bytes|bool|LiteralString|(list|dict|set|tuple|Literal)(\[[^|]*\])?)\*?")
_FAMILIES = (r"int|float|Literal\[-?\d", r'str|LiteralString|Literal\["', r'bytes|Literal\[b"')
_EXPECTED = ("TypeError", "AttributeError", "IndexError", "ZeroDivisionError")
_BY_PLATFORM = r"sys\.platform|os\.name|WINDOWS|_winapi"  # A signature may then be another platform's.
_LONGEST_MESSAGE = 200


def judge_type_error(source: ParsedFile, error: Diagnostic) -> Iterator[Finding]:
    if error.rule not in RULES:  # Such as a syntax error, which is always on.
        return
    if not (error.rule in (*_CALLS, *_PLAIN, _OVERLOAD) or _may_be_none(error) or _are_built_in(error)):
        return  # Most end here, which spares their file a second parse.
    node = source.spanning(error.start, error.end)
    is_expected = source.has_type_ignore(error.line) or syntax.is_caught(node, *_EXPECTED)
    if is_expected or node.type.endswith(("splat", "string_content")):
        return
    needs_proof = False
    if error.rule in _CALLS:
        meaning = _wrong_call(source, error, node)
    elif error.rule in _PLAIN:
        meaning = _PLAIN[error.rule] if _is_beyond_doubt(source, error, node) else None
    elif not _may_be_none(error):
        meaning = _wrong_type(source, error, node)
    elif subject := _optional_value(error, node):
        severity: Severity = "HIGH" if text_of(source.constant(subject)) == "None" else "MEDIUM"
        meaning = "null_reference", severity, f"Check {code(subject)} for None first, and handle that case."
        needs_proof = not _can_be_none(source, subject)
    else:
        return
    if meaning:
        pattern, severity, advice = meaning
        description = f"In {code(node)}: {shortened(error.message.rstrip('.'), _LONGEST_MESSAGE)}."
        yield Finding(source.path, error.line, pattern, severity, description, advice, needs_proof=needs_proof)


def _types(error: Diagnostic) -> list[str]:
    """Returns the types that the message says the values have."""
    return re.findall(r"(?:of type|on type|found|and|in union) `([^`]*)`", error.message)


def _is_beyond_doubt(source: ParsedFile, error: Diagnostic, node: Node) -> bool:
    """ty takes a first value, such as 0 or "", to be possible on paths where it is not."""
    if error.rule == "index-out-of-bounds":
        return getattr(source.constant(owner(node) or node), "type", "") in ("tuple", "expression_list", "string")
    if error.rule == "division-by-zero":
        is_on_purpose = syntax.user_of(node)[1].type == "expression_statement"
        return text_of(source.constant(syntax.value(node))) == "0" and not is_on_purpose
    return True


def _wrong_call(source: ParsedFile, error: Diagnostic, node: Node) -> Interpretation | None:
    """Applies only where the call names the function. Through a variable, ty may have inferred the wrong one."""
    call = node if error.rule == "missing-argument" else syntax.enclosing(node, syntax.CALLS)
    called = call and callee(call)
    name = syntax.last_name(called)
    if not name or name.endswith(("__", "TypeVar")) or source.has(_BY_PLATFORM):
        return None
    is_named = re.search(rf"[`.]{re.escape(name)}(\.__(init|new)__)?`", error.message)
    if not is_named or ("bound method" in error.message and text_of(owner(called)) != "self"):
        return None
    # What is defined elsewhere may take more than ty thinks, through a metaclass, a poor stub or a replaced builtin.
    if error.rule != "missing-argument" and not source.has(rf"def {name}\(|class {name}:"):
        return None
    return "type_mismatch", "MEDIUM", f"Make the arguments agree with the signature of `{name}`."


def _may_be_none(error: Diagnostic) -> bool:
    if error.rule == "missing-union-attribute":
        return "is not defined on `None` in" in error.message
    return any("None" in re.sub(r"\[.*\]|\(.*\)", "", each).split(" | ") for each in _types(error) if "->" not in each)


def _optional_value(error: Diagnostic, node: Node) -> Node | None:
    """Returns the value that may be None, if the error is one that would raise."""
    if error.rule == _OPERATOR:
        sides = zip(node.named_children, _types(error), strict=False)
        return next((side for side, held in sides if "None" in held), None)
    if error.rule == "not-iterable" or re.search(r"`(len|(int|float)\.__new__)`", error.message):
        return node
    return (owner(node) or callee(node) or node) if error.rule in _USES else None


def _can_be_none(source: ParsedFile, subject: Node) -> bool:
    """Whether a caller can make it None. ty can't see that a flag implies a check, or that a method has set a field."""
    if subject.type == "call":
        return may_find_nothing(source, subject, subject)
    # A record's optional field may be unset. Other classes set theirs before they are used.
    is_optional_field = source.has(rf"(?m)^ +{syntax.last_name(subject)}: .*(None|Optional)")
    variable = owner(subject) if subject.type == "attribute" and is_optional_field else subject
    function = source.scope(subject)
    if variable is None or variable.type != "identifier" or (declared := source.declaration(variable)) is None:
        return False
    if not syntax.contains(first_unchecked(source, text_of(subject), declared, function), subject):
        return False
    if declared.type in syntax.BINDINGS:
        held = source.constant(subject) or subject
        if text_of(held) == "None":  # In a handler it is a fallback, as for an import that failed.
            return syntax.enclosing(declared, ("try_statement", "if_statement")) is None and function != source.root
        return held.type == "call" and may_find_nothing(source, held, subject)
    # With no annotation only the default says that it is optional, and a decorator may fill that in.
    is_decorated = getattr(function.parent, "type", "") == "decorated_definition"
    is_stated = field(declared, "type") is not None or (text_of(syntax.value(declared)) == "None" and not is_decorated)
    is_parameter = text_of(variable) in syntax.parameters(function).keys() - {"self", "cls"}
    return is_parameter and is_stated and source.is_public(function) and not syntax.is_conditional(subject)


def _are_built_in(error: Diagnostic) -> bool:
    types = _types(error)
    return bool(types) and all(map(_BUILT_IN.fullmatch, types))


def _has_a_sure_type(source: ParsedFile, value: Node) -> bool:
    """ty holds a reassigned parameter to its annotation, and the annotation of a container's items is often wrong."""
    if value.type != "identifier":
        return value.type != "subscript"
    declared = source.declaration(value)
    if declared is None:
        return False
    writes = source.writes(text_of(value), source.scope(declared))
    return not any(write != declared and write.type in syntax.BINDINGS for write in writes)


def _family(name: str) -> str | None:
    return next((family for family in _FAMILIES if re.match(family, name)), None)


def _wrong_type(source: ParsedFile, error: Diagnostic, node: Node) -> Interpretation | None:
    types = _types(error)
    if error.rule == _OVERLOAD:
        if "str.join" in error.message and re.search(r"\.join\((\[\d|range\()", text_of(node)):
            return "type_mismatch", "HIGH", "Convert each item with str() before joining."
        return None
    values = node.named_children if error.rule == _OPERATOR else [owner(node) or field(node, "value") or node]
    if not all(_has_a_sure_type(source, each) for each in values):
        return None
    if error.rule == _OPERATOR:
        if not any(map(_family, types)):  # Such as two lists whose items differ, which only a checker minds.
            return None
        # With a literal on one side, it is seldom just the annotation that is wrong.
        severity: Severity = "HIGH" if "Literal" in error.message else "MEDIUM"
        return "type_mismatch", severity, f"Convert one side of {code(node)} to the type of the other."
    if error.rule in _USES:
        if values[0].type == "attribute" or error.message.startswith("Unresolved"):
            return None  # A field's type is inferred from its first value, and a subclass may give it another.
        # Only for an attribute does ty say whether the type is just one of a union.
        declared = text_of(source.declaration(owner(node) or callee(node) or node))
        is_a_number = re.fullmatch(r"\w+(: (int|float|bool)\b[^|]*| = [\d.]+)", declared)
        if error.rule != "missing-attribute" and not is_a_number:
            return None
        return "type_mismatch", "MEDIUM", f"Convert the `{types[0]}` first, or use an operation that it has."
    # A float for an int, or a tuple for a list, usually works. Text for a number does not.
    wanted = re.search(r"(?:[Ee]xpected|assignable to) `(int|float|str|bytes|Sized|SupportsIndex)`", error.message)
    if wanted is None or _family(types[0]) in (None, _family(wanted[1])):
        return None
    user = syntax.user_of(node)[1]
    if error.rule == "invalid-assignment" and field(user, "type") is None:  # A variable is reused for another type.
        return None
    if error.rule == "invalid-argument-type":
        # A signature in another file is often wrong or narrower than the code, as a widget's stub is.
        called = re.match(r"Argument to function `(\w+)`", error.message)
        is_plain = node.type in ("string", "integer", "float") or wanted[1] == "Sized"
        if not called or not (is_plain or source.has(rf"def {called[1]}\(")):
            return None
    return "type_mismatch", "MEDIUM", f"Convert {code(node)} to `{wanted[1]}`, or correct the annotation."
