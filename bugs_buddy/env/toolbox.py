"""Which tools there are, and which are on."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bugs_buddy.env.submit import SubmitRootCause
from bugs_buddy.models import ToolName
from bugs_buddy.tools.base import Tool
from bugs_buddy.tools.edit_file import EditFile
from bugs_buddy.tools.inspect_function import InspectFunction
from bugs_buddy.tools.investigate import Investigate
from bugs_buddy.tools.read_file import ReadFile
from bugs_buddy.tools.run_python import RunPython
from bugs_buddy.tools.run_tests import RunTests
from bugs_buddy.tools.search_code import SearchCode

TOOLS: dict[ToolName, type[Tool]] = {
    ToolName.read_file: ReadFile,
    ToolName.search_code: SearchCode,
    ToolName.inspect_function: InspectFunction,
    ToolName.run_tests: RunTests,
    ToolName.investigate: Investigate,
    ToolName.run_python: RunPython,
    ToolName.edit_file: EditFile,
    ToolName.submit_root_cause: SubmitRootCause,
}
_EXTRA = {ToolName.run_python, ToolName.edit_file}


def enabled_tools(names: Iterable[str] | None = None) -> dict[str, type[Tool]]:
    wanted = set(TOOLS) - _EXTRA if names is None else {*names, ToolName.submit_root_cause}
    return {name.value: tool for name, tool in TOOLS.items() if name in wanted}


def tool_schemas(names: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """Each tool's `name`, `description` and `parameters`, the last as a JSON schema."""
    return [tool.describe(name) for name, tool in enabled_tools(names).items()]
