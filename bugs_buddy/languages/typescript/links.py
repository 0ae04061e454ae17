"""Reads what a file imports and exports, whether it is an ES module or CommonJS."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from dataclasses import field as with_default

from cachetools import LRUCache, cached
from tree_sitter import Node

from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.syntax import bound_names, field, has_keyword, parts, tree_of, unquoted, unwrapped

WHOLE = "*"
"""Stands in place of a name for the whole module."""


@dataclass(frozen=True)
class Link:
    specifier: str
    """The module that the name comes from. It is empty for a name that the file declares itself."""
    name: str
    """The name in that module, or WHOLE for the module itself."""


@dataclass
class Links:
    imports: dict[str, Link] = with_default(default_factory=dict)
    """Maps each local name to its import, which may be a top-level `require`."""
    exports: dict[str, Link] = with_default(default_factory=dict)
    """Maps each exported name to its source. `module.exports = f` and `export = f` export WHOLE."""
    stars: list[str] = with_default(default_factory=list)
    """The specifiers of `export * from`."""
    is_esm: bool = False


@cached(LRUCache(4096), key=lambda path, file: (path.rpartition(".")[2], file.digest), condition=threading.Condition())
def links_of(path: str, file: File) -> Links:
    links = Links()
    for statement in parts(tree_of(path, file)):
        if statement.type == "import_statement":
            _add_import(statement, links)
        elif statement.type == "export_statement":
            _add_export(statement, links)
        elif statement.type in ("lexical_declaration", "variable_declaration"):
            for declarator in parts(statement):
                _add_require(declarator, links)
        elif statement.type == "expression_statement":
            _add_assigned_export(next(iter(parts(statement)), None), links)
    return links


def required(node: Node | None) -> str | None:
    """Returns the specifier if the node is `require("...")`."""
    node = unwrapped(node)
    if node is None or node.type != "call_expression" or text_of(field(node, "function")) != "require":
        return None
    arguments = parts(field(node, "arguments"))
    return unquoted(arguments[0]) if arguments and arguments[0].type == "string" else None


def _add_import(statement: Node, links: Links) -> None:
    specifier = unquoted(field(statement, "source"))
    for clause in parts(statement):
        if clause.type == "import_require_clause":
            links.imports[text_of(parts(clause)[0])] = Link(unquoted(field(clause, "source")), WHOLE)
            return
        for each in parts(clause) if clause.type == "import_clause" else ():
            if each.type == "identifier":
                links.imports[text_of(each)] = Link(specifier, "default")
            elif each.type == "namespace_import":
                links.imports[text_of(parts(each)[0])] = Link(specifier, WHOLE)
            else:
                for name, alias in _names_and_aliases(each):
                    links.imports[alias] = Link(specifier, name)
    links.is_esm = True


def _add_export(statement: Node, links: Links) -> None:
    specifier, declared = unquoted(field(statement, "source")), field(statement, "declaration")
    last = next(reversed(parts(statement)), None)
    if has_keyword(statement, "="):
        links.exports[WHOLE] = Link("", text_of(last))
        return
    links.is_esm = True
    if has_keyword(statement, "default"):
        links.exports["default"] = _link_to(declared or field(statement, "value"), "default")
    elif declared is not None:
        declared = parts(declared)[0] if declared.type == "ambient_declaration" and parts(declared) else declared
        names = [name for each in parts(declared) for name in bound_names(field(each, "name"))]
        own = text_of(field(declared, "name")).partition(".")[0]
        links.exports |= {name: Link("", name) for name in ([own] if own else names)}
    elif has_keyword(statement, "*"):
        links.stars.append(specifier)
    for clause in parts(statement):
        if clause.type == "namespace_export":
            links.exports[unquoted(clause.children[-1])] = Link(specifier, WHOLE)
        elif clause.type == "export_clause":
            links.exports |= {alias: Link(specifier, name) for name, alias in _names_and_aliases(clause)}


def _names_and_aliases(clause: Node) -> list[tuple[str, str]]:
    return [(name := unquoted(field(each, "name")), unquoted(field(each, "alias")) or name) for each in parts(clause)]


def _add_require(declarator: Node, links: Links) -> None:
    name, link = field(declarator, "name"), _link_to(field(declarator, "value"), "")
    if name is None or not link.specifier:
        return
    if name.type == "identifier":
        links.imports[text_of(name)] = link
    for each in parts(name) if name.type == "object_pattern" else ():
        for local in bound_names(each)[:1]:
            links.imports[local] = Link(link.specifier, unquoted(field(each, "key")) or local)


def _add_assigned_export(node: Node | None, links: Links) -> None:
    if node is None or node.type != "assignment_expression":
        return
    left, value = text_of(field(node, "left")).removeprefix("module."), unwrapped(field(node, "right"))
    _add_assigned_export(value, links)
    if left.startswith("exports."):
        name = left.removeprefix("exports.")
        links.exports[name] = _link_to(value, name, by_own_name=False)
    elif left == "exports" and value is not None and value.type == "object":
        for each in parts(value):
            if each.type != "spread_element":
                name = unquoted(field(each, "key") or field(each, "name") or each)
                links.exports[name] = _link_to(field(each, "value"), name, by_own_name=False)
            elif specifier := required(parts(each)[0]):
                links.stars.append(specifier)
    elif left == "exports":
        links.exports[WHOLE] = _link_to(value, "default")


def _link_to(value: Node | None, default_name: str, *, by_own_name: bool = True) -> Link:
    """Returns what an expression refers to. A local name is spelled as `declarations` spells it."""
    value = unwrapped(value)
    if specifier := required(value):
        return Link(specifier, WHOLE)
    if specifier := required(field(value, "object")):
        return Link(specifier, text_of(field(value, "property")))
    if value is not None and value.type == "identifier":
        return Link("", text_of(value))
    return Link("", (text_of(field(value, "name")) if by_own_name else "") or default_name)
