"""Refuses a change that destroys something which the fix needs, and which a solver has no way to work out."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from bugs_buddy.core.errors import BadInputError, first_few
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.written.change import Change, literals_in
from bugs_buddy.languages.python.statements import FUNCTIONS, parse_python
from bugs_buddy.packs.format import Report

_WORD = re.compile(r"(?<!\\)\b[^\W\d_]{3,}(?:-[^\W\d_]+)*")
_LOGS = re.compile(r"([\w.]+\.)?(debug|info|warn|warning|error|exception|critical|log)\(")
_LARGEST_GUESSED = 12
_MOST_WORKED_OUT = 2  # A wrong result and the right one give away a factor or a term, but not a table.


def refuse_missing_facts(change: Change, served: Workspace, report: Report, witness: str, is_worked_out: bool) -> None:
    """Looks for lost names, words and numbers in what the solver is given.

    `is_worked_out` says that the report gives a right result, from which a number or two could be found.
    """
    told = f"{report.title}\n{report.description}"
    seen = "\n".join([told, *(file.text or "" for file in served.files.values())]).lower()
    lost = literals_in(*(each for each in change.removed if isinstance(each, ast.stmt) and not _is_message(each)))
    words = {word for each in lost if isinstance(each, str) for word in _WORD.findall(each)}
    words |= {*_public_names(change.removed), *_wording_in(witness, change)}
    missing = sorted(word for word in words if word.lower() not in seen)
    # A number turns up by chance in tests and in other code, where nobody would know it for this one.
    near = [path for path in served.files if path in change.fault.paths or path.endswith((".md", ".rst"))]
    known = _numbers_in("\n".join([told, *(served.files[path].text or "" for path in near)]))
    numbers = {each for each in lost if not isinstance(each, str) and not _is_small(each) and each not in known}
    if is_worked_out and len(numbers) <= _MOST_WORKED_OUT:
        numbers = {each for each in numbers if each in _limits(change)}
    missing += map(str, sorted(numbers))
    if missing:
        raise BadInputError(
            f"The fix needs {first_few([f'`{each}`' for each in missing])}, which the solver could find nowhere in the "
            "code, the documents or the report. Hidden checks compare every public name, "
            "in internal classes too. Keep it in the code, or state it in the report."
        )


def _numbers_in(text: str) -> set[float]:
    """A sum of money counts in cents too."""
    found = re.findall(r"\d{1,30}(?:\.\d+)?", re.sub(r"(?<=\d)[_,](?=\d{3})", "", text))
    return {float(form) for each in found for form in (each, re.sub(r"\.(?=\d\d$)", "", each))}


def _is_small(number: float) -> bool:
    return isinstance(number, int) and number <= _LARGEST_GUESSED


def _is_message(statement: ast.stmt) -> bool:
    """Whether it asserts, logs or warns, in words that a fix is free to change."""
    return isinstance(statement, ast.Assert) or bool(_LOGS.match(ast.unparse(statement)))


def _public_names(statements: list[ast.AST]) -> Iterator[str]:
    """Yields the names of lost functions, classes, parameters and attributes, since hidden checks may use any."""
    for node in (each for statement in statements for each in ast.walk(statement)):
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)) and not node.name.startswith("_"):
            yield node.name
            yield from (each.arg for each in ast.walk(node) if isinstance(each, ast.arg))
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and not node.attr.startswith("_"):
            yield node.attr


def _wording_in(witness: str, change: Change) -> Iterator[str]:
    """Yields the parts of lost messages that the witness asks for."""
    raised = (each for node in change.removed if isinstance(node, ast.Raise) for each in ast.iter_child_nodes(node))
    messages = [each for each in literals_in(*raised) if isinstance(each, str) and each.strip()]
    for text in literals_in(parse_python(witness) or ast.Module([], [])):
        for message in messages if isinstance(text, str) and " " in text.strip() else ():
            if str(text) in message or message in str(text):
                yield min(str(text), message, key=len).strip()


def _limits(change: Change) -> set[str | int | float]:
    """Returns the lost numbers that are compared with something. An example shows only which side it is on."""
    trees = filter(None, (parse_python(change.healthy.text(path)) for path in change.fault.paths))
    tests = [node for tree in trees for node in ast.walk(tree) if _is_limit(node)]
    names = {each.id for test in tests for each in ast.walk(test) if isinstance(each, ast.Name)}
    named = [each for each in change.removed if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) in names]
    return literals_in(*named, *(each for node in change.removed for each in ast.walk(node) if _is_limit(each)))


def _is_limit(node: ast.AST) -> bool:
    return isinstance(node, ast.Compare) or (isinstance(node, ast.Call) and ast.unparse(node.func) in ("min", "max"))
