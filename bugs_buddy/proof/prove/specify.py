"""The Parse and Specify stages: gathers what is known about a function before the search begins."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass, replace

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol, call_graph
from bugs_buddy.languages.python.suite import pytest_args
from bugs_buddy.proof.language import Language, language_of
from bugs_buddy.proof.prove.entry import entry_of, functions_around
from bugs_buddy.proof.prove.guest.jobs import CheckCases, ObserveTests
from bugs_buddy.proof.prove.guest.messages import Case, Observations, Target
from bugs_buddy.proof.runner import InvestigationRunner
from bugs_buddy.proof.specification import Specification

_MOST_TEST_FILES, _MOST_SECONDS_OBSERVING = 4, 20


@dataclass(frozen=True)
class SpecifiedFunction:
    workspace: Workspace
    target: Target
    expected: list[Case]
    """What failing tests expect of the function."""

    @property
    def language(self) -> Language:
        return language_of(self.target.path)


async def specify(
    runner: InvestigationRunner, workspace: Workspace, function: Symbol, specification: Specification
) -> SpecifiedFunction:
    function = await asyncio.to_thread(entry_of, workspace, function, specification)
    target = replace(await asyncio.to_thread(target_of, workspace, function, specification), **runner.effort.oracles)
    tests = await asyncio.to_thread(tests_near, workspace, function) if language_of(target.path).runs_tests else []
    if not tests:
        return SpecifiedFunction(workspace, target, [])
    layout = workspace.layout
    job = ObserveTests(
        args=pytest_args(layout, tests),
        sources=[path for path in workspace.files if layout.is_source(path)],
        path=target.path,
        function=target.name,
        seconds=runner.effort.search.seconds,
    )
    limits = replace(runner.suite_limits, cpu_seconds=_MOST_SECONDS_OBSERVING, idle_seconds=_MOST_SECONDS_OBSERVING)
    seen = (await runner.run(workspace, job, limits)).value or Observations()
    target = replace(
        target, recorded=seen.calls, instances=seen.instances, imports=seen.imports, raised_in_tests=seen.raised
    )
    return SpecifiedFunction(workspace, target, seen.expected)


async def is_well_formed(
    runner: InvestigationRunner, workspace: Workspace, function: Symbol, specification: Specification
) -> bool:
    """Whether a search would get as far as evaluating the conditions. None is run, so none can affect the answer."""
    function = await asyncio.to_thread(entry_of, workspace, function, specification)
    target = await asyncio.to_thread(target_of, workspace, function, specification)
    job = CheckCases(target=target, cases=[], budget=runner.effort.search)
    return (await runner.run(workspace, job)).value is not None


def target_of(workspace: Workspace, function: Symbol, specification: Specification) -> Target:
    language = language_of(function.path)
    if error := language.compile_error(workspace, function.path):
        raise BadInputError(f"The file does not compile: {error}. Mend that first.")
    graph, layout = call_graph(workspace), workspace.layout
    if graph.definition(function).kind == "class":
        raise BadInputError(f"{function.name} is a class. Name one of its methods, as {function.name}.method.")
    language.check(specification)
    return Target(
        path=function.path,
        module=layout.module_name(function.path),
        name=function.name,
        preconditions=specification.preconditions,
        postconditions=specification.postconditions,
        parameters={each.name: each.type for each in specification.parameters},
        return_type=specification.return_type or "",
        raises=specification.raises,
        nesting=len(functions_around(workspace, function)),
        is_internal=language.is_internal(workspace, function),
        call_sites=language.call_sites(workspace, function),
    )


def test_files(workspace: Workspace) -> list[str]:
    layout = workspace.layout
    named = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
    return [path for path in workspace.files if named.search(path) or path in layout.test_files]


def tests_near(workspace: Workspace, function: Symbol) -> list[str]:
    """Returns the test files that name the function or its class. Failing both, its callers or its module will do."""
    texts = {path: workspace.files[path].text or "" for path in test_files(workspace) if path != function.path}
    *owners, name = function.name.split(".")
    callers = [edge.caller.name.rpartition(".")[2] for edge in call_graph(workspace).callers(function)] if texts else []
    found: list[str] = []
    module = workspace.layout.module_name(function.path).split(".")
    own_name = [] if name.startswith("__") else [name]
    for names in (own_name, owners, callers, module):
        if not found or names is owners:
            pattern = re.compile(rf"\b({'|'.join(map(re.escape, filter(None, names)))})\b")
            counts = {path: len(pattern.findall(text)) for path, text in texts.items() if any(names)}
            found += sorted(filter(counts.get, counts), key=lambda path: -counts[path])[:_MOST_TEST_FILES]
    return sorted(set(found))
