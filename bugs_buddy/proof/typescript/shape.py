"""Measures what a patch to TypeScript or JavaScript adds and removes, and finds the names that it changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

from tree_sitter import Node

from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.typescript.declarations import declarations
from bugs_buddy.languages.typescript.nodes import (
    EQUALITIES,
    JUMPS,
    LITERALS,
    LOOPS,
    NAMES,
    ORDERINGS,
    call_parts,
    condition_nodes,
    kind_of,
    names_in,
    operator_of,
    parameters_of,
    without_brackets,
)
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, bound_names, field, grammar_for, parts, unquoted, walk
from bugs_buddy.proof.classify.shape import Shape

_BRANCHES = ("if_statement", "ternary_expression", "while_statement", "switch_case", "catch_clause", "&&", "||", "??")
_EFFECTS = (
    "expression_statement",
    "variable_declarator",
    "return_statement",
    "throw_statement",
    "if_statement",
    *LOOPS,
)
_CONSTANTS = (*LITERALS, "regex")
_COMPARISONS = (*EQUALITIES, *ORDERINGS, "in")
_SEARCHES = ("includes", "has", "is", "startsWith", "endsWith", "indexOf")
_READS = (*NAMES, "property_identifier", "private_property_identifier")
_IGNORED = ("comment", "parenthesized_expression", "statement_block", "string_fragment", "empty_statement")
_ORDINARY = {"0", "1", "-1", "null", "undefined", "true", "false", "''", "[]"}
_LONG = 5000  # In bytes.
_IDLE = {("+", "0"), ("-", "0"), ("*", "1"), ("/", "1"), ("**", "1")}


def shape_of(path: str, before: str, after: str, inputs: Iterable[str], stated: Iterable[str] = ()) -> Shape:
    """`inputs` are the failing input's values, and `stated` the specification, whose constants are fair to test."""
    old, new = (
        [node for each in side for node in walk(each) if node.type not in _IGNORED]
        for side in _changed(path, before, after)
    )
    labels_old, labels_new = Counter(map(_label, old)), Counter(map(_label, new))
    added, removed = labels_new - labels_old, labels_old - labels_new

    def more(*labels: str) -> int:
        return sum(labels_new[each] - labels_old[each] for each in labels)

    fair = _literals(old) | _literals(condition_nodes(list(stated))) | _ORDINARY
    compared = [each for node in new for tested in _tested(node) for each in walk(tested)]
    clamps = sum(added[f"read {name}"] for name in ("min", "max", "abs"))
    return Shape(
        nodes_added=added.total(),
        nodes_removed=removed.total(),
        branches_added=max(more(*_BRANCHES), 0),
        exits_added=max(more(*JUMPS), 0),
        clamps_added=min(clamps, max(more("call_expression"), 0)),
        statements_removed=max(-more(*_EFFECTS), 0) if added.total() <= 1 else 0,
        names_unread=len((_read(labels_old) - _read(labels_new)) & _defined(new)),
        dead_ends=max(_dead_ends(new) - _dead_ends(old), 0),
        handlers_added=max(more("catch_clause", "read catch"), 0),
        inputs_tested=len((_literals(condition_nodes(list(inputs))) - fair) & _literals(compared)),
        idle_operations=max(sum(map(_is_idle, new)) - sum(map(_is_idle, old)), 0),
    )


def redefined(path: str, before: str, after: str) -> set[str]:
    """Returns the functions, methods, enums and top-level constants that differ. A method is given as `.name`."""
    old, new = (set(_definitions(_tree(path, text))) for text in (before, after))
    return {name for name, _ in old ^ new}


def names_read(condition: str) -> set[str]:
    """Returns a condition's free names, and each property that it reads as `.name`."""
    nodes = condition_nodes([condition])
    bound = {
        name for node in nodes if node.type in FUNCTIONS for each in parameters_of(node) for name in bound_names(each)
    }
    properties = {f".{text_of(field(node, 'property'))}" for node in nodes if node.type == "member_expression"}
    return (names_in(nodes[0]) - bound) | properties if nodes else set()


def _definitions(root: Node) -> Iterator[tuple[str, tuple[str, ...]]]:
    functions = {name: each for name, each in declarations(root).items() if not each.is_class}
    for name, function in functions.items():
        owner, dot, member = name.rpartition(".")
        if owner not in functions:
            yield dot + member, _tokens(function.node)
    for statement in (field(each, "declaration") or each for each in parts(root)):
        for each in [statement] if statement.type == "enum_declaration" else parts(statement):
            is_holder = any(name.startswith(f"{text_of(field(each, 'name'))}.") for name in functions)
            if each.type in ("enum_declaration", "variable_declarator") and not is_holder:
                yield from ((name, _tokens(field(each, "value") or each)) for name in bound_names(field(each, "name")))


