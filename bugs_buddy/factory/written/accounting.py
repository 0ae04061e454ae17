"""Makes sure that a solver who mends all that it is told of, or can see, has mended the whole bug."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass
from functools import partial

from bugs_buddy.core.errors import BadInputError, first_few
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.hunts.documented import names_what_was_lost
from bugs_buddy.factory.written.change import Change
from bugs_buddy.factory.written.pieces import Piece, Pieces
from bugs_buddy.factory.written.symptoms import Symptoms
from bugs_buddy.languages.python.guest.suite_result import without_cases
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.sandbox import Runner

_OPERATOR = re.compile(r"[<>=!]=|//|[-+*/%<>]|\b(?:and|or|not)\b")


@dataclass(frozen=True)
class Account:
    """What a solver has to go on for each piece of a change, beyond the report."""

    tests: frozenset[str] = frozenset()
    """These fail once only the reported symptoms are mended, so they must stay in sight."""
    needs_documents: bool = False
    leftover: Workspace | None = None
    """The code with the pieces that nothing tells of, if there are any. It must be as good as the healthy code."""
    untold: tuple[str, ...] = ()
    """The functions that those are in."""


async def account_for(sandbox: Runner, change: Change, pieces: Pieces, symptoms: Symptoms) -> Account:
    async def failing_in(version: Workspace, only: frozenset[str] = frozenset()) -> frozenset[str]:
        suite = (await run_suite(sandbox, version, only=set(map(without_cases, only)))).value
        return frozenset(suite.having("failed", "error") if suite else ["the whole run"])

    if len(pieces.all) < 2:
        return Account()
    left = await pieces.most_that_can_stay(pieces.all, partial(symptoms.are_cured_in, sandbox))
    reported = [each for each in pieces.all if each not in left]
    for piece in left.copy():
        if await _is_the_same_slip(sandbox, change, pieces, symptoms, piece, reported):
            left.remove(piece)
    tests = await failing_in(version) if left and (version := pieces.version_with(left)) else frozenset()
    if tests:

        async def passes(version: Workspace) -> bool:
            return not await failing_in(version, tests) and await symptoms.are_cured_in(sandbox, version)

        left = await pieces.most_that_can_stay(left, passes)
    documented = [each for each in left if await _is_documented(sandbox, pieces, symptoms, each)]
    if not (left := [each for each in left if each not in documented]):
        return Account(tests, bool(documented))
    untold = tuple(dict.fromkeys(each.unit.name or each.unit.path for each in left))
    return Account(tests, bool(documented), pieces.version_with(left), untold)


async def _is_the_same_slip(
    sandbox: Runner, change: Change, pieces: Pieces, symptoms: Symptoms, piece: Piece, reported: list[Piece]
) -> bool:
    """Whether the witness shows a piece that repeats a reported one: it has the same new operators, or helper."""
    helpers = {unit.name.rpartition(".")[2] for unit in change.units} - {each.unit.name for each in pieces.all}

    def marks(each: Piece) -> set[str]:
        operators = set(_OPERATOR.findall(each.new)) - set(_OPERATOR.findall(each.old))
        return {" ".join(sorted(operators))} - {""} | helpers & _words(each.new) - _words(each.old)

    if all(marks(piece).isdisjoint(marks(each)) for each in reported):
        return False
    return await _is_shown(sandbox, pieces, symptoms, piece)


async def _is_documented(sandbox: Runner, pieces: Pieces, symptoms: Symptoms, piece: Piece) -> bool:
    version = pieces.version_with([piece])
    if not version or not await asyncio.to_thread(names_what_was_lost, version, pieces.version_with([]) or version):
        return False
    return await _is_shown(sandbox, pieces, symptoms, piece)


async def _is_shown(sandbox: Runner, pieces: Pieces, symptoms: Symptoms, piece: Piece) -> bool:
    return bool((version := pieces.version_with([piece])) and await symptoms.are_shown_by(sandbox, version))


def _words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


async def refuse_untold_faults(grader: Grader, account: Account) -> None:
    """Grades the fix of a solver who left alone all that nothing told it of."""
    if not (leftover := account.leftover):
        return
    served = grader.task.served
    fix = served.with_files({path: leftover.files[path] for path in grader.fault.paths})
    if (await grader.grade(None, None, fix)).fix != "correct":
        raise BadInputError(
            f"The change to {first_few(account.untold)} alters behaviour that neither the report nor the project's "
            "tests and documents account for, so no solver could know of it. Undo it, or describe its symptom in the "
            "report and show it in the witness."
        )
