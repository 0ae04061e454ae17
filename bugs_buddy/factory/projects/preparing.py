"""Makes a project ready for tasks: its dependencies are pinned, and its tests pass the same way every time."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from bugs_buddy.core.errors import BadInputError, shortened
from bugs_buddy.core.project_folder import read_project
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.dependencies import with_dependencies
from bugs_buddy.factory.projects.fetching import FetchedProject
from bugs_buddy.factory.projects.test_subsets import stands_alone
from bugs_buddy.factory.sandboxes import Sandboxes
from bugs_buddy.languages.python.guest.suite_result import SuiteResult
from bugs_buddy.languages.python.suite import run_suite, survey_suite
from bugs_buddy.sandbox import Run, Runner, SeedAndClock

_HEALTHY_RUNS, _USABLE_RUNS, _MOST_ROUNDS = 6, 3, 4
# About 1.5 s of CPU, where pytest's own work for a test takes as long as that many calls.
_MOST_CALLS_A_SUITE, _CALLS_BY_PYTEST = 6_000_000, 4000
_OUTPUT_SHOWN, _MOST_TESTS_NAMED = 1500, 5
_NO_TESTS_STATUS = 5
_BINARIES = (".so", ".pyd", ".dll", ".dylib")
_COMPILED = (*_BINARIES, ".c", ".cc", ".cpp", ".pyx", ".rs", ".f90")
_BEGUN = re.compile(r"^(\S+::[^\s[]+)", re.MULTILINE)
_TEST = re.compile(r"^\s*(?:async )?def test", re.MULTILINE)


async def usable_project(
    sandboxes: Sandboxes, source: FetchedProject, tests: Sequence[str] = (), leave_out: Sequence[Path] = ()
) -> Workspace:
    """Reads the project, and sets aside every test that fails, varies, is slow or needs what the sandbox denies."""
    read = await asyncio.to_thread(read_project, source.folder, leave_out, tests)
    compiled = _compiled_parts(read)
    library = {path: file.text for path, file in read.files.items() if read.layout.is_library(path)}
    if not any((text or "").strip() for text in library.values()):
        if unreadable := [path for path, text in library.items() if text is None]:
            raise BadInputError(f"Python cannot read {unreadable[0]}. Save it as UTF-8, or declare its encoding.")
        raise BadInputError(
            _needs_compiling(compiled)
            if compiled
            else "The project has no library code to put bugs in. Give the folder that holds both it and its tests."
        )
    # Only Python can be given bugs, so a compiled version must not run in its place.
    dropped = {path for path in read.files if path.endswith(_BINARIES)}
    if tests:
        dropped |= _unchosen_tests(read)
    files = {path: file for path, file in read.files.items() if path not in dropped}
    project = await asyncio.to_thread(with_dependencies, Workspace(files, read.layout), source.name)
    project, run = await _surveyed(sandboxes.main, project)
    result = _finished(run)
    _refuse_if_mostly_failing(project, run, compiled)
    set_aside = _failing(run) | set(result.unfit)
    set_aside |= _over_budget({test: cost for test, cost in result.costs.items() if test not in set_aside})
    set_aside = _as_whole_files(set_aside, result.having("passed", "skipped") - set_aside)
    # The survey ran on other clocks than an episode's, and one test may have needed another that is now gone.
    return await _without_flaky_tests(sandboxes, _with_learned_layout(project, result, set_aside))


def _unchosen_tests(project: Workspace) -> set[str]:
    """Returns the test files outside `--tests`. An agent could still run them, and no subset would hide any."""
    chosen = {path for name in project.layout.test_paths for path in project.find_files(name)}
    return {path for path in project.files.keys() - chosen if _tests_in(project, path) and stands_alone(project, path)}


async def _surveyed(sandbox: Runner, project: Workspace) -> tuple[Workspace, Run[SuiteResult]]:
    """Runs the tests and measures each. A test that kills the process is set aside, and the rest are run again."""
    run, layout = await survey_suite(sandbox, project), project.layout
    if run.value and run.value.status == _NO_TESTS_STATUS and not layout.test_paths:
        found = [path for path in project.files if layout.is_test(path) and _tests_in(project, path)]
        if found:  # Such as `tests.py`, which pytest runs only if it is named.
            project = Workspace(project.files, replace(layout, test_paths=tuple(found)))
            run = await survey_suite(sandbox, project)
    for _ in range(_MOST_ROUNDS):
        if run.value or run.ending == "time":
            break
        run = await survey_suite(sandbox, project, "-vv")  # It names each test before running it.
        if run.value or not (begun := _BEGUN.findall(run.output)):
            break
        project = _setting_aside(project, begun[-1:])  # It took the whole process down.
        run = await survey_suite(sandbox, project)
    return project, run


def _refuse_if_mostly_failing(project: Workspace, run: Run[SuiteResult], compiled: Sequence[str]) -> None:
    assert run.value
    result, output = run.value, _end_of_output(run)
    failing = _failing(run) - {*result.denied, *result.unfit}
    count, passed = sum(_tests_in(project, test) or 1 for test in failing), len(result.having("passed"))
    if passed >= max(count, 1):
        return
    if compiled and re.search(r"ImportError|ModuleNotFoundError|OSError", run.output):
        raise BadInputError(f"{_needs_compiling(compiled)}\n{output}")
    if failing:
        raise BadInputError(
            f"The project fails most of its own tests ({count} of {count + passed}): {_named_tests(failing)}. Mend "
            f"them, declare the packages that they need, or choose others with --tests.\n{output}"
        )
    _refuse_if_nothing_passed(run)


def _tests_in(project: Workspace, place: str) -> int:
    """Counts the tests in a file or folder that pytest did not collect, by searching its text."""
    if "::" in place:
        return 0
    paths = [path for path in project.files if path.endswith(".py") and f"{path}/".startswith(f"{place}/")]
    return sum(len(_TEST.findall(project.files[path].text or "")) for path in paths)


def _over_budget(costs: dict[str, int]) -> set[str]:
    """Returns the slowest tests, until the rest fit the budget. Later cases of a parametrized test count as slower."""
    cases, ranks = Counter[str](), {}
    for test, cost in costs.items():
        cases[family := test.partition("[")[0]] += 1
        ranks[test] = (cost // _CALLS_BY_PYTEST + 1) * cases[family]
    over, spent = set(), 0
    for test in sorted(costs, key=ranks.__getitem__):
        spent += (costs[test] // _CALLS_BY_PYTEST + 1) * _CALLS_BY_PYTEST
        if spent > _MOST_CALLS_A_SUITE:
            over.add(test)
    return over


def _as_whole_files(set_aside: set[str], kept: set[str]) -> set[str]:
    """Sets aside a whole file if none of its tests is kept, so that it is not even imported."""
    files_kept = {test.partition("::")[0] for test in kept}
    return {test if (file := test.partition("::")[0]) in files_kept else file for test in set_aside}


async def _without_flaky_tests(sandboxes: Sandboxes, project: Workspace) -> Workspace:
    for _ in range(_MOST_ROUNDS):
        runs = await _seeded_suite_runs(sandboxes, project, _USABLE_RUNS)
        results = [_finished(run).outcomes for run in runs]
        flaky = {test for run in runs for test in _failing(run)}
        # An id may hold a random parameter, so being absent from a run does not count.
        flaky |= {test for test, was in results[0].items() if any(each.get(test, was) != was for each in results)}
        if not flaky:
            _refuse_if_nothing_passed(runs[0])
            return project
        project = _setting_aside(project, flaky)
    raise BadInputError(
        f"The project's tests depend on each other: with those that fail set aside, others fail, such as "
        f"{_named_tests(flaky)}. Choose tests that stand alone with --tests."
    )


async def healthy_project(sandboxes: Sandboxes, project: Workspace) -> Workspace:
    """Refuses a project unless its tests pass every time. Only those that the sandbox hinders are set aside."""
    project = await asyncio.to_thread(with_dependencies, project)
    run = await run_suite(sandboxes.main, project, diagnose=True)
    if _failing(run) and "--doctest-modules" in project.layout.pytest_args:
        project, run = await _without_documents(sandboxes.main, project, run)
    result = _finished(run)
    failing = _failing(run)
    set_aside = failing & set(result.denied)
    if failing - set_aside:
        unpinned = await run_suite(sandboxes.main, project, seed_and_clock=SeedAndClock(epoch_ns=None))
        again = await run_suite(sandboxes.main, project, seed_and_clock=SeedAndClock(epoch_ns=None))
        if unpinned.value and again.value:  # These compare the clock with something real, such as a file's age.
            set_aside |= failing & unpinned.value.having("passed") & again.value.having("passed")
    if failing - set_aside:
        raise BadInputError(
            f"The project fails its own tests before the bug is applied: {_named_tests(failing - set_aside)}. Mend "
            f"them, or choose others with --tests.\n{_end_of_output(run)}"
        )
    _refuse_if_nothing_passed(run)
    healthy = _with_learned_layout(project, result, set_aside)
    await require_stable_tests(sandboxes, healthy, _HEALTHY_RUNS, "the project's tests")
    return healthy


async def require_stable_tests(sandboxes: Sandboxes, project: Workspace, count: int, subject: str) -> None:
    """Refuses a project if a test fails in only some of `count` runs. `subject` names the tests in the error."""
    runs = await _seeded_suite_runs(sandboxes, project, count)
    results = [run.value.outcomes if run.value else {"the whole run": run.ending} for run in runs]
    # An id may hold a random parameter, so only those that fail somewhere matter.
    failed = {test for each in results for test, outcome in each.items() if outcome not in ("passed", "skipped")}
    if varying := {test for test in failed if len({each.get(test) for each in results}) > 1}:
        raise BadInputError(
            f"The results of {subject} vary between runs: {_named_tests(varying)}. Take randomness, time and hash "
            "order out of them, or choose others with --tests."
        )


async def _seeded_suite_runs(sandboxes: Sandboxes, project: Workspace, count: int) -> list[Run[SuiteResult]]:
    ways = sandboxes.seeded_runs(count)
    return await asyncio.gather(*(run_suite(each, project, seed_and_clock=seeding) for each, seeding in ways))


async def _without_documents(
    sandbox: Runner, project: Workspace, run: Run[SuiteResult]
) -> tuple[Workspace, Run[SuiteResult]]:
    """Leaves out `docs/` if only its examples fail. They often need tools that only the project's authors have."""
    if not all(
        test.startswith(("docs/", "doc/")) for test in _failing(run) - set(run.value.denied if run.value else ())
    ):
        return project, run
    args = (*project.layout.pytest_args, "--ignore-glob=docs/*", "--ignore-glob=doc/*")
    project = Workspace(project.files, replace(project.layout, pytest_args=args))
    return project, await run_suite(sandbox, project, diagnose=True)