def _tokens(root: Node) -> tuple[str, ...]:
    """Returns tokens that are equal for two pieces of code that differ only in layout and comments."""
    leaves = [each for node in walk(root) for each in node.children if not each.child_count] or [root]
    return tuple(text_of(each) for each in sorted(leaves, key=lambda each: each.start_byte) if each.type != "comment")


@lru_cache(4)
def _tree(path: str, text: str) -> Node:
    return parse(text, grammar_for(path))


def _changed(path: str, before: str, after: str) -> tuple[list[Node], list[Node]]:
    """Returns the top-level statements that differ. A long one, such as a wrapper, is narrowed to a function."""
    found = old, new = _differing(_tree(path, before), _tree(path, after))
    while len(old) == len(new) == 1 and len(found[0][0].text or b"") > _LONG:
        old, new = _differing(old[0], new[0])
        if len(old) == len(new) == 1 and old[0].type in FUNCTIONS:
            found = old, new
    return found


def _differing(before: Node, after: Node) -> tuple[list[Node], list[Node]]:
    old, new = ({each.text: each for each in parts(side)} for side in (before, after))
    return [old[text] for text in old if text not in new], [new[text] for text in new if text not in old]


def _label(node: Node) -> str:
    if node.type in _READS:
        return f"{'write' if _is_written(node) else 'read'} {text_of(node)}"
    if node.type in _CONSTANTS:
        return _literal(node)[:100]
    return node.type if node.type in LOOPS else operator_of(node) or node.type


def _is_written(name: Node) -> bool:
    place = name.parent if name.parent and name == field(name.parent, "property") else name
    parent = place.parent
    if parent is None or parent.type.endswith("_pattern"):
        return place != field(parent, "right")
    is_assigned = parent.type in ("assignment_expression", "for_in_statement") and place == field(parent, "left")
    return is_assigned or any(place == field(parent, each) for each in ("name", "pattern", "parameter"))


def _read(labels: Iterable[str]) -> set[str]:
    return {each.removeprefix("read ") for each in labels if each.startswith("read ")}


def _defined(nodes: list[Node]) -> set[str]:
    written = (node for node in nodes if node.type in _READS and _is_written(node))
    return set(map(text_of, [*written, *(each for each in nodes if each.type.endswith("identifier_pattern"))]))


def _tested(node: Node) -> list[Node]:
    if node.type == "switch_case":
        return parts(node)[:1]
    is_comparison = node.type == "binary_expression" and operator_of(node) in _COMPARISONS
    return [node] if is_comparison or call_parts(node)[1] in _SEARCHES else []


def _literal(node: Node) -> str:
    """Returns a literal's text in a form that does not depend on its quotes or spacing."""
    if node.type == "string":
        return f"'{unquoted(node)}'"
    if node.type == "array":
        return f"[{','.join(map(_literal, parts(node)))}]"
    return text_of(node).replace("_", "") if node.type == "number" else text_of(node)


def _literals(nodes: list[Node]) -> set[str]:
    whole = [node for node in nodes if node.type in ("array", "unary_expression") and not names_in(node)]
    return {_literal(node) for node in whole + [node for node in nodes if node.type in _CONSTANTS]}


def _is_idle(node: Node) -> bool:
    return node.type == "binary_expression" and (operator_of(node), text_of(field(node, "right"))) in _IDLE


def _dead_ends(nodes: list[Node]) -> int:
    tests = [field(node, "condition") for node in nodes if node.type in ("if_statement", "ternary_expression")]
    constant = [each for each in tests if each and without_brackets(each).type in _CONSTANTS]
    comparisons = [node for node in nodes if node.type == "binary_expression" and operator_of(node) in _COMPARISONS]
    same = [each for each in comparisons if text_of(field(each, "left")) == text_of(field(each, "right"))]
    followers = [after for node in nodes if node.type in JUMPS and (after := _next_statement(node))]
    return len(constant) + len(same) + sum(each.type != "function_declaration" for each in followers)


def _next_statement(node: Node) -> Node | None:
    is_in_block = kind_of(node.parent) in ("statement_block", "switch_case", "switch_default")
    block = parts(node.parent) if is_in_block else [node]
    return next(iter(block[block.index(node) + 1 :]), None)
