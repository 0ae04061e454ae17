"""`bugs-buddy tasks build`."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bugs_buddy.cli.common import Json, err, out, print_json
from bugs_buddy.config import Settings
from bugs_buddy.errors import BadInputError
from bugs_buddy.models import Split

if TYPE_CHECKING:
    from bugs_buddy.factory.building import Plan, Request, Tally

_SECONDS_BETWEEN_LINES = 10


def build(
    pack: Annotated[Path, typer.Option("--out", metavar="PACK", help="The pack to add to, or to start.")],
    source: Annotated[str | None, typer.Argument(help="A folder, a git URL or pypi:NAME==VERSION.")] = None,
    catalogue: Annotated[bool, typer.Option("--catalogue", help="Build every project in the catalogue.")] = False,
    from_history: Annotated[
        bool, typer.Option("--from-history", help="Use the repository's own fixes, and plant no bugs.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The most tasks from a source and seed, over all runs.")
    ] = None,
    seed: int = 0,
    split: Annotated[
        Split | None, typer.Option(help="By default, that of the project's other tasks, else train.")
    ] = None,
    per_function: Annotated[
        int | None,
        typer.Option(min=1, help="The most tasks from one function. By default 10, or more if there are few."),
    ] = None,
    tests: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Use only these tests. Can be repeated.")
    ] = None,
    effort: Annotated[
        int, typer.Option(min=1, max=8, help="How many times the usual work goes into hidden checks.")
    ] = 1,
    jobs: Annotated[int | None, typer.Option(min=1, max=256, help="How many cores to use. By default, all.")] = None,
    as_json: Json = False,
) -> None:
    """Make proved tasks from a project with pytest tests. Run it again to go on after an interruption."""
    from bugs_buddy.factory.building import Request

    if catalogue == (source is not None) or (catalogue and (from_history or split or tests)):
        raise BadInputError("Give either a source, or --catalogue with none of --from-history, --split and --tests.")
    if source is not None:
        requests = [Request(source, None, split, seed, limit, per_function, effort, tests or ())]
    else:
        from bugs_buddy.factory.catalogue import catalogue as projects

        requests = [
            Request(each.source, each.sha256, each.split, seed, limit, per_function, effort) for each in projects()
        ]
    try:
        tallies, failed = asyncio.run(_build(requests, pack, from_history, jobs))
    except (KeyboardInterrupt, asyncio.CancelledError):
        err.print("Interrupted. The tasks made so far are kept: run the same command to go on.")
        raise typer.Exit(130) from None
    added, held = sum(each.tasks for each in tallies), sum(each.held for each in tallies)
    rejected = dict(sum((each.rejected for each in tallies), Counter[str]()).most_common())
    if as_json:
        print_json({"tasks": added, "rejected": rejected, **({"failed": failed} if catalogue else {})})
    else:
        out.print(f"Added {added} tasks to {pack}." + f" The same build had added {held} before." * bool(held))
        if rejected:
            out.print("Rejected: " + ", ".join(f"{reason} {count}" for reason, count in rejected.items()) + ".")
    raise typer.Exit(int(bool(failed)))


async def _build(
    requests: list[Request], pack: Path, from_history: bool, jobs: int | None
) -> tuple[list[Tally], dict[str, str]]:
    from bugs_buddy.factory.building import carry_out, plan_mutations
    from bugs_buddy.factory.history import plan_history
    from bugs_buddy.factory.validation import open_bench
    from bugs_buddy.factory.workers import Workers, cores
    from bugs_buddy.proof.certificate import SigningKey

    key, level, tallies, failed = SigningKey.of_user(), Settings.from_environment().sandbox, [], {}
    plan = plan_history if from_history else plan_mutations
    with Workers(level, jobs or cores()) as workers, open_bench(level) as bench:

        def planned(at: int) -> asyncio.Future[Plan]:
            return asyncio.ensure_future(plan(bench, workers, requests[at], pack))

        upcoming = planned(0)
        for at, request in enumerate(requests):
            with _progress(request.source if len(requests) > 1 else "Building") as report:
                await asyncio.wait([current := upcoming])
                # The next project is fetched and studied meanwhile.
                upcoming = planned(at + 1) if at + 1 < len(requests) else current
                try:
                    tallies.append(await carry_out(current.result(), workers, pack, key, report))
                except BadInputError as error:
                    if len(requests) == 1:
                        raise
                    failed[request.source] = str(error)
                    err.print(f"{request.source} failed: {error}")
    return tallies, failed


@contextlib.contextmanager
def _progress(name: str) -> Iterator[Callable[[int, int, Tally], Any]]:
    """A bar on a terminal, and a line now and then in a log."""
    from rich.progress import Progress

    said_at = time.monotonic()

    def report(done: int, total: int, tally: Tally) -> None:
        nonlocal said_at
        text = f"{name}: {tally.held + tally.tasks} tasks"
        bar.update(row, description=text, completed=done, total=total)
        if not err.is_terminal and (done == total or time.monotonic() - said_at > _SECONDS_BETWEEN_LINES):
            err.print(f"{text}, {100 * done // total}% of the project")
            said_at = time.monotonic()

    with Progress(console=err, disable=not err.is_terminal) as bar:
        row = bar.add_task(f"{name}: running the tests", total=None)
        if not err.is_terminal:
            err.print(f"{name}: running the tests")
        yield report
