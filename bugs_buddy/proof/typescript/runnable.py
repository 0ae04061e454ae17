"""Turns a project's modules into what `guest/loader.ts` loads: JavaScript with probes, and no imports or exports."""

from __future__ import annotations

import bisect
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from dataclasses import field as with_default
from typing import Any

from cachetools import LRUCache, cached
from tree_sitter import Node

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace
from bugs_buddy.languages.parsing import parse, text_of
from bugs_buddy.languages.python.guest.swapping import Replacement
from bugs_buddy.languages.typescript.links import Link, links_of
from bugs_buddy.languages.typescript.nodes import kind_of, name_of
from bugs_buddy.languages.typescript.resolver import resolver_for
from bugs_buddy.languages.typescript.syntax import field, grammar_for, has_keyword, parts, tree_of, unquoted
from bugs_buddy.languages.typescript.transpiler import TranspileError, transpile
from bugs_buddy.proof.typescript.probes import Edit, edited, probes, replacing

MOST_MODULES = 3000
_MOST_COVERED = 100  # Only the nearest modules record coverage, since no patch is looked for further away.
_UNIT = "__bb.unit();"
_LOADED = re.compile(r"""\b(?:require|import)\s*\(\s*(["'`])([^"'`\n]+)\1""")
_PLAIN = (".js", ".mjs", ".cjs")
_ELEMENT = re.compile(r"</|/>")


@dataclass(frozen=True)
class Module:
    units: list[str]
    """Any code before the first top-level statement, and then the code of each such statement."""
    text: str = ""
    is_esm: bool = False
    is_strict: bool = False
    files: dict[str, str] = with_default(default_factory=dict)
    """The path of each specifier that is the project's own."""
    eager: list[str] = with_default(default_factory=list)
    """The specifiers to load first. As TypeScript does, it leaves out those that give only types."""
    imports: dict[str, Link] = with_default(default_factory=dict)
    exports: dict[str, Link] = with_default(default_factory=dict)
    stars: list[str] = with_default(default_factory=list)


def modules_from(workspace: Workspace, *paths: str) -> dict[str, Module]:
    """Returns those modules and all that they may load. One that does not compile throws when it is loaded."""
    files, found = dict(workspace.files), {path: _files_loaded(workspace, path) for path in paths}
    for path in (pending := list(found)):
        for other in found[path].values():
            if other not in found:
                found[other] = _files_loaded(workspace, other)
                pending.append(other)
        if len(found) > MOST_MODULES:
            raise BadInputError(f"{paths[0]} loads over {MOST_MODULES:,} of the project's files. Import less.")
    scripts = [path for path in found if _is_runnable(path)]
    sources = [(path, _probed(path, files[path], at < _MOST_COVERED)) for at, path in enumerate(scripts)]
    codes = dict(zip(scripts, _as_javascript(workspace, sources), strict=True))
    for path in scripts:
        # The grammar may have misread valid code. Once its types are gone it can be read, but its lines move, so
        # the function's own file is left as it is if it can be.
        if _has_error(path, files[path]) and (path != paths[0] or isinstance(codes[path], TranspileError)):
            (plain,) = _as_javascript(workspace, [(path, workspace.text(path))])
            if isinstance(plain, TranspileError):
                codes[path] = plain
            else:
                files[path] = File(plain.encode())
                codes[path] = _probed(path, files[path], False)
    return {
        path: _module(path, files[path], codes[path], found[path]) if path in codes else _asset(path, files[path])
        for path in found
    }


def variants_in(workspace: Workspace, variants: Sequence[Replacement]) -> list[dict[str, Any]]:
    """Compiles each variant into new code for the top-level statements that it touches."""
    spans, sources = [], []
    for each in variants:
        text, starts = workspace.text(each.path), _unit_starts(each.path, workspace.files[each.path])
        first, last = (bisect.bisect_right(starts, at) - 1 for at in (each.start, max(each.start, each.end - 1)))
        changed = text[starts[first] : each.start] + each.text + text[each.end : [*starts, len(text)][last + 1]]
        spans.append({"path": each.path, "first": first, "last": last})
        sources.append((each.path, _with_probes(each.path, changed, parse(changed, grammar_for(each.path)), False)))
    codes = _as_javascript(workspace, sources)
    return [
        {**span, "code": None if isinstance(code, TranspileError) else code.replace(_UNIT, "")}
        for span, code in zip(spans, codes, strict=True)
    ]


def compile_error(workspace: Workspace, path: str) -> str | None:
    """Returns the file's syntax error, if any. The grammar lags behind the language, so Deno decides."""
    if not tree_of(path, workspace.files[path]).has_error:
        return None
    (code,) = transpile([(path, workspace.text(path))], legacy_decorators=True)
    return f"{path}:{code.line}:{code.column}: {code.message}" if isinstance(code, TranspileError) else None


@cached(LRUCache(4096), key=lambda path, file: (path, file.digest), lock=threading.Lock())
def _has_error(path: str, file: File) -> bool:
    """This has its own cache, since every run asks it of every module, and few trees are kept."""
    return tree_of(path, file).has_error


def _is_runnable(path: str) -> bool:
    return is_script(path) and not re.search(r"\.d\.[cm]?ts$", path)


