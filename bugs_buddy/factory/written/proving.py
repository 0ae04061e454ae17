"""Takes a writer's draft through every check, cheapest first, and through the pipeline that `tasks add` uses."""

from __future__ import annotations

import asyncio
import re
import textwrap

from bugs_buddy.core.concurrency import abandon
from bugs_buddy.core.errors import BadInputError, PackError
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.writing.assignment import Draft
from bugs_buddy.env.writing.projects import Project
from bugs_buddy.factory.bug_sources.diff import parse_report, parse_witness
from bugs_buddy.factory.candidate import Candidate
from bugs_buddy.factory.naming import project_of, task_id_of
from bugs_buddy.factory.pipeline import Pipeline
from bugs_buddy.factory.rejection import Rejected
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.factory.steps.checks import from_witness
from bugs_buddy.factory.steps.effort import IN_AN_EPISODE
from bugs_buddy.factory.steps.proving import prove_thoroughly
from bugs_buddy.factory.written import giveaways, hiding, tricks
from bugs_buddy.factory.written.accounting import Account, account_for, refuse_untold_faults
from bugs_buddy.factory.written.change import Change, change_in
from bugs_buddy.factory.written.missing_facts import refuse_missing_facts
from bugs_buddy.factory.written.pieces import Pieces
from bugs_buddy.factory.written.symptoms import symptoms_of
from bugs_buddy.packs.format import WRITTEN, Report, ServedTests
from bugs_buddy.packs.task import Task
from bugs_buddy.proof.certificate import SigningKey
from bugs_buddy.sandbox import Sandbox

_FEWEST_WORDS = 5
_MORE_IS_BROKEN = "Something else has broken too, which the project's docstrings or documents show to be wrong."


async def proved_task(sandbox: Sandbox, rehashed: Sandbox, project: Project, draft: Draft) -> Task:
    """Returns the draft as a task.

    Args:
        sandbox: Where its code runs.
        rehashed: A sandbox with another hash seed.
        project: The codebase that it was written in.
        draft: What the writer submitted.

    Raises:
        BadInputError: It is refused. The message says what to change.
    """
    sandboxes = Sandboxes(sandbox, rehashed).caching(project.codebase.healthy)
    try:
        return await _proved(sandboxes, project, draft)
    except Rejected as error:
        raise BadInputError(str(error) or f"No task can be made of it ({error.reason}). Try another bug.") from None
    except PackError:
        raise BadInputError("Its checks do not run on the healthy code. Use a simpler witness.") from None


async def _proved(sandboxes: Sandboxes, project: Project, draft: Draft) -> Task:
    sandbox, codebase = sandboxes.main, project.codebase
    change, pieces, report, witness = await asyncio.to_thread(_read, project, draft)
    task_id = task_id_of(project_of(codebase.name), change.healthy, change.buggy)
    suite = await hiding.suite_on(sandbox, change.buggy)
    await asyncio.to_thread(tricks.refuse_magic_values, change, witness, bool(suite.having("failed", "error")))
    failure = await prove_thoroughly(sandboxes, change.fault, witness)
    if "EndlessLoop" in failure:
        raise BadInputError("With the change, the witness hangs. Write a bug that gives a wrong result or an error.")

    async def tests_and_account() -> tuple[ServedTests, Account]:
        symptoms = await symptoms_of(sandbox, change, report, witness)
        account = await account_for(sandbox, change, pieces, symptoms)
        tests = await hiding.served_tests(sandbox, codebase, suite, account.tests, task_id)
        served = codebase.with_tests(change.buggy, tests)
        await asyncio.to_thread(refuse_missing_facts, change, served, report, witness, symptoms.gives_a_right_value)
        return tests, account

    searching = asyncio.create_task(from_witness(sandboxes, codebase, change.fault, witness, IN_AN_EPISODE))
    try:
        tests, account = await tests_and_account()
        check_set = await searching
    finally:
        abandon([searching])
    if account.needs_documents:
        report = report.model_copy(update={"description": f"{report.description}\n\n{_MORE_IS_BROKEN}"})
    candidate = Candidate(
        task_id, WRITTEN, change.fault, report=report, witness=witness, failure=failure, served_tests=tests
    )
    task = await Pipeline(sandboxes, codebase, project.summary.split, SigningKey()).make_task(candidate, check_set)
    await refuse_untold_faults(Grader(sandbox, task, picks_tests=False), account)
    return task


def _read(project: Project, draft: Draft) -> tuple[Change, Pieces, Report, str]:
    """Makes the checks that run nothing."""
    change = change_in(project.codebase.healthy, draft.edited)
    report = parse_report(_unwrapped(draft.report, "markdown|md"))
    witness = parse_witness(_unwrapped(draft.witness, r"\w*"))
    if report.title.startswith(("```", "~~~", ">>>")):
        raise BadInputError("The report begins with code. Its first line is its title, so put one above that.")
    if len(f"{report.title} {report.description}".split()) < _FEWEST_WORDS:
        raise BadInputError("The report says too little. Give a title, then what a user did, saw and expected.")
    pieces = Pieces(change)
    tricks.refuse_chance(change)
    tricks.refuse_prying_witness(witness)
    giveaways.refuse_telling_comments(change)
    giveaways.refuse_telling_report(change, report, witness)
    return change, pieces, report, witness


def _unwrapped(text: str, languages: str) -> str:
    """Undoes what pasting adds: a byte order mark, Windows' line ends, an indent, and a fence around the whole."""
    text = textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    fenced = re.fullmatch(rf"\s*(`{{3,}})(?:{languages}) *\n(.*)\n\1\s*", text, re.S)
    return fenced[2] if fenced else text