def _with_learned_layout(project: Workspace, result: SuiteResult, set_aside: set[str]) -> Workspace:
    """Adds to the layout what a run showed: the source files that hold tests, and the import roots."""
    layout = project.layout
    ids = (test.partition("[")[0].partition("::") for test in result.outcomes)
    # A doctest's id has its module's name after its file.
    collected = {path for path, _, name in ids if name and "." not in name and name != layout.module_name(path)}
    test_files = tuple(sorted(path for path in collected if path in project.files and layout.is_source(path)))
    layout = replace(layout, test_files=test_files)
    sources = [path for path in project.files if layout.is_source(path)]
    learned = [root for root in result.import_roots if any(path.startswith(f"{root}/") for path in sources)]
    layout = replace(layout, import_roots=tuple(dict.fromkeys([*layout.import_roots, *learned])))
    return _setting_aside(Workspace(project.files, layout), set_aside)


def _setting_aside(project: Workspace, tests: Collection[str]) -> Workspace:
    set_aside = tuple(sorted({*project.layout.set_aside, *tests}))
    return Workspace(project.files, replace(project.layout, set_aside=set_aside))


def _refuse_if_nothing_passed(run: Run[SuiteResult]) -> None:
    if run.value and run.value.having("passed"):
        return
    if run.value and (run.value.outcomes or run.value.unfit):
        cause = "None of the project's tests can run in the sandbox, which has no network and starts no processes."
    elif run.value and run.value.status in (0, _NO_TESTS_STATUS):
        cause = "The project has no tests that pytest can run. Give a copy that holds them, or name them with --tests."
    else:
        cause = "pytest cannot start on the project. Mend its configuration, or declare the packages that it needs."
    raise BadInputError(f"{cause}\n{_end_of_output(run)}".strip())


def _compiled_parts(project: Workspace) -> list[str]:
    return [path for path in project.files if path.endswith(_COMPILED) and not project.layout.is_test(path)]


def _needs_compiling(parts: Sequence[str]) -> str:
    return f"The project needs compiled parts, such as {parts[0]}. Choose one that can run as pure Python."


def _finished(run: Run[SuiteResult]) -> SuiteResult:
    if run.value is None:
        raise BadInputError(
            f"The project's tests {run.complaint}. Choose others with --tests.\n{_end_of_output(run)}".strip()
        )
    return run.value


def _failing(run: Run[SuiteResult]) -> set[str]:
    return run.value.having("failed", "error") if run.value else set()


def _end_of_output(run: Run[SuiteResult]) -> str:
    return run.output[-_OUTPUT_SHOWN:].strip()


def _named_tests(tests: set[str]) -> str:
    names = ", ".join(shortened(test, 120) for test in sorted(tests)[:_MOST_TESTS_NAMED])
    return f"{names} and {len(tests) - _MOST_TESTS_NAMED} more" if len(tests) > _MOST_TESTS_NAMED else names
