"""The command `bugs-buddy tasks write`."""

from __future__ import annotations

import math
from typing import Annotated

import typer

from bugs_buddy.cli.common import Json, err, out, print_json
from bugs_buddy.cli.tasks import OutPack, SplitOfProject, Tests, WithPackages, run_resumable
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, counted
from bugs_buddy.core.models import MAX_STEPS


def write(
    source: Annotated[str, typer.Argument(help="A folder, a git URL or pypi:NAME==VERSION.")],
    pack: OutPack,
    limit: Annotated[int, typer.Option(min=1, help="The most tasks from this source and seed, over all runs.")] = 10,
    recipe: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="rewrite, feature or refactor. Repeatable. By default, all."),
    ] = None,
    solver: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Have this model play each bug, and store its pass rate.")
    ] = None,
    rollouts: Annotated[int, typer.Option(min=1, max=256, help="The solver's episodes on each bug.")] = 4,
    min_pass_rate: Annotated[float, typer.Option(min=0, max=1, help="Drop a bug that is solved less often.")] = 0,
    max_pass_rate: Annotated[float, typer.Option(min=0, max=1, help="Drop a bug that is solved more often.")] = 1,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="For both models, in this run.")] = None,
    max_steps: Annotated[int, typer.Option(min=1, max=MAX_STEPS, help="In each of the writer's episodes.")] = 30,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="Bugs under way at once.")] = 4,
    seed: int = 0,
    split: SplitOfProject = None,
    tests: Tests = None,
    with_packages: WithPackages = None,
    as_json: Json = False,
) -> None:
    """Have the model that MODEL_NAME names write bugs in a project. Run it again to go on after an interruption."""
    from bugs_buddy.evaluation.model_policy import ModelPolicy
    from bugs_buddy.evaluation.writing.recipes import recipes_named
    from bugs_buddy.evaluation.writing.run import WriteRequest, write_tasks
    from bugs_buddy.llm.costs import Budget
    from bugs_buddy.llm.model import Model, choose_model

    if max_cost is not None and not 0 < max_cost < math.inf:
        raise BadInputError("--max-cost takes a number of dollars above 0.")
    if not min_pass_rate <= max_pass_rate:
        raise BadInputError("--min-pass-rate is above --max-pass-rate, so no bug could be kept. Swap them.")
    if not solver and (min_pass_rate, max_pass_rate) != (0, 1):
        raise BadInputError("A range of pass rates needs a model to measure them. Give --solver MODEL.")
    if not (writing := Model.from_environment()):
        raise BadInputError("Writing bugs needs MODEL_NAME, with API_BASE_URL and API_KEY, or with HF_TOKEN.")
    budgets = {"writer": Budget(writing, max_cost)}
    if solving := solver and choose_model(solver, name=None, cheap_name=None, cheap=False):
        budgets["solver"] = budgets["writer"].shared_with(solving)
    request = WriteRequest(
        source=source,
        out=pack,
        writer=ModelPolicy(writing, budget=budgets["writer"]),
        solver=ModelPolicy(solving, budget=budgets["solver"]) if solving else None,
        limit=limit,
        recipes=recipes_named(recipe or ()),
        rollouts=rollouts,
        pass_rates=(min_pass_rate, max_pass_rate),
        max_steps=max_steps,
        concurrency=concurrency,
        seed=seed,
        split=split,
        tests=tests or (),
        with_packages=with_packages or (),
    )
    tally = run_resumable(write_tasks(request, Settings.from_environment(), err.print))
    if tally.stopped:
        err.print(f"Stopped early. {tally.stopped}")
    if as_json:
        cost = {role: budget.report.model_dump() for role, budget in budgets.items()}
        ending = {"stopped": tally.stopped} if tally.stopped else {}
        print_json({"tasks": len(tally.tasks), "ids": tally.tasks, "rejected": tally.dropped, "cost": cost, **ending})
    else:
        before = f" The same command had added {tally.earlier} before." if tally.earlier else ""
        out.print(f"Added {counted(len(tally.tasks), 'task')} to {pack}.{before}")
        if tally.dropped:
            out.print("Dropped: " + ", ".join(f"{reason} {count}" for reason, count in tally.dropped.items()) + ".")
        for budget in budgets.values():
            out.print(budget.report.summary)
    raise typer.Exit(1 if tally.stopped else 0)
