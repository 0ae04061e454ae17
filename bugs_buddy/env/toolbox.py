"""Which tools there are, and which are on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bugs_buddy.core.models import BugsBuddyAction, ToolName
from bugs_buddy.env.submit import SubmitRootCause
from bugs_buddy.env.tools.base import Tool
from bugs_buddy.env.tools.edit_file import EditFile
from bugs_buddy.env.tools.find_references import FindReferences
from bugs_buddy.env.tools.go_to_definition import GoToDefinition
from bugs_buddy.env.tools.inspect_function import InspectFunction
from bugs_buddy.env.tools.investigate import Investigate
from bugs_buddy.env.tools.list_files import ListFiles
from bugs_buddy.env.tools.read_file import ReadFile
from bugs_buddy.env.tools.run_python import RunPython
from bugs_buddy.env.tools.run_tests import RunTests
from bugs_buddy.env.tools.search_code import SearchCode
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
    ToolName.submit_root_cause: SubmitRootCause,
}
_EXTRA = {
    *(ToolName.list_files, ToolName.run_python, ToolName.edit_file),
    *(ToolName.go_to_definition, ToolName.find_references),
}
_NOT_FOR_A_LOCATION = {ToolName.run_tests, ToolName.investigate, ToolName.run_python, ToolName.edit_file}


def enabled_tools(
    names: Iterable[str] | None = None, *, is_partial: bool = False, is_location_only: bool = False
) -> dict[str, type[Tool]]:
    """`is_partial` says that `available_files` is."""
    wanted: set[str] = {*(set(TOOLS) - _EXTRA if names is None else names), ToolName.submit_root_cause}
    if is_partial:
        wanted.add(ToolName.list_files)
    if is_location_only:
        wanted -= _NOT_FOR_A_LOCATION
    return {name.value: tool for name, tool in TOOLS.items() if name in wanted}


def tools_for_any_task(library: Library) -> list[str]:
    """The defaults, for a caller that is told of the tools before it has a task."""
    return list(enabled_tools(is_partial=library.has_large_codebase))


def tool_schemas(names: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `parameters`, the last as a JSON schema."""
    return [tool.describe(name) for name, tool in enabled_tools(names).items()]


def openai_tools(names: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """The `tools` of a request to OpenAI's chat API. `names` is as the reset option `tools`."""
    return [{"type": "function", "function": schema} for schema in tool_schemas(names)]


def action_schema() -> dict[str, Any]:
    """verifiers tells a model nothing else of the tools, and repeats this every turn: hence a line each, in prose.

    It takes a reply that is not an object as the one required field, so `tool` must stay the only one.
    """
    lines = ['Reply with one JSON object and nothing else: {"tool": NAME, "args": {...}}. `?` marks what is optional.']
    for name, tool in TOOLS.items():
        notes = [f"{field}: {each.description}" for field, each in tool.model_fields.items() if each.description]
        extra = ["Off unless the first observation names it."] if name in _EXTRA else []
        lines.append(" ".join([f"{name}({tool.usage()}):", tool.describe(name)["description"], *(extra or notes)]))
    lines.append("Each of `edits` is an object with edit_file's arguments, and replaces the exact text `old`.")
    return {**BugsBuddyAction.model_json_schema(), "description": "\n".join(lines)}
