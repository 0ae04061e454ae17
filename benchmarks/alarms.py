"""Investigates every function of a project with no conditions, and prints each alarm for a reader to judge.

uv run python benchmarks/alarms.py PROJECT [FOLDER_IN_IT]
"""

from __future__ import annotations

import asyncio
import sys
from collections import Counter
from pathlib import Path

from bugs_buddy import BadInputError, ProofDebugger
from bugs_buddy.core.project_folder import read_working_copy
from bugs_buddy.languages.callgraph import call_graph

_NOT_THE_LIBRARY = ("docs/", "doc/", "examples/", "bench", "setup.py", "fuzz/")


async def main(root: str, inside: str = "") -> None:
    workspace, tally = read_working_copy(Path(root).resolve()), Counter[str]()
    graph = call_graph(workspace)
    paths = [each for each in workspace.files if workspace.layout.is_source(each) and each.startswith(inside)]
    async with ProofDebugger(root, probe={"search_budget": 0}) as debugger:
        for path in (each for each in paths if not each.startswith(_NOT_THE_LIBRARY)):
            for name in (name for name, each in graph.symbols(path).definitions.items() if each.kind == "function"):
                try:
                    report = await debugger.investigate(name, path)
                except BadInputError:
                    tally["could not be called"] += 1
                    continue
                tried = report.search.valid_inputs or report.search.examples
                tally["alarms" if report.proof else "no alarm" if tried else "no valid input"] += 1
                if proof := report.proof:
                    print(f"{path} {name}: {proof.call} {proof.observed} [{proof.violated}]", flush=True)
    print(f"{tally.total()} functions: {dict(tally)}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
