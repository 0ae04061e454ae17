"""Finds state that can change between a read and the step that relies on it, across an `await` or on disk."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tree_sitter import Node

from bugs_buddy.buggy.predict.patterns import syntax
from bugs_buddy.buggy.predict.patterns.findings import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.patterns.sharing import StateChange, changes, earlier_check, earlier_read, is_locked
from bugs_buddy.buggy.predict.patterns.syntax import AWAITS, CALLS, arguments, callee, code, last_name
from bugs_buddy.buggy.predict.report import Severity
from bugs_buddy.languages.parsing import first_line, text_of
from bugs_buddy.languages.typescript.syntax import field

_EXISTS = re.compile(r"l?exists(Sync)?|is_?(file|dir)|access(Sync)?|pathExists")
_CREATES = re.compile(r"makedirs|(mkdir|writeFile|symlink)(Sync)?|write_(text|bytes)|touch")
_NEEDS = re.compile(r"(open|unlink|rm|rmdir|rename|readFile)(Sync)?|remove|rmtree|read_(text|bytes)")


def races(source: ParsedFile) -> Iterator[Finding]:
    if any(word in source.text for word in ("xists", "isfile", "isdir", "is_file", "is_dir", "access")):
        for branch in source.nodes(syntax.BRANCHES):
            yield from _on_disk(source, branch)
    for function in {source.scope(pause) for pause in source.nodes(AWAITS)} - {source.root}:
        yield from _across_awaits(source, function)


def _on_disk(source: ParsedFile, branch: Node) -> Iterator[Finding]:
    test, body = syntax.condition(branch), field(branch, "consequence")
    check = syntax.bare(syntax.negated(test) or test)
    if check is None or body is None or not _EXISTS.fullmatch(last_name(callee(check))):
        return
    path, is_absent = _path_of(check), syntax.negated(test) is not None
    acts = [(call, is_absent) for call in source.nodes(CALLS, body)]
    if syntax.always_exits(body) and (following := branch.next_named_sibling) is not None:
        acts += [(call, not is_absent) for call in source.nodes(CALLS, following)]
    for act, when_absent in acts:
        name = last_name(callee(act))
        creates = _CREATES.fullmatch(name) or (name == "open" and re.search(r"[\"']w[bt+]?[\"']", text_of(act)))
        if path != _path_of(act) or not (creates if when_absent else _NEEDS.fullmatch(name) and not creates):
            continue
        is_tried = any(each.type == "try_statement" for each in syntax.surroundings(act))
        if not is_tried and not re.search(r"exist_ok|missing_ok|ignore_errors|recursive|force|[\"']wx", text_of(act)):
            description = f"`{path}` can {'appear' if when_absent else 'vanish'} between {code(check)} and {code(act)}."
            advice = f"Drop the check, and handle the error from {code(callee(act))}"
            advice += ", made exclusive or tolerant of what exists." if when_absent else "."
            yield source.finding(branch, "race_condition", "MEDIUM" if when_absent else "LOW", description, advice)
            return


def _path_of(call: Node) -> str:
    receiver = text_of(syntax.owner(callee(call)))
    is_function = re.fullmatch(r"|os|(os\.)?path|osp|shutil|io|codecs|fs\w*(\.promises)?", receiver)
    return text_of(arguments(call)[0]) if is_function and arguments(call) else receiver


def _across_awaits(source: ParsedFile, function: Node) -> Iterator[Finding]:
    made = changes(source, function)
    for change in made:
        read, check = earlier_read(source, function, change), earlier_check(source, function, change)
        severity: Severity = "MEDIUM"
        if read and _is_interrupted(source, read, change, made):
            basis, effect = read, "an update made meanwhile is lost"
        elif check and (read or not change.is_given) and _is_interrupted(source, check, change, made):
            basis, effect = check, "two calls can both pass the check"
            severity = "MEDIUM" if read else "LOW"  # Filling a cache twice often does no harm.
        else:
            continue
        description = f"`{change.state}` is read on line {first_line(basis)} and changed after an `await`, so {effect}."
        advice = f"Hold a lock from the read of `{change.state}` to its change, or leave no `await` between them."
        yield source.finding(change.node, "race_condition", severity, description, advice)


def _is_interrupted(source: ParsedFile, read: Node, change: StateChange, made: list[StateChange]) -> bool:
    """Whether another call can run between the two."""
    if read == change.node and read.type not in syntax.UPDATES:
        read = next(source.mentions(change.state, syntax.value(read) or field(read, "arguments")), read)
    elif read == change.node:
        read = syntax.target(read) or read
    for pause in source.own(AWAITS, source.scope(read)):
        if read.end_byte <= pause.start_byte < change.node.end_byte and syntax.leads_to(pause, change.node):
            # A flag that is set before the pause keeps a second call out.
            flags = [each.node for each in made if each.node.end_byte <= pause.start_byte]
            return not any(read.end_byte <= flag.start_byte for flag in flags) and not is_locked(source, change.node)
    return False
