"""Decides whether a value that may be null is dereferenced, and whether it was checked first."""

from __future__ import annotations

import re
from contextlib import suppress

import re2
from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import arguments, callee, contains, owner, user_of
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import field, has_keyword

_TESTS = frozenset(
    {
        *("if_statement", "elif_clause", "while_statement", "assert_statement", "match_statement", "if_clause"),
        *("switch_statement", "do_statement", "not_operator", "unary_expression", "boolean_operator"),
        *("comparison_operator", "binary_expression", "named_expression", *syntax.CHOICES),
    }
)
_FROM_OUTSIDE = re.compile(r"\b(getenv\(|environ\b|input\(|argv\b)")
_ANY_TEXTS = ("", "any Text, 1/2")
_CHECKERS = re.compile(r"(?i)assert|^is|^has|check|valid|ensure|expect|require|invariant|verify|callable|^bool|^type$")


def dereference(value: Node) -> Node | None:
    """Returns the expression that fails if the value is null, or None if this use of it is safe."""
    use, user = user_of(value)
    if use.type in ("non_null_expression", "as_expression") or "!" in text_of(use)[-2:]:
        return None  # The author has vouched for it.
    if owner(user) == use:
        return None if has_keyword(user, "optional_chain") or "__" in syntax.last_name(user) else user
    if _is_worked_on(user):
        return user if user.type != "argument_list" else user.parent
    is_iterated = (
        user.type in syntax.LOOPS
        and field(user, "right") == use
        and not (user.type == "for_in_statement" and has_keyword(user, "in"))
    )
    is_unpacked = user.type in syntax.BINDINGS and "pattern" in getattr(syntax.target(user), "type", "")
    return use if is_iterated or (is_unpacked and syntax.value(user) == use) else None


def _is_worked_on(user: Node) -> bool:
    if user.type == "argument_list" and user.parent is not None:
        return text_of(callee(user.parent)) in ("len", "int", "float") and user.named_child_count == 1
    sign = syntax.operator(user)
    # A script may join anything to a string.
    is_sum = sign == "+" and (user.type == "binary_operator" or any(x.type == "number" for x in user.named_children))
    return user.type.startswith("binary_") and (is_sum or sign in ("-", "*", "/"))


def is_check(use: Node) -> bool:
    """Whether this mention tests the value or replaces it, after which nothing is known of it."""
    use, user = user_of(use)
    if user.type in ("argument_list", "arguments") and user.parent is not None:
        is_tested = user_of(user.parent)[1].type in _TESTS
        return is_tested or bool(_CHECKERS.search(syntax.last_name(callee(user.parent)) + text_of(callee(user.parent))))
    is_replaced = user.type in syntax.WRITES and syntax.target(user) == use
    is_vouched = use.type in ("non_null_expression", "as_expression") or has_keyword(user, "optional_chain")
    return is_replaced or is_vouched or user.type in _TESTS or "pattern" in user.type


def first_unchecked(source: ParsedFile, name: str, origin: Node, scope: Node) -> Node | None:
    """The first dereference of a variable after `origin`, if no check of it comes first."""
    for use in source.mentions(name, scope, origin.end_byte):
        if (failing := dereference(use)) is not None:
            is_safe = source.scope(use) != source.scope(origin) or _is_expected(name, use)
            return None if is_safe or not syntax.leads_to(origin, use) else failing
        if is_check(use):
            return None
    return None


def _is_expected(text: str, use: Node) -> bool:
    """Whether a later condition guards the use, as in `x.y if x else z`, or a `try` catches its failure."""
    for each in syntax.surroundings(use):
        tests = [part for part in each.named_children if part.type == "if_clause"]
        if each.type == "conditional_expression":
            tests = each.named_children[1:2]
        if any(text in text_of(test) and not contains(test, use) for test in tests):
            return True
    return syntax.is_caught(use, "AttributeError", "TypeError", "Exception")


def may_find_nothing(source: ParsedFile, lookup: Node, use: Node) -> bool:
    """Whether a caller can make a lookup fail. One that rests on the program's own data usually cannot."""
    function = source.scope(lookup)
    given = syntax.parameters(function).keys() - {"self", "cls"} if source.is_public(function) else ()
    uses = (each for name in given for each in source.mentions(name, lookup))
    is_foreign = _FROM_OUTSIDE.search(text_of(lookup)) or any(user_of(each)[1].type != "interpolation" for each in uses)
    if not is_foreign or syntax.is_conditional(use) or _is_expected(text_of(lookup), use):
        return False
    return not _is_known_present(source, lookup) and not _always_matches(source, lookup)


def _is_known_present(source: ParsedFile, lookup: Node) -> bool:
    """Whether the function has already tested or stored the same key, or tried the same lookup."""
    before, given = source.before(lookup), arguments(lookup)
    table, key = re.escape(text_of(owner(callee(lookup)))), re.escape(text_of(given[0])) if given else "$^"
    signs = (
        rf"{key} (not )?in {table}|{table}(\.(has|set|setdefault|some|test)\(|\[{key}\] =)",
        rf"{table}\.(includes|startsWith)\(|{key}\.test\(|\b(of|in) {table}(\.keys\(\)|[:)])",
    )
    return text_of(lookup) in before or any(re.search(sign, before) for sign in signs)


def _always_matches(source: ParsedFile, lookup: Node) -> bool:
    """Whether it is a regular expression that matches the empty string and an arbitrary one, and so most likely any."""
    if syntax.last_name(callee(lookup)) not in ("match", "search", "exec"):
        return False
    options = re2.Options()
    options.log_errors = False
    for literal in filter(None, map(source.constant, [owner(callee(lookup)), *arguments(lookup)[:1]])):
        if text_of(callee(literal)) == "re.compile":
            literal = next(iter(arguments(literal)), literal)
        if literal.type in ("regex", "string"):
            pattern = "".join(text_of(x) for x in literal.children if x.type in ("regex_pattern", "string_content"))
            with suppress(re2.error):
                return all(re2.match(pattern, text, options) for text in _ANY_TEXTS)
    return False
