"""Builds the output of `buggy analyze`: the functions, classes, calls and syntax errors of a file or a folder."""

from __future__ import annotations

import asyncio
from pathlib import PurePosixPath
from typing import Any

from bugs_buddy.buggy.debugger import DebuggerParts
from bugs_buddy.buggy.project.open_project import OpenProject, PathLike
from bugs_buddy.buggy.project.store import FileIndex
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.layout import is_code, is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.typescript.syntax import grammar_for
from bugs_buddy.proof.syntax import CstNode, ParseResult, parse_source

Analysis = dict[str, Any]
_TREE_DEPTH = 2


async def analyze_file(parts: DebuggerParts, file: PathLike, *, with_tree: bool = False) -> Analysis:
    path = parts.project.path_of(file)
    workspace = await parts.project.workspace(path)
    indexed = (await parts.graphs.entries(workspace, [path]))[path].indexed
    found = await asyncio.to_thread(_describe_file, parts.project, workspace, path, indexed, with_tree)
    return {**found, "resolved_by": indexed.graph.resolved_by, "notes": [*parts.project.warnings, *indexed.graph.notes]}


async def analyze_folder(parts: DebuggerParts, folder: PathLike) -> Analysis:
    project, whole = parts.project, (parts.project.root / folder).resolve()
    if not whole.is_relative_to(project.root):
        raise BadInputError(f"{quoted(str(folder))} is outside the project, {project.root}. Run the command in it.")
    inside, workspace = whole.relative_to(project.root).as_posix(), await project.workspace()
    paths = [path for path in workspace.files if is_code(path) and PurePosixPath(path).is_relative_to(inside)]
    if not paths:
        cure = "Hidden folders, build folders and environments are left out, but you can name a file in one."
        raise BadInputError(f"{quoted(str(folder))} has no Python, TypeScript or JavaScript file. {cure}")
    paths, notes = _readable(workspace, paths)
    entries = await parts.graphs.entries(workspace, paths)
    graphs = [entry.indexed.graph for entry in entries.values()]
    files = await asyncio.to_thread(
        lambda: [_describe_file(project, workspace, path, entry.indexed, False) for path, entry in entries.items()]
    )
    return {
        "folder": inside,
        "files": [each["file"] for each in files],
        "lines": sum(graph.nodes[0].end_line for graph in graphs),
        "unchanged": sum(not entry.is_new for entry in entries.values()),
        **{key: [item for each in files for item in each[key]] for key in ("functions", "classes", "edges")},
        "errors": [{"file": each["file"], **error} for each in files for error in each["errors"]],
        "resolved_by": ", ".join(sorted({graph.resolved_by for graph in graphs})),
        "notes": [*project.warnings, *notes, *dict.fromkeys(note for graph in graphs for note in graph.notes)],
    }


def _readable(workspace: Workspace, paths: list[str]) -> tuple[list[str], list[str]]:
    """Returns the files that can be parsed, and notes about those that are left out."""
    notes = [f"{path} was left out: it is not text. Save it as UTF-8." for path in paths if _is_binary(workspace, path)]
    paths = [path for path in paths if not _is_binary(workspace, path)]
    if scripts := list(filter(is_script, paths)):
        try:
            grammar_for(scripts[0])
        except BadInputError as error:
            if scripts == paths:
                raise
            return [path for path in paths if not is_script(path)], [*notes, f"Scripts were left out. {error}"]
    return paths, notes


def _is_binary(workspace: Workspace, path: str) -> bool:
    return workspace.files[path].text is None


def _describe_file(
    project: OpenProject, workspace: Workspace, path: str, indexed: FileIndex, with_tree: bool
) -> Analysis:
    parsed: ParseResult | None = None
    if project.plugs.parsing or project.settings.parser.command or project.settings.parser.grammar_path:
        parsed = project.parsed(workspace, path)
    elif with_tree:
        parsed = parse_source(workspace.text(path), grammar_for(path) if is_script(path) else None, _TREE_DEPTH)
    return {
        "file": path,
        "functions": [each.model_dump() for each in indexed.graph.nodes if each.kind == "function"],
        "classes": [each.model_dump() for each in indexed.graph.nodes if each.kind == "class"],
        "edges": indexed.graph["edges"],
        "errors": [each.model_dump() for each in (parsed or indexed).errors],
        **({"cst": _prune(parsed.cst, _TREE_DEPTH)} if parsed and with_tree else {}),
    }


def _prune(node: CstNode, depth: int) -> dict[str, Any]:
    children = [_prune(child, depth - 1) for child in node.children] if depth else []
    return {**node.model_dump(exclude={"children"}), "children": children}
