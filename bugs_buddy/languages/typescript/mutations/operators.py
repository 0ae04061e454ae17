"""Mutates operators: boundaries, grouping, rounding, and tests of whether a value is present."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.languages.typescript.mutations.precedence import (
    ATOM,
    EQUALITY,
    LEVEL,
    PRODUCT,
    SUM,
    UNARY,
    joined,
    operand,
    operands,
    source_of,
    with_brackets,
)
from bugs_buddy.languages.typescript.mutations.site import ASSIGNABLE, Site, is_condition
from bugs_buddy.languages.typescript.nodes import (
    COMPARISONS,
    EQUALITIES,
    ORDERINGS,
    call_parts,
    operator_of,
    without_brackets,
)
from bugs_buddy.languages.typescript.syntax import field, parts

# What each operator is mistaken for, the likeliest first.
OPERATORS = {
    symbol: others
    for symbol, *others in map(
        str.split,
        (
            *("+ - *", "- +", "* / + **", "/ * %", "% /", "** *", "&& ||", "|| &&", "?? ||"),
            *("<< >>", ">> >>> <<", ">>> >>", "& | ^", "| & ^", "^ ** | &"),
            *("< <= > >= !==", "<= < >= > ===", "> >= < <= !==", ">= > <= < ==="),
            *("=== !== <= >=", "!== === < >", "== === != <= >=", "!= !== == < >"),
        ),
    )
}
_LOGIC = ("&&", "||", "??")
_TESTED = (*ASSIGNABLE, "call_expression")


def operator_mutations(site: Site, node: Node) -> Iterator[Mutation]:
    symbol, inner = operator_of(node), parts(node)
    if node.type == "binary_expression":
        of = _logic if symbol in _LOGIC else _comparison if symbol in COMPARISONS else _arithmetic
        yield from of(site, node, inner[0], symbol, inner[-1])
    elif node.type == "unary_expression" and symbol in ("!", "-", "~"):
        yield site.keep(node, inner[0], "operator", 1.5)
        if symbol == operator_of(inner[0]) == "~":
            yield from _rounded(site, node, parts(inner[0])[0])
    elif node.type == "update_expression":
        name, other = text_of(inner[0]), {"++": "--", "--": "++"}[symbol]
        yield site.rewrite(node, text_of(node).replace(symbol, other), "operator", 1.5)
        if node.parent and node.parent.type not in ("expression_statement", "for_statement"):
            yield site.rewrite(node, name + symbol if node.children[0].type == symbol else symbol + name, "order", 1.2)
    elif node.type == "ternary_expression":
        yield site.swapped(inner[1], inner[2], 2)
    if node.type in _TESTED and is_condition(node):
        yield from _truthiness(site, node)


def _replaced(site: Site, node: Node, symbols: list[str]) -> Iterator[Mutation]:
    sign, was = field(node, "operator") or node, operator_of(node)
    for rank, symbol in enumerate(symbols):
        kind, cost = "boundary" if not rank and was in ORDERINGS else "operator", 1 + min(rank, 2) / 2
        if LEVEL[symbol] == LEVEL[was] or {symbol, was} == {"&&", "||"}:
            yield site.rewrite(sign, symbol, kind, cost)
        else:
            yield site.replace(node, joined(parts(node)[0], symbol, parts(node)[-1]), kind, cost, LEVEL[symbol])


def _arithmetic(site: Site, node: Node, left: Node, symbol: str, right: Node) -> Iterator[Mutation]:
    is_text = site.type_of(node).name == "string"
    yield from _replaced(site, node, [] if is_text else OPERATORS[symbol])
    for kept, dropped in ((left, right), (right, left)):
        if site.is_compatible(node, kept):
            yield site.keep(node, kept, "term", 1.2 if dropped.type == "number" else 3.5)
    if symbol != "*" and not (symbol == "+" and site.type_of(node).name == "number"):
        yield site.replace(node, joined(right, symbol, left), "swap", 1.5, LEVEL[symbol])
    yield from _regrouped(site, node, left, symbol, right)
    if symbol == "%":  # The remainder of a negative number is negative.
        divisor = source_of(right, PRODUCT + 1)
        yield site.replace(node, f"(({text_of(node)}) + {divisor}) % {divisor}", "sign", 1.3, PRODUCT)
    if symbol == "/" and text_of(call_parts(node.parent and node.parent.parent)[0]) != "Math":
        yield from _rounded(site, node, node)
    if symbol in ("|", ">>") and text_of(right) == "0":  # It truncates, and to 32 bits.
        yield from _rounded(site, node, left)
    _, name, arguments = call_parts(left)
    if symbol == "+" and text_of(right) == "1" and name in ("floor", "trunc", "round") and arguments:
        yield site.replace(node, f"Math.ceil({text_of(arguments[0])})", "rounding", 1)


def _rounded(site: Site, node: Node, value: Node) -> Iterator[Mutation]:
    for at, name in enumerate(("floor", "ceil", "round", "trunc")):
        yield site.replace(node, f"Math.{name}({source_of(value)})", "rounding", 1.3 + at / 10)


def _regrouped(site: Site, node: Node, left: Node, symbol: str, right: Node) -> Iterator[Mutation]:
    """Brackets the same operands and operators in another way."""
    for side in (without_brackets(left), without_brackets(right)):
        other = operator_of(side) if side.type == "binary_expression" else ""
        is_alike = other in ("&&", "||") if symbol in _LOGIC else other in LEVEL and other not in (*_LOGIC, "**")
        if not is_alike or (other == symbol and symbol in ("+", "*", "&&", "||")) or symbol in ("??", "**"):
            continue
        first, last = operands(side)
        if side == without_brackets(right):
            inner = joined(left, symbol, first)
            inner = f"({inner})" if LEVEL[symbol] < LEVEL[other] else inner
            text = f"{inner} {other} {operand(last, other, is_left=False)}"
        else:
            inner = joined(last, symbol, right)
            text = f"{operand(first, other)} {other} " + (f"({inner})" if LEVEL[symbol] <= LEVEL[other] else inner)
        yield site.replace(node, text, "grouping", 1.3, LEVEL[other])


def _comparison(site: Site, node: Node, left: Node, symbol: str, right: Node) -> Iterator[Mutation]:
    absent = text_of(right) in ("null", "undefined")
    is_ordered = symbol in ORDERINGS or (
        not absent and all(site.type_of(each).may_be("number") for each in (left, right))
    )
    yield from _replaced(site, node, [each for each in OPERATORS.get(symbol, ()) if is_ordered or each in EQUALITIES])
    negation, subject = "!" if symbol.startswith("!") else "", source_of(left, EQUALITY)
    if symbol == "in":  # It also sees what an object inherits, and an array's indexes.
        yield site.replace(node, f"Object.hasOwn({source_of(right)}, {source_of(left)})", "call", 1.3)
        if site.type_of(right).may_be("Array", "Map", "Set"):
            method = "includes" if site.type_of(right).may_be("Array") else "has"
            yield site.replace(node, f"{source_of(right, ATOM)}.{method}({source_of(left)})", "call", 1.3)
    elif symbol in EQUALITIES and absent:
        for test in ("= null", "== null", "== undefined"):
            yield site.replace(node, f"{subject} {negation or '='}{test}", "truthiness", 1.2, EQUALITY)
        yield site.replace(node, ("" if negation else "!") + source_of(left, UNARY), "truthiness", 2, UNARY)
    elif symbol in EQUALITIES and text_of(right) in ("NaN", "Number.NaN"):
        yield site.replace(node, f"{negation}Number.isNaN({source_of(left)})", "call", 1, UNARY)
    elif symbol in EQUALITIES and site.type_of(left).name == "Date":
        text = f"{source_of(left, ATOM)}.getTime() {symbol} {source_of(right, ATOM)}.getTime()"
        yield site.replace(node, text, "call", 1, EQUALITY)
    elif symbol in EQUALITIES and site.type_of(left).may_be("string") and site.type_of(right).may_be("string"):
        one, other = (
            source_of(each, ATOM) + ("" if each.type == "string" else ".toLowerCase()") for each in (left, right)
        )
        yield site.replace(node, f"{one} {symbol} {other}", "missing call", 2.5, EQUALITY)
    if (
        symbol in EQUALITIES and operator_of(without_brackets(left)) == "%" and text_of(right) == "1"
    ):  # An odd negative gives -1.
        yield site.replace(node, f"{subject} {'=' if negation else '!'}== 0", "sign", 1.3, EQUALITY)
    if symbol in EQUALITIES and operator_of(left) == "typeof" and text_of(right)[1:-1] == "object":
        word, test = ("||", "===") if negation else ("&&", "!==")
        text = f"{text_of(node)} {word} {text_of(parts(left)[0])} {test} null"
        yield site.replace(node, text, "missing guard", 1.3, LEVEL[word])


def _logic(site: Site, node: Node, left: Node, symbol: str, right: Node) -> Iterator[Mutation]:
    is_default = symbol == "||" and not is_condition(node) and site.type_of(left).name != "boolean"
    yield from _replaced(site, node, ["??", *OPERATORS[symbol]] if is_default else OPERATORS[symbol])
    if right.type not in ("number", "string", "array", "object"):
        yield site.replace(node, joined(right, symbol, left), "swap", 1.8, LEVEL[symbol])
    yield from (site.keep(node, each, "term", 3) for each in (left, right))
    yield from _regrouped(site, node, left, symbol, right)
    if symbol == "??" and without_brackets(right) == right and right.type == "binary_expression":  # `a ?? 0 + 1`
        text = f"({joined(left, symbol, parts(right)[0])}) {operator_of(right)} {text_of(parts(right)[-1])}"
        yield site.replace(node, text, "grouping", 1, LEVEL[operator_of(right)])
    if symbol != "&&" and left.type == "binary_expression" and LEVEL[operator_of(left)] >= SUM:  # `a + b ?? 0`
        text = f"{text_of(parts(left)[0])} {operator_of(left)} ({joined(parts(left)[-1], symbol, right)})"
        yield site.replace(node, text, "grouping", 1, LEVEL[operator_of(left)])


def _truthiness(site: Site, node: Node) -> Iterator[Mutation]:
    """Makes a test explicit, since 0 and "" are falsy, while -1 and an empty array are truthy."""
    above, type_, text = with_brackets(node).parent, site.type_of(node), text_of(node)
    whole = above if above and operator_of(above) == "!" else node
    if whole == node:
        yield site.replace(node, f"!{text}", "operator", 1.5, UNARY)
    tests = [("!== undefined", "=== undefined", 1.0), ("!= null", "== null", 1.1), ("!== null", "=== null", 1.2)]
    tests = tests if type_.may_be_absent or node.type == "subscript_expression" else []
    if call_parts(node)[1].lower().endswith(("indexof", "index", "search")):
        tests.append(("!== -1", "=== -1", 1.0))
    if type_.name == "number":
        tests += [("> 0", "<= 0", 2), (">= 0", "< 0", 2)]
    for test, opposite, cost in tests:
        yield site.replace(whole, f"{text} {test if whole == node else opposite}", "truthiness", cost, EQUALITY)
    if type_.may_be("Array", "Map", "Set"):
        size = ("?." if type_.is_optional else ".") + ("length" if type_.may_be("Array") else "size")
        yield site.replace(node, text + size, "truthiness", 1.2 if type_.name else 2.2)
