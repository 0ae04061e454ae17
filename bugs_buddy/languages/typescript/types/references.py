"""The places where a body mentions a variable or a field."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, bound_names, field, parts, walk
from bugs_buddy.languages.typescript.types.scopes import outwards


def references(binding: Node) -> Iterator[Node]:
    """Up to where the name is given another value for good."""
    name = text_of(binding)
    around = (each for each in outwards(binding) if each.type in {*FUNCTIONS, "statement_block", "for_in_statement"})
    region = next(around, None)
    body = field(region, "body") or region
    pending, end = [body] if body else [], body.end_byte if body else 0
    while pending:
        node = pending.pop()
        if node.start_byte >= end or name.encode() not in (node.text or b"") or (node != body and _hides(node, name)):
            continue
        if node.type in ("identifier", "shorthand_property_identifier") and text_of(node) == name and node != binding:
            yield node
        is_replaced = node.type == "assignment_expression" and text_of(field(node, "left")) == name
        if is_replaced and node.parent and node.parent.parent == body:
            end = (
                end
                if re.match(rf"{re.escape(name)}\s*(\|\||\?\?|={{2,3}})", text_of(field(node, "right")))
                else node.end_byte
            )
        pending += reversed(node.named_children)


def _hides(node: Node, name: str) -> bool:
    if node.type in FUNCTIONS:
        return name in bound_names(field(node, "parameters") or field(node, "parameter"))
    if node.type == "for_in_statement":
        return name in bound_names(field(node, "left"))
    declarations = (each for each in parts(node) if each.type == "lexical_declaration")
    return any(name in bound_names(field(one, "name")) for each in declarations for one in parts(each))


def same_field(target: Node) -> Iterator[Node]:
    """After `this.rate = rate`, the class's uses of `this.rate` tell of `rate`."""
    if text_of(field(target, "object")) == "this":
        owner = next((each for each in outwards(target) if each.type in CLASSES or each.type == "program"), target)
        yield from (e for e in walk(owner) if e.type == "member_expression" and e.text == target.text and e != target)
