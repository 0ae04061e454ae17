"""Which declarations a name in a type refers to."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from dataclasses import field as with_default
from functools import cache, cached_property

from cachetools import LRUCache, cached
from tree_sitter import Node

from bugs_buddy.core.layout import SCRIPT_SUFFIXES
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.parsing import text_of
from bugs_buddy.languages.typescript.declarations import Declaration, declarations
from bugs_buddy.languages.typescript.kinds import Type
from bugs_buddy.languages.typescript.links import WHOLE, links_of
from bugs_buddy.languages.typescript.resolving import resolver
from bugs_buddy.languages.typescript.syntax import field, has_keyword, parts, tree_of
from bugs_buddy.languages.typescript.types.jsdoc import typedefs

NAMESPACES = ("internal_module", "module")
_AROUND = ("export_statement", "ambient_declaration", "expression_statement")
_VARIABLES = ("lexical_declaration", "variable_declaration")
_DECLARATION_FILE = re.compile(r"\.d\.[cm]?ts$")
_MODULE = re.compile(rb"^\W{0,3}(import|export)\b", re.MULTILINE)
# A project's global of such a name only adds to the platform's.
_PLATFORM = re.compile(
    r"Window|Document|Navigator|Request|Response|Headers|Console|NodeJS|Express|JSX|\w*Element|Event"
)


@dataclass(frozen=True)
class Scope:
    path: str
    node: Node
    """Names are looked up outwards from here."""
    bound: Mapping[str, Type] = with_default(default_factory=dict)
    """Type arguments, and `this`."""
    is_lenient: bool = False
    """Outside TypeScript, people also write `int`, `str` and `array`."""

    def binding(self, bound: Mapping[str, Type]) -> Scope:
        return Scope(self.path, self.node, {**self.bound, **bound}, self.is_lenient)


@dataclass(frozen=True)
class Found:
    path: str
    node: Node
    """A declaration, or the root of a module."""
    comment: Node | None = None
    """Where a `@typedef` is. Its `node` is in a tree of its own."""

    @property
    def scope(self) -> Scope:
        return Scope(self.path, self.comment or self.node, is_lenient=self.comment is not None)


def outwards(node: Node | None) -> Iterator[Node]:
    while node is not None:
        yield node
        node = node.parent


def is_ambient(found: Found) -> bool:
    """It is only described: nothing of this name runs."""
    is_declared = any(each.type == "ambient_declaration" for each in outwards(found.node))
    return is_declared or bool(_DECLARATION_FILE.search(found.path))


class Index:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resolver = workspace, resolver(workspace)
        self.root, self.declarations = cache(self._root), cache(self._declarations)
        self._table = cache(self._declared_in)

    def find(self, scope: Scope, dotted: str) -> list[Found]:
        """A name can be several declarations: a value and a type, overloads, or interfaces that merge."""
        first, *rest = dotted.split(".")
        blocks = (each for each in outwards(scope.node) if each.type in ("statement_block", "program"))
        found = next(filter(None, (self._table(scope.path, each).get(first) for each in blocks)), [])
        if link := links_of(scope.path, self._workspace.files[scope.path]).imports.get(first):
            own = [each for each in found if each.node.type != "variable_declarator"]
            found = own + self.imported(scope.path, link.specifier, link.name)
        return self.inside(found or self._in_top(scope.path, first), rest)

    def is_imported(self, path: str, dotted: str) -> bool:
        return dotted.partition(".")[0] in links_of(path, self._workspace.files[path]).imports

    def specifier(self, path: str, name: str) -> str:
        link = links_of(path, self._workspace.files[path]).imports.get(name)
        return link.specifier if link else ""

    def export_names(self, path: str, own: str) -> list[str]:
        exports = links_of(path, self._workspace.files[path]).exports
        return [name for name, link in exports.items() if link.name == own and not link.specifier]

    def find_global(self, dotted: str) -> list[Found]:
        first, *rest = dotted.split(".")
        return [] if _PLATFORM.fullmatch(first) else self.inside(self._globals.get(first, []), rest)

    def imported(self, importer: str, specifier: str, name: str) -> list[Found]:
        path = self._resolver.file(importer, specifier)
        return self.exported(path, name) if path and path.endswith(SCRIPT_SUFFIXES) else []

    def exported(self, path: str, name: str) -> list[Found]:
        found: list[Found] = []
        for each in filter(None, (self.description_of(path), path)):
            file, own = self._resolver.exported(each, name) or (each, name)
            found += [Found(file, self.root(file))] if own == WHOLE else self._in_top(file, own)
        return found

    def inside(self, found: list[Found], names: list[str]) -> list[Found]:
        for name in names:
            found = [member for each in found for member in self._members(each, name)]
        return found

    def description_of(self, path: str) -> str | None:
        """The .d.ts beside a JavaScript file."""
        other = re.sub(r"\.([cm]?)jsx?$", r".d.\1ts", path)
        return other if other != path and other in self._workspace.files else None

    def described_by(self, path: str) -> str | None:
        other = re.sub(r"\.d\.([cm]?)ts$", r".\1js", path)
        return other if other != path and other in self._workspace.files else None

    def _members(self, found: Found, name: str) -> list[Found]:
        if found.node.type == "program":
            return self.exported(found.path, name)
        if found.node.type == "statement_block":
            return self._table(found.path, found.node).get(name, [])
        if found.node.type not in NAMESPACES or (body := field(found.node, "body")) is None:
            return []
        if "." in (dotted := text_of(field(found.node, "name"))):  # namespace A.B {}
            return [Found(found.path, body)] if dotted.split(".")[1:] == [name] else []
        return self._table(found.path, body).get(name, [])

    def _in_top(self, path: str, name: str) -> list[Found]:
        if found := self._table(path, self.root(path)).get(name):
            return found
        declaration = self.declarations(path).get(name)  # Such as `exports.Cart = class {}`.
        return [Found(path, declaration.node)] if declaration and declaration.reach else []

    def _root(self, path: str) -> Node:
        return tree_of(path, self._workspace.files[path])

    def _declarations(self, path: str) -> dict[str, Declaration]:
        return declarations(self.root(path))

    def _declared_in(self, path: str, block: Node) -> dict[str, list[Found]]:
        table: dict[str, list[Found]] = {}
        for statement in block.named_children:
            is_comment = statement.type == "comment"
            for node in typedefs(text_of(statement)) if is_comment else _declaring(statement):
                name = text_of(field(node, "name")).partition(".")[0]
                table.setdefault(name, []).append(Found(path, node, statement if is_comment else None))
        return table

    @cached_property
    def _globals(self) -> dict[str, list[Found]]:
        table: dict[str, list[Found]] = {}
        for path, file in self._workspace.files.items():
            if not path.endswith(SCRIPT_SUFFIXES):
                continue
            is_script = path.endswith(".ts") and not _MODULE.search(file.data)
            blocks = [self.root(path)] if is_script or b"@typedef" in file.data else []
            for each in parts(self.root(path)) if b"declare global" in file.data else ():
                blocks += parts(each) * (each.type == "ambient_declaration" and has_keyword(each, "global"))
            for block in blocks:
                for name, found in self._table(path, block).items():
                    is_global = is_script or block.type != "program"
                    table.setdefault(name, []).extend(each for each in found if is_global or each.comment)
        # Two files' typedefs of one name are not global, but each file's own.
        return {name: found for name, found in table.items() if sum(bool(each.comment) for each in found) < 2}


def _declaring(statement: Node) -> Iterator[Node]:
    if statement.type in _AROUND or statement.type in _VARIABLES:
        for each in parts(statement):
            yield from _declaring(each)
    elif field(statement, "name") is not None:
        yield statement


@cached(LRUCache(4), key=lambda workspace: workspace.digest, condition=threading.Condition())
def index_of(workspace: Workspace) -> Index:
    return Index(workspace)
