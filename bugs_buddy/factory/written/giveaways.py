"""Refuses a report, a comment or a name that gives the fix away."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from bugs_buddy.core.edits import line_changes
from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.factory.written.change import Change
from bugs_buddy.packs.format import Report

_SHORTEST_QUOTE = 10  # Without its spaces. Shorter code turns up by chance.
_TELLTALE = re.compile(
    r"\b(bug(s|gy)?|fixme|xxx|hack|todo|oops|faulty?|mistake|typo|incorrect(ly)?|wrong(ly)?|broken|off by one|"
    r"(intentional|deliberate)(ly)?|on purpose|should (be|use|have been)|used to|originally|was(?=:)|the fix|healthy|"
    r"solver|planted|injected)\b"
)
_NOTE = re.compile(r"""(?s)\"\"\".*?\"\"\"|'''.*?'''|#[^\n]*""")
_TRACEBACK = re.compile(r'^\s*File ".*", line \d+.*(\n {4}.*)*', re.M)
_CODE_BLOCK = re.compile(r"```.*?```", re.S)
_ADVICE = re.compile(
    r"\b(the fix is|fix:|to fix (it|this|that)|(can|could|should) be fixed by|root cause is|the (bug|fault) is in)"
    r"|\b(line of the (method|function)|(have|make) it (call|use)|should (call|be calling))\b|^@@ -\d|^```(diff|patch)",
    re.I | re.M,
)
_CALL = re.compile(r"\w+\(")
_OPERATOR = re.compile(r"[<>=!]=|[-+*/%<>]|\b(and|or|not|is|in)\b")


def refuse_telling_comments(change: Change) -> None:
    old, new = (list(_changed_lines(change, side)) for side in (False, True))
    old_notes = {note for path in change.fault.paths for note in _NOTE.findall(change.healthy.text(path))}
    notes = {note for path in change.fault.paths for note in _NOTE.findall(change.buggy.text(path))} - old_notes
    said_before = set(_telltales("\n".join([*old, *old_notes])))
    names = (each for node in change.added for each in ast.walk(node) if isinstance(each, ast.Name | ast.FunctionDef))
    for text in [*sorted(notes), *(getattr(each, "id", "") or getattr(each, "name", "") for each in names)]:
        if word := next((each for each in _telltales(text) if each not in said_before), None):
            raise BadInputError(f"A new comment or name gives the bug away, by saying {word!r}. Reword it.")
    if lost := _lost_statement_in(change, "\n".join(new)) or _lost_call_in(change, "\n".join(notes)):
        raise BadInputError(f"A comment or a string gives the fix away, by quoting {quoted(lost)}. Delete it.")


def refuse_telling_report(change: Change, report: Report, witness: str) -> None:
    """A traceback may name the faulty code, as a real one would."""
    whole = f"{report.title}\n{report.description}"
    text = _TRACEBACK.sub("", whole)
    prose = _CODE_BLOCK.sub("", text)
    if lost := _lost_statement_in(change, f"{whole}\n{report.stack_trace or ''}"):
        told = f"quotes the healthy code, {quoted(lost)}"
    elif advice := _ADVICE.search(text):
        told = f"says {advice[0]!r}"
    elif code := _quoted_code(change, text, prose, witness):
        told = f"quotes the changed code, {quoted(code)}"
    elif place := _named_place(change, text, prose, witness):
        told = f"names {place}"
    else:
        return
    raise BadInputError(f"The report gives the fix away: it {told}. Say only what a user did, saw and expected.")


def _changed_lines(change: Change, are_new: bool) -> Iterator[str]:
    for path in change.fault.paths:
        old, new = change.healthy.lines(path), change.buggy.lines(path)
        for tag, a, b, c, d in line_changes(old, new):
            if tag != "equal":
                yield from new[c:d] if are_new else old[a:b]


def _telltales(text: str) -> list[str]:
    return [found[0] for found in _TELLTALE.finditer(re.sub(r"[_-]", " ", text.lower()))]


def _squeezed(code: str) -> str:
    return re.sub(r"""[\s"'`()#]""", "", code)


def _lost_statement_in(change: Change, text: str) -> str | None:
    """Returns a healthy statement, or the heart of one, that the text has and the buggy code does not."""
    squeezed = _squeezed(text)
    kept = _squeezed(" ".join(ast.unparse(each) for each in change.after if isinstance(each, ast.stmt)))
    for statement in change.removed:
        heart = getattr(statement, "test", None) or getattr(statement, "value", None)
        for code in (ast.unparse(each) for each in (statement, heart) if isinstance(each, ast.stmt | ast.expr)):
            quote = _squeezed(code).removesuffix(":")
            is_code = bool(re.search(r"[^\w\s'\"]", code))  # A bare name or text may be a word of the report's.
            if is_code and len(quote) >= _SHORTEST_QUOTE and quote in squeezed and quote not in kept:
                return code
    return None


def _lost_call_in(change: Change, text: str) -> str | None:
    before, after = (set(_CALL.findall(" ".join(map(ast.unparse, each)))) for each in (change.removed, change.after))
    return min((before - after) & set(_CALL.findall(text)), default=None)


def _quoted_code(change: Change, text: str, prose: str, witness: str) -> str | None:
    """Returns a changed statement that the report has, or a part of one that its prose sets off as code."""
    added = [ast.unparse(each) for each in change.added if isinstance(each, ast.stmt)]
    removed = [ast.unparse(each) for each in change.removed if isinstance(each, ast.stmt)]
    in_witness, in_text = _squeezed(witness), _squeezed(text)
    for code in added:
        if len(quote := _squeezed(code)) >= 2 * _SHORTEST_QUOTE and quote in in_text and quote not in in_witness:
            return code
    changed = _squeezed("\n".join(added + removed))
    for span in re.findall(r"`([^`\n]+)`", prose):
        is_operator = _OPERATOR.fullmatch(span.strip())
        is_expression = _OPERATOR.search(span) and " " in span and _squeezed(span) not in in_witness
        if (is_operator or is_expression) and _squeezed(span) in changed:
            return str(span)
    return None


def _named_place(change: Change, text: str, prose: str, witness: str) -> str | None:
    """A function that the witness calls is how a user meets the bug, so the report may name it."""
    for path in change.fault.paths:
        if (file := path.rpartition("/")[2]) in text:
            return f"the file {file}"
    for line in re.finditer(r"\bline (\d{1,9})", prose, re.I):
        if any(int(line[1]) in each.lines for each in change.fault.changes):
            return f"the faulty {line[0]}"
    called = set(re.findall(r"\w+", witness))
    for name in sorted({unit.name.rpartition(".")[2] for unit in change.units} - called - {"", "__init__"}):
        if re.search(rf"\b{name}\b" if "_" in name else rf"`[\w.]*\b{name}(\(.*\))?`|\b{name}\(\)", prose):
            return f"the faulty `{name}`, which the witness does not call"
    return None
