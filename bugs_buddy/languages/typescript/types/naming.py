"""What to call a class or an enum in the source of an input."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.kinds import BUILTINS
from bugs_buddy.languages.typescript.syntax import CLASSES, FUNCTIONS, field
from bugs_buddy.languages.typescript.types.scopes import NAMESPACES, Found, Scope, outwards

if TYPE_CHECKING:
    from bugs_buddy.languages.typescript.types.reading import Reader

_RESERVED = (*BUILTINS, "Map", "Set", "Promise")


def runtime_name(reader: Reader, found: Found) -> str | None:
    """It is entered in `reader.names`. None for what is out of reach, inside a function."""
    own = _name_in_file(reader, found)
    if own is None:
        return None
    first, dot, rest = own.partition(".")
    stem, home = first.replace("default", "Default"), Scope(reader.home, reader.index.root(reader.home))
    for alias in (stem if at == 1 else f"{stem}{at}" for at in count(1)):
        at_home = [each for each in reader.index.find(home, alias) if each.comment is None]
        is_used = bool(at_home) or reader.index.is_imported(reader.home, alias) or alias in _RESERVED
        is_this = alias == first and any(found.path in (e.path, reader.index.described_by(e.path)) for e in at_home)
        if (is_this or not is_used) and reader.names.setdefault(alias, (found.path, first)) == (found.path, first):
            break
    return alias + dot + rest


def _name_in_file(reader: Reader, found: Found) -> str | None:
    if found.node.type in CLASSES | FUNCTIONS:
        every = reader.index.declarations(found.path).values()
        return next((each.name for each in every if each.node == found.node and each.reach), None)
    names = [text_of(field(found.node, "name"))]
    inner = found.node
    for node in outwards(found.node.parent):
        if node.type == "statement_block":
            if node.parent is None or node.parent.type not in NAMESPACES or inner.type != "export_statement":
                return None
            names.insert(0, text_of(field(node.parent, "name")))
        inner = node
    return ".".join(names)
