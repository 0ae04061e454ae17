"""Finds the prints that a change adds, tells those of the fix from those for debugging, and removes the latter."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from tree_sitter import Node

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import File, Workspace, split_lines
from bugs_buddy.languages.parsing import first_line, last_line, nodes_of, parse, text_of
from bugs_buddy.languages.source_files import code_paths
from bugs_buddy.languages.typescript.syntax import field, grammar_for, parts

_PRINTS = re.compile(
    r"(builtins\.)?print|(pprint\.)?(pprint|pp)|ic|breakpoint|i?pdb\.set_trace|traceback\.print_\w+|console\.\w+"
    r"|(sys|process)\.std(out|err)\.(write|flush)|(?i:([\w.]+\.)?_?log(ger|ging)?)\.debug"
)
_ONLY_FOR_DEBUGGING = re.compile(r"(ic|breakpoint|i?pdb\.set_trace|debugger|console\.trace|traceback\.print_stack)\b")
_MARKED = re.compile(
    r"""\b(debug\w*|dbg|xxx)\b|\w=[}!]|(#|//) *te?mp"""
    r"""|["'`] *([>*#=-]{3}|((got|in) )?here\b|(saw|trace|enter(ing|ed)|called|calling|reached|inside|value of)\b)""",
    re.I,
)
_NOTICE = re.compile(
    r"error|warning|usage|fail(ed|ure)|invalid|cannot|skip(ping|ped)|ignor(ing|ed)|unknown|missing", re.I
)
_ABOUT_OUTPUT = re.compile(
    r"\b(print|output|log(s|ged|ging)?\b|warn|message|silent|std(out|err)|display|shows?\b)", re.I
)
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "except_clause", "catch_clause")
_BLOCKS = ("block", "statement_block", "module", "program", "switch_case", "switch_default")
_WRAPPERS = ("if_statement", "for_statement", "for_in_statement", "else_clause")
_IMPORT = re.compile(r"\s*(?:import (sys|pprint|i?pdb|traceback|json|logging)|from \w+ import (pprint|pp|ic))\s*(#.*)?")
_IMPORT_OR_COMMENT = re.compile(r"\s*((import|from) .*|(const|let|var) .*= require\(.*|(#|//).*)?")
_FILLER = re.compile(r"\s*((#|//).*\b(debug|temp)\w*\b.*)?", re.I)


@dataclass(frozen=True)
class Print:
    path: str
    node: Node

    def __str__(self) -> str:
        return text_of(self.node)


class AddedPrints:
    """The prints that a change adds. A print that it only moves or rewords does not count."""

    def __init__(self, before: Workspace, after: Workspace) -> None:
        self._before, self._after = before, after
        changed = Workspace({path: after.files[path] for path in after.changed_since(before) if path in after.files})
        old = [each for path in after.changed_since(before) for each in _prints_in(before, path)]
        new = [each for path in changed.files for each in _prints_in(after, path)]
        self._new_lines = {path: _new_lines(before, after, path) for path in code_paths(changed)}
        unmatched, self.found = Counter(map(str, old)), list[Print]()
        for each in sorted(new, key=lambda each: self._is_new(each.path, each.node)):
            if unmatched[str(each)] > 0:
                unmatched[str(each)] -= 1
            else:
                self.found.append(each)
        for gone in old:
            rewordings = {each: _similarity(gone, each) for each in self.found if each.path == gone.path}
            if unmatched[str(gone)] > 0 and rewordings:
                unmatched[str(gone)] -= 1
                self.found.remove(max(rewordings, key=rewordings.__getitem__))

    def intended(self, description: str, seen: Workspace) -> list[Print]:
        """Returns the prints that seem meant for the program's users. `seen` is as the model could last run it."""
        could_run = Counter(str(each) for path in self._new_lines for each in _prints_in(seen, path))
        kept: list[Print] = []
        for each in self.found:
            if str(each).rstrip(";").endswith(".flush()"):  # It shares the fate of a print that was added before it.
                is_kept = all(e in kept for e in self.found if e.node == each.node.prev_named_sibling)
            else:
                is_kept = self._is_intended(each, description, was_submitted=str(each) not in could_run)
            kept += [each] if is_kept else []
        return kept

    def is_marked(self, each: Print) -> bool:
        """Whether the call, its text or its comment says that it is for debugging."""
        lines = "".join(self._after.lines(each.path)[first_line(each.node) - 1 : last_line(each.node)])
        return bool(_ONLY_FOR_DEBUGGING.match(str(each)) or _MARKED.search(lines.replace(".debug(", "(")))

    def _is_intended(self, each: Print, description: str, *, was_submitted: bool) -> bool:
        if self.is_marked(each):
            return False
        words, is_asked_for = _words_in(each.node), bool(_ABOUT_OUTPUT.search(description))
        if was_submitted:  # It came with the submission, so the model never meant to look at its output.
            return bool(words) or is_asked_for or self._reports_a_case(each)
        prose = [word for word in words if str(each).count(word) == words.count(word)]  # Not `total` in "total", total.
        is_message = len(prose) > 2 or (len(prose) == 2 and prose[0].istitle()) or any(map(_NOTICE.fullmatch, prose))
        is_quoted = is_asked_for and bool(words) and all(word.lower() in description.lower() for word in words)
        return is_message or is_quoted or self._reports_a_case(each)

    def _reports_a_case(self, each: Print) -> bool:
        """Whether the print is in a branch or a handler that the change adds, and that does more than print."""
        block = each.node.parent
        if not (block and block.parent and block.parent.type in _BRANCHES):
            return False
        is_new = first_line(block.parent) in self._new_lines[each.path]
        return is_new and not {other.node for other in self.found}.issuperset(parts(block))

    def keeping(self, kept: Collection[Print]) -> Workspace:
        """Returns the changed files with only these added prints, and without code that served only the others."""
        workspace, unwanted = self._after, [each for each in self.found if each not in kept]
        for path in {each.path for each in unwanted}:
            text = self._without(path, {each.node for each in unwanted if each.path == path})
            original = self._before.files.get(path)
            text = _tidied(original.text or "", text) if original else text
            # A new script that did nothing but print is removed.
            if not original and all(map(_IMPORT_OR_COMMENT.fullmatch, text.split("\n"))):
                workspace = workspace.with_files({path: None})
                continue
            is_restored = original and original.text == text
            file = original if original and is_restored else self._after.files[path].rewritten(text)
            workspace = workspace.with_files({path: file})
        return workspace

    def _is_new(self, path: str, node: Node) -> bool:
        return self._new_lines[path].issuperset(range(first_line(node), last_line(node) + 1))

    def _without(self, path: str, nodes: set[Node]) -> str:
        for node in (pending := list(nodes)):  # An `if` or a loop that was added only to hold prints goes with them.
            body = node.parent if node.parent and node.parent.type in _BLOCKS else node
            holder = body.parent
            is_emptied = body == node or nodes.issuperset(parts(body))
            if holder and holder.type in _WRAPPERS and is_emptied and self._is_new(path, holder):
                is_whole = nodes.issuperset(holder.children_by_field_name("alternative"))
                if is_whole and holder not in nodes:
                    nodes.add(holder)
                    pending.append(holder)
        data = self._after.text(path).encode()
        outermost = [a for a in nodes if not any(b != a and b.start_byte <= a.start_byte < b.end_byte for b in nodes)]
        for node in sorted(outermost, key=lambda each: -each.start_byte):
            data = _cut(data, node, _placeholder(node, nodes))
        return data.decode()


