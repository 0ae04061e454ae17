"""The `look` policy blames the statement that looks most out of place. It runs nothing, and ignores the report."""

from __future__ import annotations

import ast
import asyncio
from collections.abc import Iterator

from bugs_buddy.evaluation.play import Play
from bugs_buddy.evaluation.shortcuts.oddities import Oddities
from bugs_buddy.evaluation.toolkit import Toolkit
from bugs_buddy.languages.python.mutations import Module
from bugs_buddy.languages.python.mutations.syntax import Function, is_docstring
from bugs_buddy.languages.python.statements import parse_python


async def look(play: Play) -> None:
    tools = Toolkit(play)
    place = await asyncio.to_thread(oddest, await readable_modules(tools))
    await tools.submit(*place or (tools.library[0], 1), witness=None)


def oddest(modules: list[Module]) -> tuple[str, int] | None:
    oddities = Oddities(modules)
    scores = {
        (module.path, statement.lineno): oddities.of(module, statement, function)
        for module in modules
        for statement, function in statements_in(module)
    }
    return max(scores, key=scores.__getitem__, default=None)


def statements_in(module: Module) -> Iterator[tuple[ast.stmt, Function]]:
    return ((node, function) for node, function in module.statements if function and not is_docstring(node))


async def readable_modules(tools: Toolkit) -> list[Module]:
    """Reads the library as far as the steps allow. A file that was read in part ends at its last whole definition."""
    modules = []
    for path, text in (await tools.read(sorted(tools.library, key=lambda path: "__init__" in path))).items():
        whole = text if parse_python(text) else text.rpartition("\n\n\n")[0]
        modules.append(Module(path, whole))
    return modules
