"""The `traceback` policy blames the place where a traceback ends."""

from __future__ import annotations

from bugs_buddy.evaluation.clues import Evidence, InspectedFunction
from bugs_buddy.evaluation.play import Play
from bugs_buddy.evaluation.toolkit import Toolkit

_MOST_NAMES = 8


async def follow_traceback(play: Play) -> None:
    """Submits the innermost frame in the library, or else the last function that the example or a test calls."""
    tools = Toolkit(play)
    evidence = Evidence(tools.report, await tools.use("run_tests"))
    for shown, line, name in evidence.frames:
        if path := next((each for each in tools.library if f"/{shown}".endswith(f"/{each}")), None):
            function = InspectedFunction.read(await tools.use("inspect_function", function_name=name, filename=path))
            await tools.submit(path, function.guard_of(line) if function else line)
    for name in evidence.names[:_MOST_NAMES]:
        function = InspectedFunction.read(await tools.use("inspect_function", function_name=name))
        if function and function.path in tools.library:
            await tools.submit(function.path, max(function.computing_lines or function.lines))
    await tools.submit(max(tools.library, key=evidence.likeness), 1)
