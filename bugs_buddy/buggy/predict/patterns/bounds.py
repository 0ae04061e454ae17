"""Finds indices and loops that run one past the end of a sequence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import COMPARISONS, SUBSCRIPTS, arguments, callee, code, index_of, owner
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.nodes import first_part
from bugs_buddy.languages.typescript.syntax import field, parts, unwrapped

_LENGTH = re.compile(r"len\(([\w.\[\]]+)\)|([\w$.#\[\]]+)\.length")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class IndexRange:
    """Says that while `body` runs, `index` gets as high as the length of `sequence` plus `beyond`."""

    bound: Node
    body: Node
    index: str
    sequence: str
    beyond: int


def bounds(source: ParsedFile) -> Iterator[Finding]:
    for subscript in source.nodes(SUBSCRIPTS):
        yield from _at_the_length(source, subscript)
    for loop in source.nodes(syntax.LOOPS):
        for indices in _counted(source, loop):
            yield from _overrun(source, indices)
    for branch in source.nodes(syntax.BRANCHES):
        for indices in _checked(source, branch):
            yield from _overrun(source, indices)


def _offset(node: Node | None) -> tuple[Node | None, int]:
    """Splits `x - 1` into `x` and -1."""
    node = unwrapped(node)
    if node is not None and node.type in ("binary_operator", "binary_expression"):
        sign, number = syntax.operator(node), text_of(field(node, "right"))
        if sign in "+-" and number.isdecimal():
            return unwrapped(field(node, "left")), int(sign + number)
    return node, 0


def _length(source: ParsedFile, node: Node | None) -> tuple[str, int] | None:
    """Splits `len(xs) + 1` into `xs` and 1, even if the length is held in a variable."""
    base, added = _offset(node)
    held, more = _offset(source.constant(base))
    if not (match := _LENGTH.fullmatch(text_of(held))):
        return None
    sequence = match[1] or match[2]
    # A length that was noted earlier is stale once the sequence has changed.
    is_stale = held != base and held is not None and _is_resized(source, sequence, source.scope(held), held.end_byte)
    return None if is_stale else (sequence, added + more)


def _is_resized(source: ParsedFile, sequence: str, within: Node, after: int = 0) -> bool:
    return any(
        syntax.last_name(user := syntax.user_of(use)[1]) in ("append", "push", "extend", "insert", "unshift", "splice")
        or (user.type in syntax.WRITES and syntax.target(user) == use)
        for use in source.mentions(sequence, within, after)
    )


def _at_the_length(source: ParsedFile, subscript: Node) -> Iterator[Finding]:
    """A length that was saved in a variable is left alone, since it usually marks where the next item will be."""
    index, sequence = index_of(subscript), text_of(owner(subscript))
    if index is None or not _LENGTH.search(text_of(index)):
        return
    if _is_stored(source, subscript) or syntax.is_caught(subscript, "IndexError", "KeyError"):
        return
    is_random = text_of(callee(index)) in ("random.randint", "randint")  # Its upper end is included.
    length = _length(source, next(reversed(arguments(index)), None) if is_random else index)
    if length and length[0] == sequence and length[1] >= 0:
        description = f"{code(subscript)} reaches past the end: the last index is one less than the length."
        yield source.finding(
            subscript, "off_by_one", "HIGH", description, f"Subtract 1 from the length of `{sequence}`."
        )


def _is_stored(source: ParsedFile, subscript: Node) -> bool:
    """Whether the subscript is assigned to, which is how a script appends and how a dict numbers its entries."""
    user = syntax.user_of(subscript)[1]
    is_list = source.is_script or not text_of(source.constant(owner(subscript))).startswith("[")
    return user.type in syntax.BINDINGS and syntax.target(user) == subscript and is_list


def _counted(source: ParsedFile, loop: Node) -> Iterator[IndexRange]:
    body = field(loop, "body") or loop.parent
    if body is None:
        return
    if (over := field(loop, "right")) is not None:
        given = arguments(over) if text_of(callee(over)) == "range" else []
        step = text_of(given[2]) if len(given) == 3 else "1"
        end = given[1 if len(given) > 1 and step == "1" else 0] if given else None
        if step in ("1", "-1") and (length := _length(source, end)):
            beyond = length[1] - 1 if step == "1" else length[1]
            yield IndexRange(over, body, text_of(field(loop, "left")), length[0], beyond)
        return
    test, step = syntax.condition(loop), text_of(field(loop, "increment")).replace(" ", "")
    if test is not None and test.type == "expression_statement":
        test = first_part(test)
    starts = {text_of(syntax.target(each)): syntax.value(each) for each in parts(field(loop, "initializer"))}
    for comparison, index, relation, limit in _relations(test):
        is_by_ones = "++" in step or step.endswith("+=1")
        if (relation == "<=" or (relation == "<" and is_by_ones)) and (length := _length(source, limit)):
            yield IndexRange(comparison, body, index, length[0], length[1] - 1 if relation == "<" else length[1])
        elif relation in (">", ">=") and "--" in step and (length := _length(source, starts.get(index))):
            yield IndexRange(field(loop, "initializer") or loop, body, index, *length)


def _checked(source: ParsedFile, branch: Node) -> Iterator[IndexRange]:
    """Finds a bounds check that lets an index equal to the length through."""
    test, body = syntax.condition(branch), field(branch, "consequence")
    if body is None or branch.parent is None or "len" not in text_of(test):
        return
    is_refusal = syntax.always_exits(body)
    for comparison, index, relation, limit in _relations(syntax.negated(test) or test):
        if (length := _length(source, limit)) is None or length[1] != 0:
            continue
        if relation == "<=" and not syntax.negated(test):
            yield IndexRange(comparison, body, index, *length)
        elif is_refusal and relation == ("<=" if syntax.negated(test) else ">"):
            yield IndexRange(comparison, branch.parent, index, *length)


def _relations(test: Node | None) -> Iterator[tuple[Node, str, str, Node]]:
    """Yields each comparison in a condition, with a variable put on the left."""
    if (test := unwrapped(test)) is None:
        return
    if syntax.operator(test) in ("and", "or", "&&", "||"):
        for side in parts(test):
            yield from _relations(side)
    elif test.type in COMPARISONS:
        children = [child for child in test.children if child.type != "comment"]
        for left, sign, right in zip(children[::2], children[1::2], children[2::2], strict=False):
            if sign.type in _MIRRORED:
                if left.type == "identifier":
                    yield test, text_of(left), sign.type, right
                if right.type == "identifier":
                    yield test, text_of(right), _MIRRORED[sign.type], left


def _overrun(source: ParsedFile, indices: IndexRange) -> Iterator[Finding]:
    for access in source.nodes(SUBSCRIPTS, indices.body):
        base, added = _offset(index_of(access))
        if (text_of(owner(access)), text_of(base)) != (indices.sequence, indices.index):
            continue
        if indices.beyond + added < 0 or _is_guarded(source, indices, access):
            continue
        if indices.beyond < 0 and not _must_fail(source, indices, access):
            continue
        yield source.finding(
            indices.bound,
            "off_by_one",
            "MEDIUM" if indices.beyond < 0 else "HIGH",
            f"{code(indices.bound)} lets {code(access)} on line {first_line(access)} run past the end.",
            f"Tighten the bound, so that the index stays below the length of `{indices.sequence}`.",
        )
        return


def _must_fail(source: ParsedFile, indices: IndexRange, access: Node) -> bool:
    """Whether a look ahead fails at the last item. Another test may prevent it, and a script may expect `undefined`."""
    is_joined = syntax.operator(syntax.user_of(indices.bound)[1]) in ("and", "&&")
    if is_joined or syntax.is_conditional(access):
        return False
    if not source.is_script:
        return True
    use, user = syntax.user_of(access)
    is_dereferenced = owner(user) == use and field(user, "optional_chain") is None
    return is_dereferenced or syntax.operator(user) in ("+", "-", "*", "/", "+=", "-=", *_MIRRORED)


def _is_guarded(source: ParsedFile, indices: IndexRange, access: Node) -> bool:
    if syntax.is_caught(access, "IndexError", "KeyError") or _is_resized(source, indices.sequence, indices.body):
        return True
    is_check = indices.bound.type in COMPARISONS and syntax.contains(indices.body, indices.bound)
    if (is_check and access.start_byte < indices.bound.end_byte) or _is_stored(source, access):
        return True
    is_counter = indices.bound.type not in COMPARISONS or source.uses(indices.index, indices.bound)
    if is_counter and any(write.end_byte <= access.start_byte for write in source.writes(indices.index, indices.body)):
        return True
    choice = syntax.enclosing(access, syntax.CHOICES) or access  # Python writes its condition after its value.
    for comparison in source.nodes(COMPARISONS, indices.body):
        is_earlier = comparison.end_byte <= access.start_byte or syntax.contains(choice, comparison)
        sides = [text_of(_offset(side)[0]) for side in parts(comparison)]
        is_relation = re.search("[<>=]", syntax.operator(comparison)) and "0" not in sides
        if is_earlier and is_relation and indices.index in sides and not syntax.contains(comparison, indices.bound):
            return True
    return False
