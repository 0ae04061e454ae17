"""Finds where a function changes state that it shares with others, and whether it holds a lock there."""

from __future__ import annotations

import re
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.syntax import CALLS, SUBSCRIPTS, callee, last_name, owner
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import field, parts

_LOCK = re.compile(
    r"(?i)(?<![bc])lock|mutex|semaphore|\b_?sem\b|cond|_cv\b|\bcv\b|exclusive|guard|synchroni[sz]ed|atomic"
)
# Closing or resetting a second time does no harm.
_RESETS = (*syntax.NULLS, "False", "false", "0", '""', 'b""', "[]", "{}")
_STORES = ("set", "add", "append", "push", "pop", "remove", "popleft")


@dataclass(frozen=True)
class StateChange:
    node: Node
    state: str
    """Such as `counter`, `self.total` or, for `cache[key] = value`, `cache`."""
    is_given: bool
    """Whether it belongs to an argument, which the caller may well not share."""


def changes(source: ParsedFile, function: Node) -> list[StateChange]:
    """Lists the function's changes to state that outlives the call, in source order."""
    found, given = [], syntax.parameters(function).keys() - {"self", "cls"}
    for node in source.own(syntax.WRITES | CALLS, function):
        is_call = node.type in CALLS
        if node.type == "variable_declarator" or (is_call and not _is_store(node)):
            continue
        written = state = owner(callee(node)) if is_call else syntax.target(node)
        while state is not None and state.type in SUBSCRIPTS:
            state = owner(state)
        if state is not None and _is_shared(source, function, state, is_rebound=not is_call and state == written):
            found.append(StateChange(node, text_of(state), text_of(state).partition(".")[0] in given))
    return found


def _is_store(call: Node) -> bool:
    name = last_name(callee(call))
    return name in _STORES and (name != "set" or len(syntax.arguments(call)) == 2)  # An event's `set` takes none.


def _is_shared(source: ParsedFile, function: Node, state: Node, *, is_rebound: bool) -> bool:
    base = state
    while (outer := owner(base)) is not None:
        base = outer
    name = text_of(base)
    if name in ("self", "this", "cls"):
        return base != state and "local" not in text_of(state)
    if base.type != "identifier" or "local" in name:
        return False
    if any(source.uses(name, each) for each in source.own(syntax.DECLARED_OUTER, function)):
        return True
    if base == state and is_rebound and not source.is_script:
        return False
    declared = source.declaration(base)
    if declared is None:
        return name[:1].isupper()  # A class's own attribute.
    if name in syntax.parameters(function):
        return not (base == state and is_rebound)
    return not syntax.contains(function, declared)


def is_locked(source: ParsedFile, node: Node) -> bool:
    for each in syntax.ancestors(node):
        if each.type == "with_statement":
            guard = text_of(parts(each)[0])
            names = re.findall(r"[\w.]+", guard)
            if _LOCK.search(guard) or any(_LOCK.search(text_of(write)) for n in names for write in source.writes(n)):
                return True
        elif each.type == "decorated_definition":
            if _LOCK.search(" ".join(map(text_of, parts(each)[:-1]))):
                return True
        elif each.type in CALLS and _LOCK.search(text_of(field(each, "function"))):
            return True
    return bool(re.search(r"\.(acquire|lock)\w*\(", source.before(node)))


def earlier_read(source: ParsedFile, function: Node, change: StateChange) -> Node | None:
    """Finds the read of the state that the new value is computed from, directly or through a variable."""
    if last_name(callee(change.node)) not in ("", "set"):  # Adding to a collection overwrites nothing.
        return None
    stored = field(change.node, "arguments") or syntax.value(change.node)
    written = syntax.target(change.node)
    key = text_of(syntax.index_of(written)) if written is not None else ""
    if change.node.type in syntax.UPDATES or (source.uses(change.state, stored) and key in text_of(stored)):
        return change.node
    for write in source.own(syntax.BINDINGS, function):
        name = syntax.target(write)
        is_earlier = write.end_byte <= change.node.start_byte and name is not None and name.type == "identifier"
        if is_earlier and source.uses(change.state, syntax.value(write)) and source.uses(text_of(name), stored):
            return write if _is_worked_from(source, write, change, stored) else None
    return None


def _is_worked_from(source: ParsedFile, read: Node, change: StateChange, stored: Node | None) -> bool:
    """Whether the stored value derives from the read, and is not a reassigned variable or a restored copy."""
    name = text_of(syntax.target(read))
    later = [each for each in source.writes(name, source.scope(read)) if each != read]
    if not later:
        return (text_of(stored), text_of(syntax.value(read))) != (name, change.state)
    return all(each.type in syntax.UPDATES or source.uses(name, syntax.value(each)) for each in later)


def earlier_check(source: ParsedFile, function: Node, change: StateChange) -> Node | None:
    """Finds the last test of the state that decides whether the change is made."""
    if text_of(syntax.value(change.node)) in _RESETS:
        return None
    for branch in reversed(source.own(syntax.BRANCHES, function)):
        test, body = syntax.condition(branch), field(branch, "consequence")
        if test is None or test.end_byte > change.node.start_byte:
            continue
        is_gate = syntax.always_exits(body) and syntax.contains(branch.parent, change.node)
        if (is_gate or syntax.contains(branch, change.node)) and source.uses(change.state, test):
            return test
    return None
