"""For each project: the share of its tests that we keep, the tasks that it gives, and whether their grades are steady.

uv run python benchmarks/applications.py PACK [--limit 40]     # builds, then verifies a sample under load
uv run python benchmarks/applications.py PACK --kept-only      # builds nothing

The figures are saved beside the pack after each project, so the same command goes on from there. `--again` measures the
chosen projects anew. Read the warning in plain_pytest.py before you give a catalogue of your own.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
from plain_pytest import BaselineError, passing_tests
from playing import BUGS_BUDDY
from pydantic import BaseModel, TypeAdapter
from sizes import sized

from bugs_buddy.core.concurrency import cores
from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BugsBuddyError
from bugs_buddy.factory.naming import project_of
from bugs_buddy.factory.projects.catalogue import Project, catalogue
from bugs_buddy.factory.projects.fetching import fetched
from bugs_buddy.factory.projects.preparing import usable_project
from bugs_buddy.factory.sandboxes import open_sandboxes
from bugs_buddy.languages.python.suite import run_suite
from bugs_buddy.packs.format import Entry
from bugs_buddy.packs.reading import Pack
from bugs_buddy.packs.writing import existing_pack

ENOUGH_TASKS, ENOUGH_KEPT = 30, 0.9
ROUNDS = sized(3, tiny=1)
# It ends by itself if the benchmark is killed.
BUSY_LOOP = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(10**6))"


class Figures(BaseModel):
    plain: int = 0
    """How many tests pass offline under plain pytest."""
    kept: int | None = None
    """How many of those we keep."""
    lost: dict[str, int] = {}
    """How many of the others each file has."""
    left_out: str = ""
    """Why, as a build says it."""
    tasks: int | None = None
    limit: int | None = None
    cpu_minutes: float = 0
    error: str = ""

    @property
    def share(self) -> float:
        return (self.kept or 0) / max(self.plain, 1)

    @property
    def falls_short(self) -> bool:
        return self.share < ENOUGH_KEPT or (self.tasks is not None and self.tasks < ENOUGH_TASKS)


SAVED = TypeAdapter(dict[str, Figures])


async def count_tests(project: Project, pack: Pack | None, figures: Figures) -> None:
    """Counts the tests of the project's codebase in the pack. If it has none there, the project is prepared here."""
    # A case's id may hold a path or a random value, so cases are counted by their test.
    plain = Counter(test.partition("[")[0] for test in passing_tests(project))
    figures.plain = plain.total()
    with open_sandboxes(Settings.from_environment().sandbox) as sandboxes:
        if pack and (built := tasks_of(project, pack)):
            healthy = pack.load(built[0]).codebase.healthy
        else:
            with fetched(project.source, sha256=project.sha256) as source:
                prepared = await usable_project(sandboxes, source, project.tests, (), project.with_packages)
            healthy, figures.left_out = prepared.workspace, prepared.tests.describe()
        run = await run_suite(sandboxes.main, healthy)
    ours = Counter(test.partition("[")[0] for test in (run.value.having("passed") if run.value else ()))
    figures.kept = (plain & ours).total()
    figures.lost = dict(Counter(test.partition("::")[0] for test in (plain - ours).elements()).most_common())


def tasks_of(project: Project, pack: Pack | None) -> list[Entry]:
    return [each for each in (pack.index.tasks if pack else ()) if project_of(each.codebase) == project.name]


def build(project: Project, pack: Path, limit: int | None, figures: Figures) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (listing := Path(folder, "one.json")).write_text(f"[{project.model_dump_json(by_alias=True)}]")
        command = [BUGS_BUDDY, "tasks", "build", "--catalogue", str(listing), "--out", str(pack), "--json"]
        before = busy_seconds()
        done = subprocess.run([*command, *([f"--limit={limit}"] if limit else [])], capture_output=True, text=True)
    figures.cpu_minutes += (busy_seconds() - before) / 60
    figures.tasks, figures.limit = len(tasks_of(project, existing_pack(pack))), limit
    figures.left_out = done.stderr + done.stdout
    if done.returncode:
        figures.error = (done.stdout + done.stderr)[-1500:]


