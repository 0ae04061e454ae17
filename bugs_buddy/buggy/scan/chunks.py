"""Splits a file into the chunks that can change independently: top-level statements and methods. It reads Python."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bugs_buddy.core.workspace import File, split_lines
from bugs_buddy.languages.python.statements import FUNCTIONS, first_line, parse_python
from bugs_buddy.languages.python.symbols import symbols_of
from bugs_buddy.languages.symbols import Import

WORD = re.compile(r"[^\W\d][\w$]*|\$[\w$]*")


@dataclass(eq=False)
class Chunk:
    first: int
    last: int
    text: str
    """The source. For a class it leaves out the methods, which are chunks of their own."""
    binds: set[str] = field(default_factory=set)
    """The top-level names that it defines or alters. For a method, its own name."""
    names: set[str] = field(default_factory=set)
    """The names that it uses, other than its own locals."""
    attributes: set[str] = field(default_factory=set)
    imports: list[str] = field(default_factory=list)
    """What it imports for itself: dotted names in Python, and specifiers in a script."""
    owner: Chunk | None = None
    members: list[Chunk] = field(default_factory=list)
    is_object_member: bool = False
    """It is a function in an object literal, so any code that names the object may reach it by a key."""
    is_implicit: bool = False
    """It runs without being named: a constructor or operator of its class, or a statement run for its effect."""
    on_import: Chunk | None = None
    """The part that runs on import and may register something: its decorators and bases, or an assigned call."""
    is_stub: bool = False
    """It only declares a function, as a protocol or an abstract class does."""
    holds_state: bool = True
    """It may have something registered in it, as a plain function or a literal constant can't."""


def python_chunks(file: File) -> list[Chunk]:
    text, chunks = file.text or "", list[Chunk]()
    if (module := parse_python(text)) is None:
        return [Chunk(1, text.count("\n") + 1, text, is_implicit=True)]
    lines = split_lines(text)
    for statement in module.body:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if is_text or (isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)):
            continue
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            chunks.append(chunk := _chunk(statement, lines, symbols_of(file).all_imports))
            outside = list(_outside_definitions(statement))
            chunk.binds = set(_bound(outside))
            is_bare = not any(isinstance(each, ast.Import | ast.ImportFrom) for each in outside)
            is_name = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)  # See `newer_syntax`.
            is_effect = isinstance(statement, ast.Expr | ast.Raise | ast.Assert) and not is_name
            chunk.is_implicit = is_bare and (is_effect or not chunk.binds)
    return chunks


def _chunk(node: ast.stmt, lines: list[str], imports: list[Import]) -> Chunk:
    first, last = first_line(node), node.end_lineno or node.lineno
    inner = node.body if isinstance(node, ast.ClassDef) else []
    separate = [each for each in inner if isinstance(each, (*FUNCTIONS, ast.ClassDef))]
    chunk = Chunk(first, last, "", members=[_chunk(each, lines, imports) for each in separate])
    for member, inside in zip(chunk.members, separate, strict=True):
        member.owner, member.binds, member.is_implicit = chunk, {inside.name}, _is_implicit(inside)
    taken = {number for each in chunk.members for number in range(each.first, each.last + 1)}
    own = (lines[number - 1] for number in range(first, last + 1) if number not in taken)
    chunk.text = "\n".join(filter(str.strip, own) if separate else own)
    if isinstance(node, ast.ClassDef):  # A base, or a decorator, may call a method that nothing names.
        chunk.text += " ".join(sorted(each.name for each in separate if node.bases or each.decorator_list))
    nodes = [each for child in ast.iter_child_nodes(node) if child not in separate for each in ast.walk(child)]
    chunk.imports = [each.target for each in imports if first <= each.line <= last and each.line not in taken]
    for each in nodes:
        if isinstance(each, ast.Name):
            chunk.names.add(each.id)
        elif isinstance(each, ast.Attribute):
            chunk.attributes.add(each.attr)
    if isinstance(node, FUNCTIONS):
        chunk.names -= _locals(node)
        chunk.is_stub = _is_stub(node)
    for each in (node, *nodes):
        for written in _code_in_strings(each):
            chunk.names.update(WORD.findall(written))
            chunk.attributes.update(re.findall(r"\.(\w+)", written))
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        header = [*node.decorator_list, *getattr(node, "bases", ())]
        chunk.on_import = _header(node.name, header, lines) if header else None
        chunk.holds_state = bool(header) or isinstance(node, ast.ClassDef)
    else:
        chunk.on_import = chunk if any(isinstance(each, ast.Call) for each in nodes) else None
        chunk.holds_state = not isinstance(value := getattr(node, "value", None), ast.Constant) or value.value is None
    return chunk


def _header(name: str, parts: list[ast.expr], lines: list[str]) -> Chunk:
    text = "\n".join(line for each in parts for line in lines[each.lineno - 1 : each.end_lineno])
    nodes = [node for each in parts for node in ast.walk(each)]
    names = {each.id for each in nodes if isinstance(each, ast.Name)}
    return Chunk(0, 0, text + name, names=names, attributes={e.attr for e in nodes if isinstance(e, ast.Attribute)})


def _is_stub(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    match function.body[bool(ast.get_docstring(function)) :]:
        case [ast.Expr(ast.Constant())]:
            return True
        case [ast.Raise(ast.Name(name) | ast.Call(ast.Name(name)))]:
            return name == "NotImplementedError"
        case [] | [ast.Pass()]:
            return ">>>" not in (ast.get_docstring(function) or "")
    return False


def _is_implicit(member: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    return member.name.endswith("__") or isinstance(member, ast.ClassDef)  # Such as `Meta` and `Config`.


def _locals(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    body = [each for statement in function.body for each in _outside_definitions(statement)]
    signature = [each for part in (function.args, *function.decorator_list) for each in ast.walk(part)]
    signature += ast.walk(function.returns) if function.returns else ()
    bound = {each.id for each in body if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
    bound |= {each.arg for each in signature if isinstance(each, ast.arg)}
    shared = {name for each in body if isinstance(each, ast.Global) for name in each.names}
    return bound - shared - {each.id for each in signature if isinstance(each, ast.Name)}


def _code_in_strings(node: ast.AST) -> Iterator[str]:
    """Yields quoted type annotations, the name in `getattr(x, "name")`, and the examples in docstrings."""
    match node:
        case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(str(name)), *_]):
            yield f".{name}"
    if hint := getattr(node, "annotation", None) or getattr(node, "returns", None):
        yield from (e.value for e in ast.walk(hint) if isinstance(e, ast.Constant) and isinstance(e.value, str))
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and ">>>" in node.value:
        yield from re.findall(r"^\s*(?:>>>|\.\.\.) (.*)", node.value, re.M)


def _outside_definitions(statement: ast.stmt) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [statement]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.Lambda, ast.comprehension)):
            pending += ast.iter_child_nodes(node)


def _bound(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.Expr) or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            target = node  # `TABLE[key] = value` and `TABLE.update(more)` both alter TABLE.
            while isinstance(target, ast.Expr | ast.Attribute | ast.Subscript | ast.Call):
                target = target.func if isinstance(target, ast.Call) else target.value
            if isinstance(target, ast.Name):
                yield target.id
