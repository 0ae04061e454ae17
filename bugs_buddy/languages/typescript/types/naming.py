"""Chooses the name by which a generated input refers to a class or an enum."""

from __future__ import annotations

from itertools import count

from bugs_buddy.languages.typescript.nodes import kind_of, name_of, outwards
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS
from bugs_buddy.languages.typescript.types.index import NAMESPACES, Definition, Index, Scope
from bugs_buddy.languages.typescript.types.model import BUILTINS
from bugs_buddy.languages.typescript.types.reader import Reader

_RESERVED = (*BUILTINS, "Map", "Set", "Promise")


def runtime_name(reader: Reader, found: Definition) -> str | None:
    """Returns a name that clashes with nothing in the function's file, and records it in `reader.names`.

    Returns None for a declaration that an input can't refer to, such as one inside a function.
    """
    index = reader.index
    own = None if found.is_ambient else _name_in_file(index, found)
    if own is None:
        return None
    first, dot, rest = own.partition(".")
    stem, home = first.replace("default", "Default"), Scope(reader.home, index.root(reader.home))
    for alias in (stem if at == 1 else f"{stem}{at}" for at in count(1)):
        at_home = [each for each in index.find(alias, home) if each.comment is None]
        is_used = bool(at_home) or alias in index.links(reader.home).imports or alias in _RESERVED
        is_this = alias == first and any(found.path in (each.path, index.script_for(each.path)) for each in at_home)
        if (is_this or not is_used) and reader.names.setdefault(alias, (found.path, first)) == (found.path, first):
            break
    return alias + dot + rest


def _name_in_file(index: Index, found: Definition) -> str | None:
    if found.node.type in CLASSES | FUNCTIONS:
        declaration = index.declaration_of(found.path, found.node)
        return declaration.name if declaration and declaration.reach else None
    names = [name_of(found.node)]
    inner = found.node
    for node in outwards(found.node.parent):
        if node.type == "statement_block":
            if kind_of(node.parent) not in NAMESPACES or inner.type != "export_statement":
                return None
            names.insert(0, name_of(node.parent))
        inner = node
    return ".".join(names)
