"""Parse and Prove: read a function, search for an input that breaks it, replay that and certify it."""

from __future__ import annotations

import asyncio
import math
import textwrap
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from bugs_buddy.errors import BadInputError
from bugs_buddy.proof.certificate import Certificate, Claim, SigningKey
from bugs_buddy.sandbox import Limits, Sandbox
from bugs_buddy.sandbox.guest.values import constants_in
from bugs_buddy.source.callgraph import Edge, Symbol, call_graph
from bugs_buddy.source.statements import compile_error, parse_python
from bugs_buddy.workspace import Workspace

REPLAYS = 2
_BUDGET = {"inputs": 600, "lines": 600_000}
_LIMITS = Limits(cpu_seconds=15, idle_seconds=10)
_MOST_CALLS, _MOST_CALLEES = 40, 20


class Specification(BaseModel):
    preconditions: list[str] = []
    postconditions: list[str] = []


class Failure(BaseModel):
    oracle: str
    violated: str
    inputs: dict[str, str]
    observed: str
    setup: list[str]
    """Statements that the call needs, beyond the names in the function's module."""
    call: str
    from_example: bool


class _Found(BaseModel):
    error: str | None = None
    failure: Failure | None = None
    valid_inputs: int = 0
    examples: int = 0
    note: str | None = None


@dataclass(frozen=True)
class Finding:
    """No failure means that none was found, never that the function is right."""

    valid_inputs: int
    examples: int
    note: str | None = None
    failure: Failure | None = None
    certificate: Certificate | None = None


async def prove(
    sandbox: Sandbox, workspace: Workspace, function: Symbol, specification: Specification, key: SigningKey
) -> Finding:
    spec = await asyncio.to_thread(parse_function, workspace, function, specification)
    run = await sandbox.run(workspace, "search", {"spec": spec, "budget": _BUDGET}, _Found, _LIMITS)
    found = run.value
    if found is None:
        return Finding(0, 0, f"The search {run.complaint}. Narrow the inputs with preconditions.")
    if found.error:
        raise BadInputError(found.error)
    if found.failure is None:
        return Finding(found.valid_inputs, found.examples, found.note)
    failure = found.failure
    arguments = {"spec": spec, "failure": failure.model_dump()}
    replays = [sandbox.run(workspace, "search_again", arguments, Failure, _LIMITS) for _ in range(REPLAYS)]
    if any(replay.value != failure for replay in await asyncio.gather(*replays)):
        note = f"{failure.call} failed once but not in a fresh sandbox, so it depends on earlier calls."
        return Finding(found.valid_inputs, found.examples, note)
    claim = Claim(
        source_sha256=workspace.digest,
        specification={"file": function.path, "function": function.name, **specification.model_dump()},
        inputs=failure.inputs or {"example": failure.call},
        oracle=failure.oracle,
        observed=failure.observed,
    )
    return Finding(found.valid_inputs, found.examples, None, failure, key.certify(claim))


def parse_function(workspace: Workspace, function: Symbol, specification: Specification) -> dict[str, Any]:
    """What the sandbox needs in order to call the function: its name, and the values and calls around it."""
    if error := compile_error(workspace, function.path):
        raise BadInputError(f"The file does not compile: {error}. Mend that first.")
    graph = call_graph(workspace)
    if graph.definition(function).kind == "class":
        raise BadInputError(f"{function.name} is a class. Name one of its methods, as {function.name}.method.")
    texts = [*specification.preconditions, *specification.postconditions]
    for symbol in [function, *(edge.callee for edge in graph.callees(function)[:_MOST_CALLEES])]:
        definition = graph.definition(symbol)
        texts.append(textwrap.dedent("\n".join(workspace.lines(symbol.path)[definition.first - 1 : definition.last])))
    constants = [value for text in texts if (tree := parse_python(text.strip())) for value in constants_in(tree)]
    owner = function.name.rpartition(".")[0]
    builders = [edge for edge in graph.edges if owner and edge.site.callee.rpartition(".")[2] == owner]
    return {
        "module": workspace.layout.module_name(function.path),
        "name": function.name,
        **specification.model_dump(),
        "constants": list(dict.fromkeys(repr(value) for value in constants if _is_minable(value))),
        "calls": [text for edges in (graph.callers(function), builders) for text in _texts(edges)],
    }


def _texts(edges: list[Edge]) -> list[str]:
    return list(dict.fromkeys(edge.site.text for edge in edges if edge.certain))[:_MOST_CALLS]


def _is_minable(value: object) -> bool:
    if isinstance(value, int):
        return value.bit_length() < 256
    return isinstance(value, str | bytes) or (isinstance(value, float) and math.isfinite(value))
