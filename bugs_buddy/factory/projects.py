"""Makes a project ready for tasks: its dependencies are pinned, and its tests pass the same way every time."""

from __future__ import annotations

from dataclasses import replace

from bugs_buddy.errors import BadInputError
from bugs_buddy.factory.validation import Bench, named_tests, same_outcomes
from bugs_buddy.layout import Layout
from bugs_buddy.sandbox import Chance, Run, Sandbox
from bugs_buddy.sandbox.suite import SuiteResult, run_suite
from bugs_buddy.workspace import Workspace

_HEALTHY_RUNS = 6
_OUTPUT_SHOWN = 1500


async def healthy_project(bench: Bench, project: Workspace) -> Workspace:
    """The project with its layout completed by a run of its tests, which must pass every time."""
    run = await run_suite(bench.sandbox, project, diagnose=True)
    if _failing(run) and "--doctest-modules" in project.layout.pytest_args:
        project, run = await _without_documents(bench.sandbox, project, run)
    result = _finished(run, "The project's tests")
    failing = _failing(run)
    set_aside = failing & set(result.denied)
    if failing - set_aside:
        unpinned = await run_suite(bench.sandbox, project, chance=Chance(epoch_ns=None))
        again = await run_suite(bench.sandbox, project, chance=Chance(epoch_ns=None))
        if unpinned.value and again.value:  # These compare the clock with something real, such as a file's age.
            set_aside |= failing & unpinned.value.having("passed") & again.value.having("passed")
    if not result.outcomes:
        raise BadInputError(f"The project has no tests that pytest can run.\n{run.output[-_OUTPUT_SHOWN:]}")
    if failing - set_aside:
        raise BadInputError(
            f"The project fails its own tests before the bug is applied: {named_tests(failing - set_aside)}. Mend "
            f"them, or choose others with --tests.\n{run.output[-_OUTPUT_SHOWN:]}"
        )
    if not result.having("passed"):
        raise BadInputError(f"None of the project's tests can run in the sandbox.\n{run.output[-_OUTPUT_SHOWN:]}")
    healthy = Workspace(project.files, _completed(project, result, set_aside))
    await same_outcomes(bench, healthy, _HEALTHY_RUNS, "the project's tests")
    return healthy


async def _without_documents(
    sandbox: Sandbox, project: Workspace, run: Run[SuiteResult]
) -> tuple[Workspace, Run[SuiteResult]]:
    """Examples in `docs/` are often written for tools that only the project's authors have."""
    if not all(
        test.startswith(("docs/", "doc/")) for test in _failing(run) - set(run.value.denied if run.value else ())
    ):
        return project, run
    args = (*project.layout.pytest_args, "--ignore-glob=docs/*", "--ignore-glob=doc/*")
    project = Workspace(project.files, replace(project.layout, pytest_args=args))
    return project, await run_suite(sandbox, project, diagnose=True)


def _completed(project: Workspace, result: SuiteResult, set_aside: set[str]) -> Layout:
    layout = project.layout
    # A doctest's id has a dotted name after its file.
    collected = {
        test.partition("::")[0] for test in result.outcomes if "." not in test.partition("::")[2].split("[")[0]
    }
    test_files = tuple(sorted(path for path in collected if path in project.files and layout.is_source(path)))
    layout = replace(layout, test_files=test_files, set_aside=tuple(sorted(set_aside)))
    sources = [path for path in project.files if layout.is_source(path)]
    learned = [root for root in result.import_roots if any(path.startswith(f"{root}/") for path in sources)]
    return replace(layout, import_roots=tuple(dict.fromkeys([*layout.import_roots, *learned])))


def _finished(run: Run[SuiteResult], subject: str) -> SuiteResult:
    if run.value is None:
        raise BadInputError(f"{subject} {run.complaint}. Choose fewer with --tests.")
    return run.value


def _failing(run: Run[SuiteResult]) -> set[str]:
    return run.value.having("failed", "error") if run.value else set()
