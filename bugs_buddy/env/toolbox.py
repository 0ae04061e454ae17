"""Lists the tools that episodes can offer, and decides which are on. `tools/__init__.py` says how to add one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bugs_buddy.core.models import BugsBuddyAction, InvestigateMode, Role, ToolName
from bugs_buddy.env.submit import SubmitRootCause
from bugs_buddy.env.tools.base import Tool
from bugs_buddy.env.tools.bash import Bash
from bugs_buddy.env.tools.edit_file import EditFile
from bugs_buddy.env.tools.find_references import FindReferences
from bugs_buddy.env.tools.go_to_definition import GoToDefinition
from bugs_buddy.env.tools.inspect_function import InspectFunction
from bugs_buddy.env.tools.investigate import PROOF_ONLY, Investigate
from bugs_buddy.env.tools.list_files import ListFiles
from bugs_buddy.env.tools.read_file import ReadFile
from bugs_buddy.env.tools.run_python import RunPython
from bugs_buddy.env.tools.run_tests import RunTests
from bugs_buddy.env.tools.search_code import SearchCode
from bugs_buddy.env.tools.toolset import openai_schemas
from bugs_buddy.env.writing.submit_bug import SubmitBug
from bugs_buddy.packs.reading import Library

TOOLS: dict[ToolName, type[Tool]] = {
    ToolName.read_file: ReadFile,
    ToolName.search_code: SearchCode,
    ToolName.inspect_function: InspectFunction,
    ToolName.run_tests: RunTests,
    ToolName.investigate: Investigate,
    ToolName.list_files: ListFiles,
    ToolName.run_python: RunPython,
    ToolName.edit_file: EditFile,
    ToolName.go_to_definition: GoToDefinition,
    ToolName.find_references: FindReferences,
    ToolName.bash: Bash,
    ToolName.submit_root_cause: SubmitRootCause,
}
"""What a solver can have."""
ALL_TOOLS: dict[ToolName, type[Tool]] = {**TOOLS, ToolName.submit_bug: SubmitBug}
_SUBMITS: dict[Role, ToolName] = {"solve": ToolName.submit_root_cause, "write": ToolName.submit_bug}
_ALSO_FOR_A_WRITER = {ToolName.run_python, ToolName.edit_file, ToolName.bash}
_ON_BY_DEFAULT = {
    ToolName.read_file,
    ToolName.search_code,
    ToolName.inspect_function,
    ToolName.run_tests,
    ToolName.investigate,
    ToolName.submit_root_cause,
}
_OFF_WHEN_LOCATION_ONLY = {
    ToolName.run_tests,
    ToolName.investigate,
    ToolName.run_python,
    ToolName.edit_file,
    ToolName.bash,
}


def enabled_tools(
    names: Iterable[str] | None = None,
    *,
    is_partial: bool = False,
    is_location_only: bool = False,
    role: Role = "solve",
) -> dict[str, type[Tool]]:
    """Returns the named tools, or the default ones. `is_partial` says that the observation lists only some files."""
    if names is None:
        names = _ON_BY_DEFAULT | _ALSO_FOR_A_WRITER if role == "write" else _ON_BY_DEFAULT
    wanted: set[str] = {*names} - {*_SUBMITS.values()} | {_SUBMITS[role]}
    if is_partial:
        wanted.add(ToolName.list_files)
    if is_location_only:
        wanted -= _OFF_WHEN_LOCATION_ONLY
    return {name.value: tool for name, tool in ALL_TOOLS.items() if name in wanted}


def tools_for_any_task(library: Library) -> list[str]:
    """Returns the default tools, for a caller that must be told them before it has a task."""
    return list(enabled_tools(is_partial=library.has_large_codebase))


def tool_schemas(names: Iterable[str] | None = None, *, investigate: InvestigateMode = "full") -> list[dict[str, Any]]:
    """Returns each tool's `name`, `description` and `parameters`. The last is a JSON schema."""
    return [each["function"] for each in openai_tools(names, investigate=investigate)]


def openai_tools(names: Iterable[str] | None = None, *, investigate: InvestigateMode = "full") -> list[dict[str, Any]]:
    """Returns the `tools` of a request to OpenAI's chat API, given the reset options `tools` and `investigate`.

    They are sorted by name, since that is the only order in which TRL can show them. Names that include `submit_bug`
    are a writer's.
    """
    names = None if names is None else [*names]
    tools = enabled_tools(names, role="write" if ToolName.submit_bug in (names or ()) else "solve")
    reworded = {ToolName.investigate.value: PROOF_ONLY} if investigate == "proof" else {}
    return openai_schemas({name: reworded.get(name, tool) for name, tool in sorted(tools.items())})


def action_schema() -> dict[str, Any]:
    """Returns the JSON schema of an action, with a line about each tool in its description.

    The `openenv` task set of verifiers tells a model nothing else about the tools, and repeats this every turn, so it
    is brief. It reads a reply that is not an object as the one required field, so `tool` must stay the only one.
    """
    lines = ['Reply with one JSON object and nothing else: {"tool": NAME, "args": {...}}. `?` marks what is optional.']
    for name, tool in ALL_TOOLS.items():
        if name in _ON_BY_DEFAULT:
            notes = [f"{field}: {each.description}" for field, each in tool.model_fields.items() if each.description]
        else:
            notes = ["Off unless the first observation names it."]
        lines.append(" ".join([f"{name}({tool.usage()}):", tool.describe(name)["description"], *notes]))
    lines.append("Each of `edits` is an object with edit_file's arguments, and replaces the exact text `old`.")
    return {**BugsBuddyAction.model_json_schema(), "description": "\n".join(lines)}
