"""Fixes a bug with a model, which reads, edits files in memory and submits. `session.py` holds the conversation."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from bugs_buddy.buggy.fix.case import Case, Proposal
from bugs_buddy.buggy.fix.with_model.restricted_project import RestrictedProject
from bugs_buddy.buggy.fix.with_model.session import Session
from bugs_buddy.buggy.project.prompts import read_prompts
from bugs_buddy.llm.costs import Budget, CostReport
from bugs_buddy.llm.model import Model

MOST_STEPS = 40
MOST_DOLLARS = 3.0  # About forty turns of a mid-sized hosted model, with no help from its cache.


async def propose(
    case: Case,
    model: Model,
    max_steps: int | None = None,
    on_stop: Callable[[Proposal, CostReport], object] = lambda *_: None,
) -> tuple[Proposal, CostReport]:
    """Returns the model's fix and its cost. If this is cancelled, `on_stop` is given the edits so far, unchecked."""
    settings = case.project.settings.model
    prompts = read_prompts(case.project.root, settings)
    budget = await asyncio.to_thread(Budget, model, settings.max_cost_usd or MOST_DOLLARS)
    project = await asyncio.to_thread(RestrictedProject, case.project, case.workspace)
    session = Session(case, project, prompts, model, budget, max_steps or MOST_STEPS)
    try:
        return await session.run(), budget.report
    except asyncio.CancelledError:
        on_stop(session.so_far(), budget.report)
        raise
    finally:
        await project.close()
