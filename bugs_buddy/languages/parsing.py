"""Parses source code with tree-sitter, which gives a tree even for a file with syntax errors."""

from __future__ import annotations

import ctypes
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tree_sitter_python
from tree_sitter import Language, Node, Parser, Point, Query, QueryCursor

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.languages.python import grammar_workarounds as for_python
from bugs_buddy.languages.typescript import grammar_workarounds as for_typescript

_CAPSULE_NAME = b"tree_sitter.Language"


@dataclass(frozen=True)
class SyntaxFault:
    line: int
    column: int
    message: str


@cache
def _python() -> Language:
    return Language(tree_sitter_python.language())


def grammar_named(name: str) -> Language:
    """Loads an installed grammar by its name, such as `python` or `tree-sitter-python`."""
    module = "tree_sitter_" + name.replace("-", "_").removeprefix("tree_sitter_")
    try:
        return Language(importlib.import_module(module).language())
    except (ImportError, AttributeError, ValueError):
        cure = f"Install {module.replace('_', '-')} beside Bugs Buddy, or use `python`."
        raise BadInputError(
            f"parser.command names the grammar {quoted(name)}, which is not installed. {cure}"
        ) from None


def grammar_in(file: Path) -> Language:
    """Loads a grammar from a shared library, such as `tree-sitter build` makes."""
    try:
        entry = ctypes.CDLL(str(file)).tree_sitter_python
    except (OSError, AttributeError):
        raise BadInputError(
            f"parser.grammar_path is {file}, which cannot be loaded. It must be a shared library (.so, .dylib or .dll) "
            "that has `tree_sitter_python`, as `tree-sitter build` makes. A .wasm or a grammar.js does not load."
        ) from None
    entry.restype = ctypes.c_void_p
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return Language(capsule(("PyCapsule_New", ctypes.pythonapi))(entry(), _CAPSULE_NAME, None))


def parse(text: str, grammar: Language | None = None) -> Node:
    """Parses Python by default. Code with errors is tried again with the workarounds for its grammar."""
    grammar = grammar or _python()
    parser, data = Parser(grammar), text.encode()
    root = parser.parse(data).root_node
    if not root.has_error:
        return root
    workarounds = for_typescript if grammar.id_for_node_kind("interface_declaration", True) else for_python
    buffer = bytearray(workarounds.apply_workarounds(data))
    if buffer == data:
        return root
    other = parser.parse(buffer).root_node
    buffer[:] = data  # A node reads its text from here.
    return min(root, other, key=lambda each: sum(node.end_byte - node.start_byte + 1 for node in _error_nodes(each)))


def nodes_of(root: Node, grammar: Language | None, kinds: frozenset[str]) -> list[Node]:
    """Returns the nodes of these kinds, each before those inside it. This is far quicker than a walk in Python."""
    found = QueryCursor(_query(grammar or _python(), kinds)).captures(root).get("it", [])
    return sorted(found, key=lambda node: (node.start_byte, -node.end_byte))


@cache
def _query(grammar: Language, kinds: frozenset[str]) -> Query:
    return Query(grammar, f"[{' '.join(f'({kind})' for kind in kinds)}] @it")


def text_of(node: Node | None) -> str:
    return "" if node is None else (node.text or b"").decode()


def first_line(node: Node) -> int:
    return node.start_point[0] + 1


def last_line(node: Node) -> int:
    return node.end_point[0] + 1


def position(point: Point, lines: list[str]) -> tuple[int, int]:
    """Converts a tree-sitter point, which counts bytes, to a line and a column in characters. Both count from 1."""
    row, offset = point
    return row + 1, (offset if lines[row].isascii() else len(lines[row].encode()[:offset].decode(errors="ignore"))) + 1


def syntax_faults(root: Node, text: str) -> Iterator[SyntaxFault]:
    lines = text.split("\n")
    for node in _error_nodes(root):
        message = f"missing {node.type!r}" if node.is_missing else "invalid syntax"
        yield SyntaxFault(*position(node.start_point, lines), message)


def _error_nodes(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            yield node
        elif node.has_error:
            pending += reversed(node.children)