def _prints_in(workspace: Workspace, path: str) -> list[Print]:
    if path not in workspace.files or not code_paths(Workspace({path: workspace.files[path]})):
        return []
    grammar = grammar_for(path) if is_script(path) else None
    kinds = frozenset({"call_expression", "debugger_statement"} if grammar else {"call"})
    found = []
    for node in nodes_of(parse(workspace.text(path), grammar), grammar, kinds):
        if node.type == "debugger_statement" or _PRINTS.fullmatch(text_of(field(node, "function"))):
            holder = node.parent
            if holder and holder.type == "expression_statement" and len(parts(holder)) == 1:
                found.append(Print(path, holder))
            elif holder and (holder.type in _BLOCKS or node.type == "debugger_statement"):
                found.append(Print(path, node))
    return found


def _words_in(node: Node) -> list[str]:
    """Returns the words of the text that a call prints, without those of its expressions."""
    if node.type in ("string_content", "string_fragment"):
        return re.findall(r"(?<![%\\\w])[^\W\d]\w+", text_of(node))
    return [] if node.type.startswith("subscript") else [word for each in node.children for word in _words_in(each)]


def _new_lines(before: Workspace, after: Workspace, path: str) -> set[int]:
    changes = line_changes(split_lines(before.files.get(path, File(b"")).text or ""), after.lines(path))
    return {line + 1 for tag, _, _, start, end in changes if tag != "equal" for line in range(start, end)}


def _similarity(one: Print, other: Print) -> float:
    return difflib.SequenceMatcher(None, str(one), str(other)).ratio()


def _placeholder(node: Node, removed: set[Node]) -> bytes:
    """Returns what must replace a removed node where the grammar needs a statement."""
    holder = node.parent
    if holder and holder.type == "block":
        return b"pass" if removed.issuperset(parts(holder)) and node == parts(holder)[0] else b""
    return b"" if not holder or holder.type in _BLOCKS or node.type == "else_clause" else b"{}"


def _cut(data: bytes, node: Node, placeholder: bytes) -> bytes:
    before, after = data[: node.start_byte], data[node.end_byte :]
    if placeholder:
        return before + placeholder + after
    margin, rest = before.rpartition(b"\n")[2], re.match(rb"[ \t;]*((#|//).*)?(\n|\Z)", after)
    if rest and not margin.strip():
        return before.removesuffix(margin) + after[rest.end() :]
    if rest:  # It ends a line that has another statement. Only in Python is a semicolon just a separator.
        is_python = node.parent is not None and node.parent.type in ("block", "module")
        return before.rstrip(b" \t;" if is_python else b" \t") + after
    return before + after.lstrip(b" \t;")


def _tidied(original: str, text: str) -> str:
    """Removes added blank lines, lone comments about debugging, and added imports that nothing uses."""

    def is_unused(line: str) -> bool:
        name = (found[1] or found[2]) if (found := _IMPORT.fullmatch(line)) else ""
        return bool(name) and not re.search(rf"\b{name}\b", text.replace(line, "", 1))

    lines, kept = text.split("\n"), []
    for tag, _, _, start, end in line_changes(original.split("\n"), lines):
        hunk = [line for line in lines[start:end] if tag == "equal" or not is_unused(line)]
        if tag != "insert" or not all(map(_FILLER.fullmatch, hunk)):
            kept += hunk
    return "\n".join(kept)
