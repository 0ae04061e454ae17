"""Splits a TypeScript or JavaScript file into chunks."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.scan.chunks import WORD, Chunk
from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import first_line, last_line, text_of
from bugs_buddy.languages.typescript.declarations import Declaration, declarations
from bugs_buddy.languages.typescript.links import required
from bugs_buddy.languages.typescript.nodes import VARIABLE_DECLARATIONS, declared_names
from bugs_buddy.languages.typescript.syntax import FUNCTIONS, bound_names, field, parts, tree_of, unquoted, walk

_NAMES = frozenset({"identifier", "type_identifier", "shorthand_property_identifier"})
_ATTRIBUTES = frozenset({"property_identifier", "private_property_identifier", "shorthand_property_identifier_pattern"})
_ONLY_EXPORTS = re.compile(r"(module\.)?exports(\.[\w$]+)?\s*=[\s\w$,:{}]*;?")
_TYPE_IN_A_COMMENT = re.compile(r"@\w+\s+\{(.*)\}")
_TYPEDEF = re.compile(r"@(?:typedef|callback)\s+(?:\{.*\}\s*)?([\w$]+)")


def script_chunks(path: str, file: File) -> list[Chunk]:
    root = tree_of(path, file)
    declared = [each for each in declarations(root).values() if each.reach or each.is_method]
    top: list[Chunk] = []
    for statement in root.named_children:
        if statement.type == "comment":
            if types := _TYPEDEF.findall(text := text_of(statement)):
                top.append(Chunk(0, 0, text, set(types), _types_in(text)))
        elif not _only_imports_or_exports(statement):
            inside = [each for each in declared if statement.start_byte <= each.node.start_byte < statement.end_byte]
            top += _statement(statement, inside)
    return top


def _only_imports_or_exports(statement: Node) -> bool:
    if statement.type == "export_statement":
        return not (field(statement, "declaration") or field(statement, "value"))
    if statement.type in VARIABLE_DECLARATIONS:
        return all(required(field(each, "value")) for each in parts(statement))
    text = text_of(statement)
    is_list = _ONLY_EXPORTS.fullmatch(text) and not re.search(r"[:=]\s*(\d|true|false|null)", text)
    return statement.type == "import_statement" or bool(is_list)


def _statement(statement: Node, inside: list[Declaration]) -> Iterator[Chunk]:
    """Yields the chunks of a top-level statement. The methods of its classes and objects are chunks of their own."""
    members = [each for each in inside if not each.is_class and each.whole.parent != statement.parent]
    members = [each for each in members if each.whole.type not in (*VARIABLE_DECLARATIONS, "variable_declarator")]
    chunk = _chunk(statement, _comment_above(statement), [each.whole for each in members])
    for each in members:
        chunk.members.append(member := _chunk(each.whole, each.comment, []))
        name = each.name.rpartition(".")[2]
        member.owner, member.binds, member.is_implicit = chunk, {name}, name in ("constructor", "toString", "valueOf")
        member.is_object_member = name != each.name and getattr(each.whole.parent, "type", "") == "object"
        if name == each.name:  # It is in an exported object, and can be imported alone.
            member.owner = chunk if re.search(r"\bthis\b", member.text) else None
            yield member
    chunk.binds = {*_bound(statement), *(each.name.partition(".")[0] for each in inside if each not in members)}
    is_call = statement.type == "expression_statement" and parts(statement)[0].type == "call_expression"
    chunk.is_implicit = not chunk.binds or is_call or statement.has_error
    yield chunk


def _chunk(node: Node, comment: str, separate: list[Node]) -> Chunk:
    text = text_of(node)
    for each in separate:
        text = text.replace(text_of(each), "", 1)
    if separate:
        text = re.sub(r"/\*.*?\*/|^\s*//.*?$|[\s,]+", "", text, flags=re.S | re.M)
    chunk = Chunk(first_line(node), last_line(node), f"{comment}\n{text}", names=_types_in(comment))
    pending = [(node, frozenset[str]())]
    while pending:
        each, local = pending.pop()
        if each.type in FUNCTIONS:
            local |= set(_locals(each))
        if each.type in _NAMES and (text_of(each) not in local or each.type == "type_identifier"):
            chunk.names.add(text_of(each))
        elif each.type in _ATTRIBUTES:
            chunk.attributes.add(text_of(each))
        elif each.type == "nested_type_identifier":
            chunk.attributes.add(text_of(field(each, "name")))
        elif each.type == "call_expression" and text_of(field(each, "function")) in ("require", "import"):
            chunk.imports += map(unquoted, parts(field(each, "arguments"))[:1])
        pending += [(child, local) for child in each.named_children if child not in separate]
    return chunk


def _locals(function: Node) -> Iterator[str]:
    """Yields the names that are local throughout a function. One in an inner block hides a name only there."""
    yield from bound_names(field(function, "parameters") or field(function, "parameter"))
    for statement in parts(field(function, "body")):
        if statement.type in VARIABLE_DECLARATIONS:
            yield from declared_names(statement)


def _bound(statement: Node) -> Iterator[str]:
    if statement.type == "export_statement" and field(statement, "value"):
        yield "default"
    node = field(statement, "declaration") or statement
    if node.type in ("ambient_declaration", "expression_statement"):
        node = next(iter(parts(node)), node)
    if names := declared_names(node):
        yield from (name.partition(".")[0] for name in names)
    elif statement.type == "expression_statement":  # `table[key] = value` and `table.set(key, value)` alter table.
        words = WORD.findall(re.sub(r"^(module\.)?exports\b", "", text_of(field(node, "left") or node)))
        keys = (field(each, "key") for each in walk(node) if each.type == "pair")
        yield from words[:1] or ["default", *map(unquoted, keys)]


def _comment_above(statement: Node) -> str:
    above = statement.prev_named_sibling
    return text_of(above) if above is not None and above.type == "comment" and text_of(above)[:3] == "/**" else ""


def _types_in(comment: str) -> set[str]:
    return {word for written in _TYPE_IN_A_COMMENT.findall(comment) for word in WORD.findall(written)}
