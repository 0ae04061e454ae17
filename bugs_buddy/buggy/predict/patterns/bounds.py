"""Indices and loops that run one past the end of a sequence, or stop one short of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.source import Source
from bugs_buddy.buggy.predict.patterns.syntax import (
    COMPARISONS,
    SUBSCRIPTS,
    arguments,
    callee,
    code,
    holds,
    index_of,
    owner,
)
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import field, parts, unwrapped

_LENGTH = re.compile(r"len\(([\w.\[\]]+)\)|([\w$.#\[\]]+)\.length")
_TAKES_EVERY_ITEM = r"([+*]= |\b(print|log|append|push)\(|if \(?){}"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Reach:
    """While `body` runs, `index` gets as high as the length of `sequence` plus `beyond`."""

    bound: Node
    body: Node
    index: str
    sequence: str
    beyond: int
    first: str = ""
    """Where a loop that counts upwards starts."""


def bounds(source: Source) -> Iterator[Finding]:
    measures = {text_of(syntax.target(each)) for each in source.nodes(syntax.BINDINGS) if b"len" in (each.text or b"")}
    for subscript in source.nodes(SUBSCRIPTS):
        yield from _at_the_length(source, subscript, measures)
    for loop in source.nodes(syntax.LOOPS):
        for reach in _counted(source, loop):
            yield from _overrun(source, reach)
            yield from _missed_end(source, reach)
    for branch in source.nodes(syntax.BRANCHES):
        for reach in _checked(source, branch):
            yield from _overrun(source, reach)


def _offset(node: Node | None) -> tuple[Node | None, int]:
    """`x` and -1 of `x - 1`."""
    node = unwrapped(node)
    if node is not None and node.type in ("binary_operator", "binary_expression"):
        sign, number = syntax.operator(node), text_of(field(node, "right"))
        if sign in "+-" and number.isdecimal():
            return unwrapped(field(node, "left")), int(sign + number)
    return node, 0


def _length(source: Source, node: Node | None) -> tuple[str, int] | None:
    """`xs` and 1 of `len(xs) + 1`, also through a variable."""
    base, added = _offset(node)
    held, more = _offset(source.constant(base))
    if not (match := _LENGTH.fullmatch(text_of(held))):
        return None
    sequence = match[1] or match[2]
    # A length that was noted earlier is stale once the sequence has changed.
    is_stale = held != base and held is not None and _is_resized(source, sequence, source.scope(held), held.end_byte)
    return None if is_stale else (sequence, added + more)


def _is_resized(source: Source, sequence: str, within: Node, after: int = 0) -> bool:
    return any(
        syntax.last_name(user := syntax.user_of(use)[1]) in ("append", "push", "extend", "insert", "unshift", "splice")
        or (user.type in syntax.WRITES and syntax.target(user) == use)
        for use in source.mentions(sequence, within, after)
    )


def _at_the_length(source: Source, subscript: Node, measures: set[str]) -> Iterator[Finding]:
    index, sequence = index_of(subscript), text_of(owner(subscript))
    if "len" not in text_of(index) and text_of(index) not in measures:
        return
    held = source.constant(index)
    if held != index and held is not None and _may_have_grown(source, sequence, held, subscript):
        return
    if held is None or _is_stored(source, subscript) or syntax.is_caught(subscript, "IndexError", "KeyError"):
        return
    is_random = text_of(callee(held)) in ("random.randint", "randint")  # Its upper end is included.
    length = _length(source, next(reversed(arguments(held)), None) if is_random else index)
    if length and length[0] == sequence and length[1] >= 0:
        description = f"{code(subscript)} reaches past the end: the last index is one less than the length."
        yield source.finding(
            subscript, "off_by_one", "HIGH", description, f"Subtract 1 from the length of `{sequence}`."
        )


def _may_have_grown(source: Source, sequence: str, measured: Node, access: Node) -> bool:
    """Noting the length is how to find the item that a later call adds."""
    calls = source.nodes(syntax.CALLS, source.scope(measured))
    between = (call for call in calls if measured.end_byte <= call.start_byte and call.end_byte <= access.start_byte)
    return any(source.uses(sequence.partition(".")[0], call) for call in between)


def _is_stored(source: Source, subscript: Node) -> bool:
    """That is how a script appends, and how a dict numbers its entries."""
    user = syntax.user_of(subscript)[1]
    is_list = source.is_script or not text_of(source.constant(owner(subscript))).startswith("[")
    return user.type in syntax.BINDINGS and syntax.target(user) == subscript and is_list


def _counted(source: Source, loop: Node) -> Iterator[Reach]:
    body = field(loop, "body") or loop.parent
    if body is None:
        return
    if (over := field(loop, "right")) is not None:
        if text_of(callee(over)) == "enumerate" and len(arguments(over)) == 1:
            counter = next(iter(parts(field(loop, "left"))), None)
            yield Reach(over, body, text_of(counter), text_of(arguments(over)[0]), -1)
        given = arguments(over) if text_of(callee(over)) == "range" else []
        step = text_of(given[2]) if len(given) == 3 else "1"
        if given and step in ("1", "-1") and (length := _length(source, given[len(given) > 1 and step == "1"])):
            first = "" if step == "-1" else text_of(given[0]) if len(given) > 1 else "0"
            yield Reach(over, body, text_of(field(loop, "left")), length[0], length[1] - (step == "1"), first)
        return
    test, step = syntax.condition(loop), text_of(field(loop, "increment")).replace(" ", "")
    if test is not None and test.type == "expression_statement":
        test = next(iter(parts(test)), None)
    starts = {text_of(syntax.target(each)): syntax.value(each) for each in parts(field(loop, "initializer"))}
    for comparison, index, relation, limit in _relations(test):
        is_by_ones = not step or "++" in step or step.endswith("+=1")
        if relation in ("<", "<=") and (length := _length(source, limit)):
            if is_by_ones or relation == "<=":
                first = text_of(starts.get(index)) if is_by_ones and comparison == test else ""
                yield Reach(comparison, body, index, length[0], length[1] - (relation == "<"), first)
        elif relation == "<=" and limit.type == "identifier" and loop.type == "while_statement":
            yield from _bisected(source, comparison, body, text_of(limit))
        elif relation in (">", ">=") and "--" in step and (length := _length(source, starts.get(index))):
            yield Reach(field(loop, "initializer") or loop, body, index, *length)


def _bisected(source: Source, test: Node, body: Node, high: str) -> Iterator[Reach]:
    """A binary search whose upper end is both included and the length."""
    start = rf"\b{re.escape(high)} = (?:0, )?(?:{_LENGTH.pattern})(?=[;,\n]| *#)"
    if (match := re.search(start, source.before(test))) is not None:
        for write in source.nodes(syntax.BINDINGS, body):
            if source.uses(high, syntax.value(write)) and re.search(r"/ ?2|>> ?1", text_of(write)):
                yield Reach(test, body, text_of(syntax.target(write)), match[1] or match[2], 0)


def _checked(source: Source, branch: Node) -> Iterator[Reach]:
    """A check of an index that lets the length itself through."""
    test, body = syntax.condition(branch), field(branch, "consequence")
    if body is None or branch.parent is None or "len" not in text_of(test):
        return
    is_refusal = syntax.always_exits(body)
    for comparison, index, relation, limit in _relations(syntax.negated(test) or test):
        if (length := _length(source, limit)) is None or length[1] != 0:
            continue
        if relation == "<=" and not syntax.negated(test):
            yield Reach(comparison, body, index, *length)
        elif is_refusal and relation == ("<=" if syntax.negated(test) else ">"):
            yield Reach(comparison, branch.parent, index, *length)


def _relations(test: Node | None) -> Iterator[tuple[Node, str, str, Node]]:
    """Each comparison in a condition, with a variable put on the left."""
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


def _accesses(source: Source, reach: Reach) -> Iterator[tuple[Node, int]]:
    for subscript in source.nodes(SUBSCRIPTS, reach.body):
        base, added = _offset(index_of(subscript))
        if text_of(owner(subscript)) == reach.sequence and text_of(base) == reach.index:
            yield subscript, added
    for call in source.nodes(syntax.CALLS, reach.body) if source.is_script else ():
        if text_of(callee(call)) in (f"{reach.sequence}.charAt", f"{reach.sequence}.charCodeAt"):
            base, added = _offset(next(iter(arguments(call)), None))
            if text_of(base) == reach.index:
                yield call, added


def _overrun(source: Source, reach: Reach) -> Iterator[Finding]:
    for access, added in _accesses(source, reach):
        if reach.beyond + added < 0 or _is_guarded(source, reach, access):
            continue
        # A script that looks ahead gets `undefined`, which it often expects.
        is_lookahead = source.is_script and reach.beyond < 0
        if is_lookahead and not (reach.first and _needs_a_value(access)):
            continue
        yield source.finding(
            reach.bound,
            "off_by_one",
            "MEDIUM" if reach.beyond < 0 else "HIGH",  # Another test may keep a look ahead from the last item.
            f"{code(reach.bound)} lets {code(access)} on line {first_line(access)} run past the end.",
            f"Tighten the bound, so that the index stays below the length of `{reach.sequence}`.",
        )
        return


def _needs_a_value(access: Node) -> bool:
    use, user = syntax.user_of(access)
    is_dereferenced = owner(user) == use and field(user, "optional_chain") is None
    return is_dereferenced or syntax.operator(user) in ("+", "-", "*", "/", "+=", "-=", *_MIRRORED)


def _is_guarded(source: Source, reach: Reach, access: Node) -> bool:
    if syntax.is_caught(access, "IndexError", "KeyError") or _is_resized(source, reach.sequence, reach.body):
        return True
    is_check = reach.bound.type in COMPARISONS and holds(reach.body, reach.bound)
    if (is_check and access.start_byte < reach.bound.end_byte) or (source.is_script and _is_stored(source, access)):
        return True
    is_counter = reach.bound.type not in COMPARISONS or source.uses(reach.index, reach.bound)
    if is_counter and any(write.end_byte <= access.start_byte for write in source.writes(reach.index, reach.body)):
        return True
    choice = syntax.enclosing(access, syntax.CHOICES) or access  # Python writes its condition after its value.
    for comparison in source.nodes(COMPARISONS, reach.body):
        is_earlier = comparison.end_byte <= access.start_byte or holds(choice, comparison)
        sides = [text_of(_offset(side)[0]) for side in parts(comparison)]
        is_relation = re.search("[<>=]", syntax.operator(comparison)) and "0" not in sides
        if is_earlier and is_relation and reach.index in sides and not holds(comparison, reach.bound):
            return True
    return False


def _missed_end(source: Source, reach: Reach) -> Iterator[Finding]:
    """Only where the index serves for nothing but `xs[i]`, and nothing else looks at the item that is left out."""
    if (reach.first, reach.beyond) not in (("1", -1), ("0", -2)):
        return
    accesses = [access for access, added in _accesses(source, reach) if not added]
    scope, uses = source.scope(reach.bound), list(source.mentions(reach.index, reach.body))
    others = [use for use in source.mentions(reach.sequence, scope) if not any(holds(each, use) for each in accesses)]
    is_read_elsewhere = any(owner(syntax.user_of(use)[1]) == use and not holds(reach.bound, use) for use in others)
    is_summed = any(
        re.search(_TAKES_EVERY_ITEM.format(re.escape(text_of(each))), text_of(reach.body)) for each in accesses
    )
    if is_summed and len(uses) == len(accesses) and not is_read_elsewhere and "arg" not in reach.sequence:
        end = "first" if reach.first == "1" else "last"
        description = f"The loop leaves out the {end} item of `{reach.sequence}`, and nothing else reads it."
        advice = f"Loop over the whole of `{reach.sequence}`, unless its {end} item is meant to be skipped."
        yield source.finding(reach.bound, "off_by_one", "LOW", description, advice)