def busy_seconds() -> float:
    """The whole machine's CPU time. A parent's own count would miss the workers that nobody waits for."""
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def measure(project: Project, figures: Figures, options: argparse.Namespace) -> None:
    is_built = figures.tasks is not None and figures.limit == options.limit
    if not options.kept_only and not is_built and not figures.error:
        build(project, options.pack, options.limit, figures)
    if figures.kept is None and not figures.error:
        try:
            asyncio.run(count_tests(project, existing_pack(options.pack), figures))
        except (BaselineError, BugsBuddyError) as error:
            figures.error = str(error)


def print_row(name: str, figures: Figures) -> None:
    built = "- | -" if figures.tasks is None else f"{figures.tasks} | {figures.cpu_minutes:.1f}"
    print(f"| {name} | {figures.plain} | {figures.kept or 0} | {figures.share:.1%} | {built} |", flush=True)


def print_shortfalls(measured: dict[str, Figures]) -> None:
    short = {name: each for name, each in measured.items() if each.falls_short}
    print(f"\n{len(measured) - len(short)} of {len(measured)} projects meet the targets.")
    for name, each in short.items():
        lost = ", ".join(f"{count} in {file}" for file, count in list(each.lost.items())[:5])
        print(f"\n{name} falls short. Tests lost: {lost or 'none counted'}.\n{each.error or each.left_out}")


@contextlib.contextmanager
def busy_machine() -> Iterator[None]:
    """Keeps every core busy."""
    with contextlib.ExitStack() as stack:
        for _ in range(sized(cores(), tiny=0)):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP, str(os.getpid())]))
            stack.callback(loop.kill)
        yield


def verify_sample(pack: Pack, size: int, seed: int) -> None:
    """Each round is a new process, so none has an earlier one's results."""
    tasks = random.Random(seed).sample(pack.index.tasks, min(size, len(pack.index.tasks)))
    reasons: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder, busy_machine():
        for part in ("tasks", "checks", "codebases"):
            Path(folder, part).symlink_to((pack.folder / part).resolve())
        Path(folder, "pack.json").write_text(pack.index.model_copy(update={"tasks": tasks}).model_dump_json())
        for _ in range(ROUNDS):
            done = subprocess.run([BUGS_BUDDY, "tasks", "verify", "--tasks", folder, "--json"], stdout=subprocess.PIPE)
            for task, reason in json.loads(done.stdout)["reasons"].items():
                reasons.setdefault(task, []).append(reason)
    always = sum(len(each) == ROUNDS for each in reasons.values())
    print(f"\n{len(tasks)} tasks, {ROUNDS} times under load: {len(reasons) - always} flaky, {always} always failed.")
    for task, each in reasons.items():
        print(f"{task} failed {len(each)} of {ROUNDS} times: {each[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pack", type=Path)
    parser.add_argument("--catalogue", type=Path, help="A list of releases. By default, the bundled `applications`.")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="Only these projects.")
    parser.add_argument("--kept-only", action="store_true", help="Only count the tests.")
    parser.add_argument("--again", action="store_true", help="Forget the chosen projects' figures. The pack stays.")
    parser.add_argument("--limit", type=int, help="The most tasks from a project.")
    parser.add_argument("--sample", type=int, default=100, help="How many tasks to verify. 0 skips that.")
    parser.add_argument("--seed", type=int, default=0, help="It picks the sample.")
    options = parser.parse_args()
    listed = catalogue([options.catalogue]) if options.catalogue else catalogue(subset="applications")
    if unknown := set(options.only or ()) - {each.name for each in listed}:
        parser.error(f"The catalogue has no {min(unknown)}. It has {', '.join(each.name for each in listed)}.")
    projects = [each for each in listed if not options.only or each.name in options.only]
    file = options.pack.with_name(f"{options.pack.name}-figures.json")
    saved = SAVED.validate_json(file.read_bytes()) if file.exists() else {}
    print("| Project | Pass under plain pytest | Kept | Share | Tasks | CPU minutes |\n|---|---|---|---|---|---|")
    for project in projects:
        if options.again or project.name not in saved:
            saved[project.name] = Figures()
        measure(project, saved[project.name], options)
        file.write_bytes(SAVED.dump_json(saved, indent=1))
        print_row(project.name, saved[project.name])
    print_shortfalls({each.name: saved[each.name] for each in projects})
    if options.sample and not options.kept_only and (pack := existing_pack(options.pack)):
        verify_sample(pack, options.sample, options.seed)


if __name__ == "__main__":
    main()
