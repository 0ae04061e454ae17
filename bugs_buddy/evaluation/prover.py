"""The policy with no model: follow the report and the failing tests to functions, and investigate those."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from bugs_buddy.evaluation.play import Play
from bugs_buddy.layout import Layout
from bugs_buddy.tools.investigate import Investigate

_MOST_INSPECTIONS = 7
_CALLED = re.compile(r"(?<!\w)([^\W\d]\w*)\(")
_FRAME = re.compile(r"(?::\d+: in|, line \d+, in) (\w+)")
_HEADING = re.compile(r"^([\w.]+) in (\S+)$", re.M)
_NUMBERED = re.compile(r"^ *(\d+) \| ?(.*)$", re.M)
_CALLEE = re.compile(r"^  ([\w.]+) \((\S+):\d+\)", re.M)
_DEFINITION = re.compile(r"^(\S+):\d+: (?:async )?def (\w+)", re.M)
_OPERATOR = re.compile(r" (?:[-+*/%<>]|//|[-+*/<>=!]=|and|or) ")


@dataclass
class _Function:
    name: str
    path: str
    lines: dict[int, str]
    callees: list[str]
    proof: dict[str, list[str]] = field(default_factory=dict)

    @property
    def likeliest_line(self) -> int:
        """The last one that computes or compares: the nearer to the result, the fewer chances to be masked."""
        code = {number: text for number, text in _outside_docstrings(self.lines).items() if text.strip()[:1] != "#"}
        return max(code, key=lambda number: (bool(_OPERATOR.search(code[number])), number), default=min(self.lines))


async def prover(play: Play) -> None:
    report = play.observation.bug_report
    failures = (await _use(play, "run_tests")).partition("FAILURES")[2]
    evidence = f"{failures}\n{report.title}\n{report.description}\n{report.stack_trace or ''}"
    mentioned = list(dict.fromkeys([*reversed(_FRAME.findall(evidence)), *_CALLED.findall(evidence)]))
    suspects = await _inspected(play, await _defined(play, mentioned))
    for suspect in reversed(suspects):  # Callees first, since a caller fails whenever its callee does.
        if play.observation.steps_remaining <= Investigate.cost:
            break
        found = await _use(play, "investigate", function_name=suspect.name, filename=suspect.path)
        if found.startswith("Proved"):
            for label, text in re.findall(r"^(\w+): (.*)$", found, re.M):
                suspect.proof.setdefault(label, []).append(text)
            return await _submit(play, suspect)
    computing = [each for each in suspects if _OPERATOR.search(each.lines[each.likeliest_line])]
    if suspects:
        return await _submit(play, (computing or suspects)[0])
    sources = list(filter(Layout().is_source, play.observation.available_files))
    await _use(play, "submit_root_cause", filename=(sources or play.observation.available_files)[0], line=1)
    return None


async def _use(play: Play, tool: str, **args: Any) -> str:
    return (await play.act({"tool": tool, "args": args})).tool_output


async def _defined(play: Play, names: list[str]) -> list[str]:
    """Those that are functions of the library."""
    if not names or play.observation.steps_remaining <= 1:
        return []
    found = await _use(play, "search_code", query=rf"def ({'|'.join(names)[:900].rstrip('|')})\(", regex=True)
    defined = {name for path, name in _DEFINITION.findall(found) if Layout().is_source(path)}
    return [name for name in names if name in defined]


async def _inspected(play: Play, names: list[str]) -> list[_Function]:
    functions: list[_Function] = []
    for name in names:  # It grows as callees are found.
        if len(functions) >= _MOST_INSPECTIONS or play.observation.steps_remaining <= 1:
            break
        text = (await _use(play, "inspect_function", function_name=name)).partition("\n\n")[0]
        heading, lines = _HEADING.match(text), {int(number): line for number, line in _NUMBERED.findall(text)}
        if heading and lines and all(each.name != heading[1] for each in functions):
            callees = [callee for callee, _ in _CALLEE.findall(text.partition("\nCallees:")[2])]
            functions.append(_Function(heading[1], heading[2], lines, callees))
            names += [callee for callee in callees if callee not in names]
    return functions


async def _submit(play: Play, function: _Function) -> None:
    args = {"filename": function.path, "line": function.likeliest_line, "witness": _witness(function)}
    seen = " ".join(function.proof.get("Input", []) + function.proof.get("Observed", []))
    await _use(play, "submit_root_cause", **args, explanation=seen or "A guess: nothing could be proved.")


def _witness(function: _Function) -> str | None:
    if not function.proof:
        return None
    module = Layout(import_roots=(".", "src")).module_name(function.path)
    call, expected = function.proof["Input"][0], function.proof["Expected"][0]
    shown = expected.partition("example gives ")[2]
    check = f"assert repr({call}) == {shown!r}" if shown else call
    return "\n".join([f"from {module} import *", *function.proof.get("Setup", []), check])


def _outside_docstrings(lines: dict[int, str]) -> dict[int, str]:
    code, inside = {}, False
    for number, text in lines.items():
        quotes = text.count('"""') + text.count("'''")
        if text.strip() and not inside and not quotes:
            code[number] = text
        inside ^= quotes % 2 == 1
    return code
