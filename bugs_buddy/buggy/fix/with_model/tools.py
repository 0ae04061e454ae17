"""The tools that the model is offered: an episode's, the project's, and those that steer the session."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, cast

from pydantic import Field, NonNegativeInt, PositiveInt

from bugs_buddy.buggy.fix.tools import PROJECT_TOOLS, ProjectContext
from bugs_buddy.core.errors import BadInputError, did_you_mean, quoted
from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.submit import Edits, Explanation, Witness
from bugs_buddy.env.toolbox import TOOLS
from bugs_buddy.env.tools.base import MAX_NAME_CHARS, Context, Tool, ToolResult
from bugs_buddy.env.tools.run_python import RunPython
from bugs_buddy.languages.readable import reads_scripts
from bugs_buddy.sandbox import Sandbox


class SessionTool(Tool):
    async def run(self, context: Context) -> ToolResult:
        raise TypeError("The session does this one itself.")


class Verify(SessionTool):
    """Run the developer's build and test steps on your edited files, and show what they print."""

    runs_code: ClassVar[bool] = True


class GoBack(SessionTool):
    """Put the files back as they were after an earlier step, undoing your edits since."""

    step: NonNegativeInt = Field(default=0, description="0 is the start.")
    lesson: str = Field(default="", max_length=MAX_NAME_CHARS, description="What you learned. It is kept.")


class Submit(SessionTool):
    """Name the faulty line, say why, and finish. Your edits so far and `edits` are the fix, which is checked."""

    filename: str = Field(max_length=MAX_NAME_CHARS)
    line: PositiveInt = Field(description="As you last saw the file.")
    explanation: Explanation = None
    witness: Witness = None
    edits: Edits = Field(default=[])
    runs_code: ClassVar[bool] = True


class RunJavascript(RunPython):
    """Run JavaScript or TypeScript in the project's top folder, and show what it prints. It has no network."""

    async def run(self, context: Context) -> ToolResult:
        assert isinstance(context, ProjectContext)
        runner = cast(Sandbox, await context.project.runner(".ts"))
        return await super().run(Context(context.workspace, runner, context.key))


def offered(workspace: Workspace, *, can_verify: bool) -> dict[str, type[Tool]]:
    tools: dict[str, type[Tool]] = {name.value: tool for name, tool in TOOLS.items()} | PROJECT_TOOLS
    tools |= {"run_javascript": RunJavascript, "verify": Verify, "go_back": GoBack, "submit_root_cause": Submit}
    has_python = any(path.endswith(".py") for path in workspace.files)
    has_scripts = reads_scripts() and any(map(is_script, workspace.files))
    is_useful = {"run_tests": has_python, "run_python": has_python, "run_javascript": has_scripts, "verify": can_verify}
    return {name: tool for name, tool in tools.items() if is_useful.get(name, True)}


def tool_for(action: Mapping[str, Any], tools: Mapping[str, type[Tool]]) -> Tool:
    name, args, names = action.get("tool"), action.get("args"), f"The tools are: {', '.join(tools)}."
    if not name or not isinstance(args, dict):
        raise BadInputError(f'Call a tool, or reply with {{"tool": NAME, "args": {{...}}}}. {names}')
    if name not in tools:
        raise BadInputError(f"There is no tool {quoted(name)}. {did_you_mean(name, tools, names)}")
    with suppress(UnicodeError, RecursionError):
        json.dumps(args, ensure_ascii=False).encode()
        return tools[name].from_args(args)
    raise BadInputError("The arguments hold half of a surrogate pair, or are nested too deep. Send them again.")
