"""Reads the trees of Python, TypeScript and JavaScript in the same terms, so that each rule is written once."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from tree_sitter import Language, Node

from bugs_buddy.core.errors import shortened
from bugs_buddy.core.layout import is_script
from bugs_buddy.languages.parsing import grammar_named, nodes_of, text_of
from bugs_buddy.languages.typescript import syntax as scripts
from bugs_buddy.languages.typescript.nodes import first_part, parameters_of
from bugs_buddy.languages.typescript.syntax import field, parts, unwrapped

FUNCTIONS = scripts.FUNCTIONS | {"function_definition", "lambda"}
CLASSES = scripts.CLASSES | {"class_definition"}
CALLS = frozenset({"call", "call_expression", "new_expression"})
MEMBERS = frozenset({"attribute", "member_expression"})
SUBSCRIPTS = frozenset({"subscript", "subscript_expression"})
UPDATES = frozenset({"augmented_assignment", "augmented_assignment_expression", "update_expression"})
BINDINGS = frozenset(
    {"assignment", "named_expression", "assignment_expression", "variable_declarator", "public_field_definition"}
)
WRITES = BINDINGS | UPDATES
COMPARISONS = frozenset({"comparison_operator", "binary_expression"})
BRANCHES = frozenset({"if_statement", "elif_clause"})
CHOICES = frozenset({"conditional_expression", "ternary_expression"})
LOOPS = frozenset({"for_statement", "for_in_statement", "while_statement", "do_statement", "for_in_clause"})
HANDLERS = frozenset({"except_clause", "catch_clause"})
RAISES = frozenset({"raise_statement", "throw_statement"})
RETURNS = frozenset({"return_statement"})
EXITS = RAISES | RETURNS | {"continue_statement", "break_statement"}
AWAITS = frozenset({"await", "await_expression"})
BLOCKS = frozenset({"block", "statement_block"})
DECLARED_OUTER = frozenset({"global_statement", "nonlocal_statement"})
NULLS = ("None", "null", "undefined")
_PYTHON = grammar_named("python")
_LONGEST_CODE = 60
_MAX_DEPTH = 200  # tree-sitter finds each parent from the root, so deeper code could take hours.


def grammar_of(path: str) -> Language:
    return scripts.grammar_for(path) if is_script(path) else _PYTHON


def nodes_in(path: str, root: Node, kinds: frozenset[str]) -> list[Node]:
    """Finds the nodes of these kinds in a file's tree. The kinds may include another language's."""
    grammar = grammar_of(path)
    return nodes_of(root, grammar, frozenset(kind for kind in kinds if grammar.id_for_node_kind(kind, True)))


def ancestors(node: Node) -> Iterator[Node]:
    for _ in range(_MAX_DEPTH):
        if (parent := node.parent) is None:
            return
        yield (node := parent)
    raise RecursionError


def enclosing(node: Node, kinds: Collection[str]) -> Node | None:
    return next((each for each in ancestors(node) if each.type in kinds), None)


def surroundings(node: Node) -> Iterator[Node]:
    """The ancestors that are inside the same function."""
    for each in ancestors(node):
        if each.type in FUNCTIONS:
            return
        yield each


def block_of(declarator: Node) -> Node:
    """Returns the block in which a TypeScript or JavaScript variable is visible."""
    return next(each for each in ancestors(declarator) if not each.type.endswith(("_declaration", "export_statement")))


def contains(outer: Node | None, inner: Node) -> bool:
    return outer is not None and outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def bare(node: Node | None) -> Node | None:
    """An expression without its brackets, casts and `await`."""
    while (node := unwrapped(node)) is not None and node.type in AWAITS:
        node = first_part(node)
    return node


def user_of(node: Node) -> tuple[Node, Node]:
    """The expression with its brackets, casts and `await`, and the node that takes its value."""
    for parent in ancestors(node):
        if parent.type not in AWAITS and unwrapped(parent) == parent:
            return node, parent
        node = parent
    return node, node


def callee(call: Node) -> Node | None:
    return field(call, "function") or field(call, "constructor")


def last_name(node: Node | None) -> str:
    """`c` of `a.b.c`, or a plain name."""
    if node is not None and node.type in MEMBERS:
        return text_of(field(node, "attribute") or field(node, "property"))
    return text_of(node) if node is not None and node.type == "identifier" else ""


def owner(node: Node | None) -> Node | None:
    """`a` of `a.b` or `a[b]`."""
    if node is None or not (node.type in MEMBERS or node.type in SUBSCRIPTS):
        return None
    return field(node, "object") or field(node, "value")


def index_of(subscript: Node) -> Node | None:
    return field(subscript, "subscript") or field(subscript, "index")


def arguments(call: Node) -> list[Node]:
    listed = field(call, "arguments")
    return [listed] if listed is not None and listed.type == "generator_expression" else parts(listed)


def target(write: Node) -> Node | None:
    return field(write, "left") or field(write, "name") or field(write, "argument")


def value(write: Node) -> Node | None:
    return field(write, "right") or field(write, "value")


def operator(node: Node) -> str:
    return text_of(field(node, "operator") or field(node, "operators"))


def condition(node: Node) -> Node | None:
    return unwrapped(parts(node)[1] if node.type == "conditional_expression" else field(node, "condition"))


def statements(body: Node | None) -> list[Node]:
    return [] if body is None else parts(body) if body.type in BLOCKS else [body]


def always_exits(body: Node | None) -> bool:
    return any(each.type in EXITS for each in statements(body))


def leads_to(earlier: Node, later: Node) -> bool:
    """Whether control can go on from one to the other, without going round a loop."""
    for each in surroundings(earlier):
        if contains(each, later):
            return each.type != "if_statement" or contains(field(each, "condition"), earlier)
        if each.type in BLOCKS and always_exits(each):
            return False
    return True


def negated(test: Node | None) -> Node | None:
    """`x` of `not x` or `!x`."""
    if test is not None and (test.type == "not_operator" or (test.type, operator(test)) == ("unary_expression", "!")):
        return unwrapped(field(test, "argument"))
    return None


def name_of(definition: Node | None) -> str:
    """A function's or class's own name, or else the name that it is assigned to."""
    if definition is None or (holder := definition.parent) is None:
        return ""
    if (name := field(definition, "name") or field(holder, "key")) is not None:
        return text_of(name)
    return text_of(target(holder)).rpartition(".")[2] if holder.type in BINDINGS else ""


def parameters(function: Node | None) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for each in parameters_of(function):
        name = field(each, "name") or field(each, "pattern") or next(iter(parts(each)), each)
        found |= dict.fromkeys(scripts.bound_names(name), each)
    return found


def is_conditional(node: Node) -> bool:
    """Whether it runs only if some test passes. That test may imply more than a checker can see."""
    for each in surroundings(node):
        if each.type in BRANCHES | CHOICES and not contains(condition(each), node):
            return True
        is_joined = operator(each) in ("and", "or", "&&", "||") and contains(field(each, "right"), node)
        is_filtered = any(part.type == "if_clause" for part in parts(each)[-1:])
        if is_joined or is_filtered or each.type in ("case_clause", "switch_case", "elif_clause"):
            return True
    return False


def is_caught(node: Node, *errors: str) -> bool:
    """Whether a `try` round it names one of these errors, which shows that the author expects it."""
    for each in surroundings(node):
        if each.type == "try_statement" and contains(field(each, "body"), node):
            named = " ".join(text_of(field(clause, "value")) for clause in parts(each) if clause.type in HANDLERS)
            if any(error in named for error in errors):
                return True
    return False


def words(name: str) -> list[str]:
    """Lower-cased, from snake_case, camelCase or prose."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]


def code(node: Node | None) -> str:
    """Quotes a node's text for a message."""
    return f"`{shortened(' '.join(text_of(node).split()), _LONGEST_CODE)}`"
