"""Finds the declarations that a name in a type refers to, across the files of a project."""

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
from bugs_buddy.languages.typescript.links import WHOLE, Links, links_of
from bugs_buddy.languages.typescript.nodes import VARIABLE_DECLARATIONS, enclosing, name_of, outwards
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.syntax import CLASSES, field, has_keyword, parts, tree_of, unwrapped
from bugs_buddy.languages.typescript.types.jsdoc import typedefs
from bugs_buddy.languages.typescript.types.model import Type

NAMESPACES = ("internal_module", "module")
_HOLD_DECLARATIONS = ("export_statement", "ambient_declaration", "expression_statement", *VARIABLE_DECLARATIONS)
_IMPORT = re.compile(r"""import\(["'](.*?)["']\)\.?(.*)""")
_DECLARATION_FILE = re.compile(r"\.d\.[cm]?ts$")
_MODULE = re.compile(rb"^\W{0,3}(import|export)\b", re.MULTILINE)
# A project's global of such a name only adds to the platform's.
_PLATFORM = re.compile(
    r"Window|Document|Navigator|Request|Response|Headers|Console|NodeJS|Express|JSX|\w*Element|Event"
)


@dataclass(frozen=True)
class Scope:
    """The place where a type is written, which decides what its names mean."""

    path: str
    node: Node
    """Names are looked up outwards from here."""
    bound: Mapping[str, Type] = with_default(default_factory=dict)
    """The types that type parameters and `this` stand for."""
    is_lenient: bool = False
    """Whether to accept `int`, `str` and `array`, as people write in comments and on the command line."""

    def binding(self, bound: Mapping[str, Type]) -> Scope:
        return Scope(self.path, self.node, {**self.bound, **bound}, self.is_lenient)


@dataclass(frozen=True)
class Definition:
    """A declaration that a name refers to."""

    path: str
    node: Node
    """A declaration, or the root of a module."""
    comment: Node | None = None
    """For a `@typedef`, the comment that holds it. Its `node` is then in a separate tree."""

    @property
    def scope(self) -> Scope:
        return Scope(self.path, self.comment or self.node, is_lenient=self.comment is not None)

    @property
    def is_ambient(self) -> bool:
        """Whether it only describes something, with `declare` or in a .d.ts file, and so has no code that runs."""
        return bool(enclosing(self.node, ["ambient_declaration"]) or _DECLARATION_FILE.search(self.path))


