"""Finds where an identifier is written in a Python file, and what syntax surrounds it. It resolves nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.parsing import parse, text_of


def identifiers(workspace: Workspace, path: str, name: str) -> Iterator[Node]:
    """Yields each occurrence of a name in a file, in order. Comments and strings are skipped."""
    text = workspace.files[path].text or ""
    if name not in text:
        return
    root, wanted = parse(text), name.encode()
    for match in re.finditer(rb"(?<!\w)" + re.escape(wanted) + rb"(?!\w)", text.encode()):
        node = root.descendant_for_byte_range(*match.span())
        if node is not None and node.type == "identifier" and node.text == wanted:
            yield node


def is_attribute(name: Node) -> bool:
    """Whether the name follows a dot."""
    return name.parent is not None and name.parent.child_by_field_name("attribute") == name


def dotted(name: Node) -> str:
    return text_of(name.parent if is_attribute(name) else name)


def alias_of(name: Node) -> Node | None:
    """Returns the `b` of `import a as b`, given the `a`."""
    holder = name.parent.parent if name.parent else None
    return holder.child_by_field_name("alias") if holder is not None and holder.type == "aliased_import" else None


def defines_member(name: Node) -> bool:
    """Whether it names a method, a class's variable or an attribute of `self` that is assigned here."""
    target = name.parent if is_attribute(name) else name
    holder = target.parent if target else None
    if holder is None or target not in (holder.child_by_field_name("left"), holder.child_by_field_name("name")):
        return False
    if is_attribute(name):
        return holder.type == "assignment" and dotted(name).startswith(("self.", "cls."))
    scope = holder.parent
    while scope is not None and not scope.type.endswith(("function_definition", "class_definition")):
        scope = scope.parent
    is_binding = holder.type in ("assignment", "function_definition", "class_definition")
    return is_binding and scope is not None and scope.type == "class_definition"
