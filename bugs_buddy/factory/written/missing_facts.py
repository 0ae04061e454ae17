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

_LARGEST_GUESSED = 12
_MOST_WORKED_OUT = 2  # A wrong result and the right one give away a factor or a term, but not a table.


def refuse_missing_facts(change: Change, served: Workspace, report: Report, witness: str) -> None:
    """Looks for lost names, words and numbers in all that the solver is given."""
    texts = [*(file.text or "" for file in served.files.values()), report.title, report.description]
    seen = "\n".join(texts).lower()
    digits = set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d)[_,](?=\d{3})", "", seen)))
    lost = literals_in(*(each for node in change.removed for each in _outside_messages(node)))
    words = {word for each in lost if isinstance(each, str) for word in re.findall(r"(?<!\\)\b[^\W\d_]{3,}", each)}
    words |= {*_public_names(change.removed), *_wording_in(witness, change)}
    missing = sorted(word for word in words if word.lower() not in seen)
    numbers = {
        each
        for each in lost
        if not isinstance(each, str) and not (_is_small(each) or f"{each:g}" in digits or str(each) in digits)
    }
    limits = numbers & _limits(change)
    missing += map(str, sorted(numbers if len(numbers) > _MOST_WORKED_OUT else limits))
    if missing:
        raise BadInputError(
            f"The fix needs {first_few([f'`{each}`' for each in missing])}, which the solver could find nowhere in the "
            "code, the documents, the tests that stay or the report. Hidden checks compare every public name, "
            "in internal classes too. Keep it in the code, or state it in the report."
        )


def _is_small(number: float) -> bool:
    return isinstance(number, int) and number <= _LARGEST_GUESSED


def _outside_messages(statement: ast.AST) -> Iterator[ast.AST]:
    """Yields a statement's constants, unless it hands them to something whose wording a fix is free to change."""
    is_message = isinstance(statement, ast.Assert) or re.match(r"[\w.]*(log|warn)", ast.unparse(statement), re.I)
    if isinstance(statement, ast.stmt) and not is_message:
        yield statement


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
    library = "\n".join(change.healthy.text(path) for path in change.fault.paths)
    found = [each for node in change.removed for each in ast.walk(node) if isinstance(each, ast.Compare)]
    named = [
        node
        for node in change.removed
        if isinstance(node, ast.Assign)
        and re.search(rf"[<>]=? {(name := re.escape(ast.unparse(node.targets[0])))}\b|\b{name} [<>]", library)
    ]
    return literals_in(*found, *named)