class Index:
    """Looks up names in a workspace, and remembers what each block declares."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._resolver = workspace, resolver_for(workspace)
        self.root, self.declarations = cache(self._root), cache(self._declarations)
        self._table = cache(self._declared_in)

    def find(self, dotted: str, scope: Scope) -> list[Definition]:
        """Returns a name's declarations. It can have several: a value and a type, overloads, or merged interfaces."""
        if match := _IMPORT.fullmatch(dotted):
            first, *rest = (match[2] or WHOLE).split(".")
            return self.inside(self._imported(scope.path, match[1], first), rest)
        first, *rest = dotted.split(".")
        blocks = (each for each in outwards(scope.node) if each.type in ("statement_block", "program"))
        found = next(filter(None, (self._table(scope.path, each).get(first) for each in blocks)), [])
        if link := self.links(scope.path).imports.get(first):
            own = [each for each in found if each.node.type != "variable_declarator"]
            found = own + self._imported(scope.path, link.specifier, link.name)
        return self.inside(found or self._in_top(scope.path, first), rest)

    def links(self, path: str) -> Links:
        return links_of(path, self._workspace.files[path])

    def declaration_of(self, path: str, node: Node) -> Declaration | None:
        return next((each for each in self.declarations(path).values() if each.node == node), None)

    def class_among(self, found: list[Definition], *, functions_too: bool = True) -> Definition | None:
        """Picks the class among a name's declarations. A function that uses `this` counts as an old-style class."""
        for each in sorted(found, key=lambda each: each.is_ambient):
            node = unwrapped(field(each.node, "value")) if each.node.type == "variable_declarator" else each.node
            if node is None:
                continue
            if node.type in CLASSES and each.is_ambient and (script := self.script_for(each.path)):
                running = self.declarations(script).get(name_of(node))
                return Definition(script, running.node) if running else each
            is_old_style = functions_too and node.type in ("function_declaration", "function_expression")
            if node.type in CLASSES or (is_old_style and re.search(r"\bthis\b", text_of(node))):
                return Definition(each.path, node)
        return None

    def find_global(self, dotted: str) -> list[Definition]:
        first, *rest = dotted.split(".")
        return [] if _PLATFORM.fullmatch(first) else self.inside(self._globals.get(first, []), rest)

    def _imported(self, importer: str, specifier: str, name: str) -> list[Definition]:
        path = self._resolver.file(importer, specifier)
        return self.exported(path, name) if path and path.endswith(SCRIPT_SUFFIXES) else []

    def exported(self, path: str, name: str) -> list[Definition]:
        found: list[Definition] = []
        for each in filter(None, (self.declaration_file_for(path), path)):
            file, own = self._resolver.exported(each, name) or (each, name)
            found += [Definition(file, self.root(file))] if own == WHOLE else self._in_top(file, own)
        return found

    def inside(self, found: list[Definition], names: list[str]) -> list[Definition]:
        for name in names:
            found = [member for each in found for member in self._members(each, name)]
        return found

    def declaration_file_for(self, path: str) -> str | None:
        """Returns the .d.ts file beside a JavaScript file, if there is one."""
        other = re.sub(r"\.([cm]?)jsx?$", r".d.\1ts", path)
        return other if other != path and other in self._workspace.files else None

    def script_for(self, path: str) -> str | None:
        other = re.sub(r"\.d\.([cm]?)ts$", r".\1js", path)
        return other if other != path and other in self._workspace.files else None

    def _members(self, found: Definition, name: str) -> list[Definition]:
        if found.node.type == "program":
            return self.exported(found.path, name)
        if found.node.type == "statement_block":
            return self._table(found.path, found.node).get(name, [])
        if found.node.type not in NAMESPACES or (body := field(found.node, "body")) is None:
            return []
        if "." in (dotted := name_of(found.node)):  # namespace A.B {}
            return [Definition(found.path, body)] if dotted.split(".")[1:] == [name] else []
        return self._table(found.path, body).get(name, [])

    def _in_top(self, path: str, name: str) -> list[Definition]:
        if found := self._table(path, self.root(path)).get(name):
            return found
        declaration = self.declarations(path).get(name)  # Such as `exports.Cart = class {}`.
        return [Definition(path, declaration.node)] if declaration and declaration.reach else []

    def _root(self, path: str) -> Node:
        return tree_of(path, self._workspace.files[path])

    def _declarations(self, path: str) -> dict[str, Declaration]:
        return declarations(self.root(path))

    def _declared_in(self, path: str, block: Node) -> dict[str, list[Definition]]:
        table: dict[str, list[Definition]] = {}
        for statement in block.named_children:
            is_comment = statement.type == "comment"
            for node in typedefs(text_of(statement)) if is_comment else _declaring(statement):
                name = name_of(node).partition(".")[0]
                table.setdefault(name, []).append(Definition(path, node, statement if is_comment else None))
        return table

    @cached_property
    def _globals(self) -> dict[str, list[Definition]]:
        table: dict[str, list[Definition]] = {}
        for path, file in self._workspace.files.items():
            if not path.endswith(SCRIPT_SUFFIXES):
                continue
            is_script = path.endswith(".ts") and not _MODULE.search(file.data)
            blocks = [self.root(path)] if is_script or b"@typedef" in file.data else []
            for each in parts(self.root(path)) if b"declare global" in file.data else ():
                if each.type == "ambient_declaration" and has_keyword(each, "global"):
                    blocks += parts(each)
            for block in blocks:
                for name, found in self._table(path, block).items():
                    is_global = is_script or block.type != "program"
                    table.setdefault(name, []).extend(each for each in found if is_global or each.comment)
        # If two files have a typedef of the same name, it is local to each.
        return {name: found for name, found in table.items() if sum(bool(each.comment) for each in found) < 2}


def _declaring(statement: Node) -> Iterator[Node]:
    if statement.type in _HOLD_DECLARATIONS:
        for each in parts(statement):
            yield from _declaring(each)
    elif field(statement, "name") is not None:
        yield statement


@cached(LRUCache(4), key=lambda workspace: workspace.digest, condition=threading.Condition())
def index_of(workspace: Workspace) -> Index:
    return Index(workspace)
