"""Parses TypeScript and JavaScript, and has the small helpers that every reader of their trees needs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from functools import cache

from cachetools import LRUCache, cached
from tree_sitter import Language, Node

from bugs_buddy.core.errors import missing_extra
from bugs_buddy.core.workspace import File
from bugs_buddy.languages.parsing import parse, text_of

FUNCTIONS = frozenset(
    {
        *("function_declaration", "generator_function_declaration", "method_definition"),
        *("function_expression", "generator_function", "arrow_function"),
    }
)
CLASSES = frozenset({"class_declaration", "abstract_class_declaration", "class"})
_WRAPPERS = frozenset({"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"})


def grammar_for(path: str) -> Language:
    """Chooses the grammar by the suffix, since `<T>x` is a cast in a .ts file and may open JSX in any other."""
    return _grammar(jsx=not path.endswith((".ts", ".mts", ".cts")))


@cache
def _grammar(*, jsx: bool) -> Language:
    try:
        import tree_sitter_typescript
    except ImportError:
        raise missing_extra("typescript", "Reading TypeScript and JavaScript") from None
    return Language(tree_sitter_typescript.language_tsx() if jsx else tree_sitter_typescript.language_typescript())


@cached(LRUCache(64), key=lambda path, file: (grammar_for(path), file.digest), condition=threading.Condition())
def tree_of(path: str, file: File) -> Node:
    """Returns a file's tree, which is cached. Its offsets count the bytes of `file.text` in UTF-8."""
    return parse(file.text or "", grammar_for(path))


def walk(root: Node) -> Iterator[Node]:
    """Yields the named nodes, each before its children."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def parts(node: Node | None) -> list[Node]:
    """Returns a node's named children, without comments."""
    return [child for child in node.named_children if child.type != "comment"] if node else []


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def has_keyword(node: Node, word: str) -> bool:
    return any(child.type == word for child in node.children)


def unwrapped(node: Node | None) -> Node | None:
    """Strips the brackets and casts from an expression."""
    while node is not None and node.type in _WRAPPERS:
        node = next(iter(parts(node)), None)
    return node


def unquoted(node: Node | None) -> str:
    """Returns the text of a name, without its quotes if it is written as a string."""
    return text_of(node)[1:-1] if node is not None and node.type == "string" else text_of(node)


def bound_names(pattern: Node | None) -> list[str]:
    """Returns the names that a parameter or the left side of a declaration binds."""
    if pattern is None:
        return []
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        return [text_of(pattern)]
    inner = field(pattern, "left") or field(pattern, "pattern") or field(pattern, "value")
    return [name for each in ([inner] if inner else parts(pattern)) for name in bound_names(each)]