def _as_javascript(workspace: Workspace, sources: list[tuple[str, str]]) -> list[str | TranspileError]:
    configs = (file.text or "" for path, file in workspace.files.items() if re.search(r"tsconfig.*\.json$", path))
    legacy = any(re.search(r'"experimentalDecorators"\s*:\s*true', text) for text in configs)
    wanted = [(path, text) for path, text in sources if not path.endswith(_PLAIN) or _has_elements(path, text)]
    codes = dict(zip(wanted, transpile(wanted, legacy_decorators=legacy), strict=True))
    return [codes.get(each, each[1]) for each in sources]


def _has_elements(path: str, text: str) -> bool:
    return bool(_ELEMENT.search(text) and re.search(r"\(jsx_\w*element", str(parse(text, grammar_for(path)))))


def _files_loaded(workspace: Workspace, path: str) -> dict[str, str]:
    if not _is_runnable(path):
        return {}
    file = workspace.files[path]
    specifiers = [*dict(_static_imports(path, file)), *(match[2] for match in _LOADED.finditer(file.text or ""))]
    return {each: other for each in specifiers if (other := resolver_for(workspace).file(path, each))}


def _static_imports(path: str, file: File) -> Iterator[tuple[str, bool]]:
    """Yields each specifier, and whether it is loaded even if no name from it is used."""
    for statement in parts(tree_of(path, file)):
        if statement.type in ("import_statement", "export_statement") and not has_keyword(statement, "type"):
            clause = next((each for each in parts(statement) if each.type.startswith("import_")), None)
            if source := field(statement, "source") or field(clause, "source"):
                yield unquoted(source), clause is None or clause.type == "import_attribute" or path.endswith(_PLAIN)


def _statements(root: Node) -> list[Node]:
    return [each for each in parts(root) if each.type != "hash_bang_line"]


@cached(LRUCache(64), key=lambda path, file: (path, file.digest), lock=threading.Lock())
def _unit_starts(path: str, file: File) -> list[int]:
    """Returns the offset, in characters, at which each unit starts."""
    data, starts, at = (file.text or "").encode(), [0], 0
    for statement in _statements(tree_of(path, file)):
        starts.append(starts[-1] + len(data[at : statement.start_byte].decode()))
        at = statement.start_byte
    return starts


@cached(LRUCache(4096), key=lambda path, file, coverage: (path, file.digest, coverage), condition=threading.Condition())
def _probed(path: str, file: File, coverage: bool) -> str:
    return _with_probes(path, file.text or "", tree_of(path, file), coverage)


def _with_probes(path: str, text: str, root: Node, coverage: bool) -> str:
    edits = [replacing(each.start_byte, each.end_byte) for each in parts(root) if each.type == "hash_bang_line"]
    for statement in _statements(root):
        edits += [Edit(statement.start_byte, statement.end_byte, f";{_UNIT}"), *_unlinked(statement)]
        edits += probes(statement, grammar_for(path), coverage=coverage)
    return edited(text.encode(), edits)


def _unlinked(statement: Node) -> Iterator[Edit]:
    """Takes out `import` and `export`. The loader makes the same links."""
    keywords = [each for each in statement.children if each.type in ("export", "default", "=")]
    value = field(statement, "value")
    if statement.type == "import_statement":
        yield replacing(statement.start_byte, statement.end_byte)
    if statement.type != "export_statement":
        return
    if has_keyword(statement, "=") or (value is not None and value.type != "identifier"):
        name = name_of(value) if kind_of(value).startswith(("function", "class")) else ""
        left = "module.exports =" if value is None else f"var {name} =" if name else "exports.default ="
        yield replacing(keywords[0].start_byte, keywords[-1].end_byte, left)
    elif field(statement, "declaration"):
        yield from (replacing(each.start_byte, each.end_byte) for each in keywords)
    else:
        yield replacing(statement.start_byte, statement.end_byte)


def _module(path: str, file: File, code: str | TranspileError, files: dict[str, str]) -> Module:
    text, links = file.text or "", links_of(path, file)
    if isinstance(code, TranspileError):
        return Module(["", f"throw new SyntaxError({f'{path}:{code.line}: {code.message}'!r});"], text)
    statics = list(_static_imports(path, file))
    words = set(re.findall(r"[\w$]+", re.sub(r"""(?m)^\s*(//|/?\*).*|(?<!\.)\.[\w$]+""", "", code)))
    exports = {
        name: link
        for name, link in links.exports.items()
        if links.is_esm and (link.specifier or link.name in links.imports or link.name in words - {"default"})
    }
    used = {link.specifier for name, link in links.imports.items() if name in words}
    first = next(iter(_statements(tree_of(path, file))), None)
    return Module(
        units=code.split(_UNIT),
        text=text,
        is_esm=links.is_esm,
        is_strict=links.is_esm or text_of(first)[1:].startswith("use strict"),
        files=files,
        eager=list(dict.fromkeys(each for each, always in statics if always or each in used)),
        imports={name: link for name, link in links.imports.items() if link.specifier in dict(statics)},
        exports=exports,
        stars=[each for each in links.stars if each in dict(statics)],
    )


def _asset(path: str, file: File) -> Module:
    """A JSON file exports its value. A style sheet or a picture exports nothing, as under a test runner."""
    return Module([f"module.exports = {file.text};"] if path.endswith(".json") else [])
