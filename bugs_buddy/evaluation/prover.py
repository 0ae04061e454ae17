"""The policy with no model: follow the report and the failing tests to functions, and investigate those."""

from __future__ import annotations

import re
from typing import Any

from bugs_buddy.core.layout import Layout
from bugs_buddy.env.tools.investigate import Investigate
from bugs_buddy.evaluation import witnesses
from bugs_buddy.evaluation.clues import Evidence, Function, Proof, lead_in
from bugs_buddy.evaluation.play import Play

_MOST_INSPECTIONS = 10  # With the default 20 steps, that leaves room for two investigations.
_MOST_NAMES_CHARS = 900  # A query holds 1,000.
_DEFINITION = re.compile(r"^(.+?):\d+: (?:async )?def (\w+)", re.M)
_LAYOUT = Layout()


async def prover(play: Play) -> None:
    tests = await play.act({"tool": "run_tests", "args": {}}) if play.observation.steps_remaining > 1 else None
    await _Hunt(play, Evidence(play.observation.bug_report, tests.tool_output if tests else "")).run()


class _Hunt:
    def __init__(self, play: Play, evidence: Evidence) -> None:
        self._play, self._evidence = play, evidence
        self._suspects: list[Function] = []
        self._investigated: list[Function] = []
        self._proved: tuple[Function, Proof] | None = None
        self._lead: dict[str, Any] | None = None

    async def run(self) -> None:
        await self._follow(await self._leads())
        for suspect in sorted(self._suspects, key=self._suspicion, reverse=True):
            if not (self._proved or self._has_enough) and suspect not in self._investigated:
                await self._investigate(suspect)
        submission, example = self._submission(), self._evidence.example
        await self._use("submit_root_cause", **submission | ({"witness": example.witness} if example else {}))

    @property
    def _has_enough(self) -> bool:
        """A place and a witness."""
        return bool(self._lead and (self._evidence.example or self._proved))

    async def _leads(self) -> list[tuple[str, str]]:
        """The library's functions that the evidence names, or else those with names most like it."""
        names = self._evidence.names
        pattern = "|".join(names)[:_MOST_NAMES_CHARS].rstrip("|")
        if named := await self._definitions(pattern) if names else []:
            return sorted((lead for lead in named if lead[0] in names), key=lambda lead: names.index(lead[0]))
        return self._likest_first(await self._definitions(r"\w+"))

    async def _definitions(self, pattern: str) -> list[tuple[str, str]]:
        if not self._can_spend(1):
            return []
        found = await self._use("search_code", query=rf"def ({pattern})\(", regex=True)
        return [(name, path) for path, name in _DEFINITION.findall(found) if _LAYOUT.is_source(path)]

    async def _follow(self, leads: list[tuple[str, str]]) -> None:
        """Inspects down the call graph, and investigates at once where there is an example or a crash to go by."""
        while leads and not self._has_enough and len(self._suspects) < _MOST_INSPECTIONS and self._can_spend(1):
            name, path = leads.pop(0)
            if any(path == each.path and name in (each.name, each.name.rpartition(".")[2]) for each in self._suspects):
                continue
            function = Function.read(await self._use("inspect_function", function_name=name, filename=path))
            if function is None:
                continue
            self._suspects.append(function)
            has_clue = function.has_examples or self._evidence.crash_line(function) or self._evidence.has_failing_tests
            if has_clue and await self._investigate(function):
                leads = []  # A caller fails whenever its callee does, so only a callee can be a better answer.
            leads += self._likest_first([callee for callee in function.callees if _LAYOUT.is_source(callee[1])])

    async def _investigate(self, function: Function) -> bool:
        if not self._can_spend(Investigate.cost):
            return False
        self._investigated.append(function)
        told = await self._use("investigate", function_name=function.name, filename=function.path)
        proof, self._lead = Proof.read(told), self._lead or lead_in(told)
        # Healthy code crashes on odd inputs too, so a crash counts only if it is the reported kind.
        if proof is None or (proof.crash and proof.crash not in self._evidence.text):
            return False
        self._proved = function, proof
        return True

    def _submission(self) -> dict[str, Any]:
        guess = "A guess: nothing could be proved."
        if self._lead and ("edits" in self._lead or not self._proved):
            tested = (witnesses.from_tests(each, self._evidence.assertions) for each in self._suspects[::-1])
            proved = self._proved and witnesses.from_proof(*self._proved)
            witness = proved or next(filter(None, tested), None)
            return {**self._lead, "explanation": "The failing tests point here.", "witness": witness}
        if self._proved:
            function, proof = self._proved
            explanation, witness = f"{proof.call} {proof.observed}.", witnesses.from_proof(function, proof)
            fix = (
                {"edits": proof.edits, **{key: proof.edits[0][key] for key in ("filename", "line")}}
                if proof.edits
                else {}
            )
            return {**self._place(function), "explanation": explanation, "witness": witness, **fix}
        if self._suspects:
            function = max(self._suspects, key=self._suspicion)
            failed = witnesses.from_tests(function, self._evidence.assertions)
            return {**self._place(function), "explanation": guess, **({"witness": failed} if failed else {})}
        files = self._play.observation.available_files
        likest = max(files, key=lambda path: (_LAYOUT.is_source(path), "__" not in path, self._evidence.likeness(path)))
        return {"filename": likest, "line": 1, "explanation": guess}

    def _place(self, function: Function) -> dict[str, Any]:
        """Where it crashed, or else its last calculation: the nearer to the result, the fewer chances to be masked."""
        line = self._evidence.crash_line(function) or max(function.computing_lines or function.lines)
        return {"filename": function.path, "line": line}

    def _suspicion(self, function: Function) -> tuple[bool, bool, bool, float]:
        passed_examples = function.has_examples and function in self._investigated
        likeness = self._evidence.likeness(function.name) + self._evidence.likeness(" ".join(function.lines.values()))
        return bool(self._evidence.crash_line(function)), not passed_examples, bool(function.computing_lines), likeness

    def _likest_first(self, leads: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return sorted(leads, key=lambda lead: -self._evidence.likeness(lead[0]))

    def _can_spend(self, steps: int) -> bool:
        return self._play.observation.steps_remaining > steps  # One is kept for submitting.

    async def _use(self, tool: str, **args: Any) -> str:
        return (await self._play.act({"tool": tool, "args": args})).tool_output
