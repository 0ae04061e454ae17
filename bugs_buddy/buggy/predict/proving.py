"""Searches the riskiest functions for failing inputs, and links each proof to the finding that predicted it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from bugs_buddy.buggy.predict.patterns import Finding
from bugs_buddy.buggy.predict.patterns.parsed_file import ParsedFile
from bugs_buddy.buggy.predict.report import SEVERITIES
from bugs_buddy.buggy.predict.symptoms import SYMPTOMS, confirms
from bugs_buddy.buggy.predict.synthesis import Evidence
from bugs_buddy.buggy.project.open_project import OpenProject
from bugs_buddy.buggy.scan.plan import Function, Planner
from bugs_buddy.buggy.scan.search import FunctionSearcher
from bugs_buddy.core.concurrency import cores, in_turns
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, counted, shortened
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.proof.pipeline import Investigation, ProvedBug
from bugs_buddy.proof.specification import Specification

log = logging.getLogger("bugs_buddy")
_MOST_FUNCTIONS, _MOST_SECONDS = 20, 300


async def prove_riskiest(evidence: Evidence, say: Callable[[str], object]) -> None:
    """Adds the proofs to the evidence. Any failure becomes a note."""
    settings = evidence.sources.settings.model_dump(include={"sandbox", "oracles", "probe"}, exclude_unset=True)
    try:
        opened = await asyncio.to_thread(OpenProject, evidence.sources.root, None, None, settings)
        try:
            await _Prover(evidence, opened).run(say)
        finally:
            await opened.close()
    except BugsBuddyError as error:
        evidence.notes.append(f"The search for proofs failed. {error}")
        evidence.is_partial = True


def _is_trusted(finding: Finding) -> bool:
    return finding.pattern in SYMPTOMS and finding.source != "model" and not finding.needs_proof


class _Prover:
    def __init__(self, evidence: Evidence, opened: OpenProject) -> None:
        self._evidence, self._opened = evidence, opened
        self._trier = FunctionSearcher(opened, evidence.sources.as_saved, deep=True)
        self._outcomes: dict[Function, ProvedBug | str | None] = {}
        """For each function: a proof, the reason why it could not be searched, or None if nothing was found."""

    async def run(self, say: Callable[[str], object]) -> None:
        functions = await asyncio.to_thread(self._riskiest)

        async def attempt(function: Function) -> None:
            say(f"Searching {function.name} in {function.file}")
            try:
                self._outcomes[function] = await self._search(function)
            except BugsBuddyError as error:
                self._outcomes[function] = str(error)
            except Exception as error:  # One odd function must not cost the whole report.
                log.info("The search of %s failed.", function.name, exc_info=True)
                self._outcomes[function] = f"Buggy itself failed: {error!r}."

        try:
            async with asyncio.timeout(_MOST_SECONDS):
                await in_turns(attempt, functions, lambda *_: None, at_once=cores())
        except TimeoutError:
            self._evidence.notes.append(f"The search for proofs was stopped after {_MOST_SECONDS} s.")
            self._evidence.is_partial = True
        self._conclude({each: self._outcomes[each] for each in functions if each in self._outcomes})

    def _riskiest(self) -> list[Function]:
        """Chooses the functions to search. Those with a finding that an input could confirm come first."""
        workspace, chosen = self._evidence.sources.as_saved, dict[Function, None]()
        planner = Planner(self._opened, workspace)
        showable = [each for each in self._evidence.findings if each.pattern in SYMPTOMS or each.source == "model"]
        showable.sort(key=lambda each: SEVERITIES.index(each.severity))
        showable += self._evidence.leads[: _MOST_FUNCTIONS // 2]
        places = [(each.file, self._function_at(each.file, each.line)) for each in showable]
        places += [(each.file, each.name) for each in self._evidence.correlator().functions()]
        plans: dict[str, list[Function]] = {}
        for path, name in places:
            if path not in plans:
                plans[path] = planner.plan(path).functions if workspace.files[path].text else []
            chosen |= {each: None for each in plans[path] if f"{name}.".startswith(f"{each.name}.")}
            if len(chosen) >= _MOST_FUNCTIONS:
                break
        return list(chosen)

    async def _search(self, function: Function) -> ProvedBug | None:
        """A crash that `scan` would excuse as misuse counts only where a trusted rule predicted it."""
        if proved := await self._proved(function, Specification()):
            return proved
        if function.is_internal or not any(map(_is_trusted, self._findings_in(function.file, function.name))):
            return None
        proved = await self._proved(function, Specification(preconditions=["1 > 0"]))
        predicted = self._confirmed_finding(function, proved) if proved else None
        return proved if predicted and _is_trusted(predicted) else None

    async def _proved(self, function: Function, specification: Specification) -> ProvedBug | None:
        runner, workspace = await self._trier.runner(function.file), await self._trier.workspace_for(function.file)
        investigation = Investigation(runner, workspace, Symbol(function.file, function.name), specification)
        proved, report = await investigation.prove(), investigation.report
        if not (proved or report.search.valid_inputs or report.search.examples):
            raise BadInputError(" ".join(report.notes) or "No input could be tried.")
        return proved

    def _conclude(self, outcomes: dict[Function, ProvedBug | str | None]) -> None:
        evidence = self._evidence
        for function, outcome in outcomes.items():
            if isinstance(outcome, ProvedBug):
                self._record(function, outcome)
        untried = {function.name: each for function, each in outcomes.items() if isinstance(each, str)}
        evidence.notes.append(
            f"Searched {counted(len(outcomes) - len(untried), 'function')} for a failing input, and proved "
            f"{counted(len(evidence.proofs), 'bug')}. An unproved finding may still be one."
        )
        for reason in dict.fromkeys(untried.values()):
            names = ", ".join(name for name, each in untried.items() if each == reason)
            evidence.notes.append(f"Could not search {names}. {shortened(' '.join(reason.split()), 300)}")

    def _record(self, function: Function, proved: ProvedBug) -> None:
        evidence, proof, (path, line) = self._evidence, proved.proof, self._place(function, proved)
        if any((each.file, each.line) == (path, line) for each in evidence.proofs):
            return  # It was reached through another function.
        test = f"Keep `{shortened(proof.call)}` as a regression test."
        if predicted := self._confirmed_finding(function, proved):
            (evidence.leads if predicted.needs_proof else evidence.findings).remove(predicted)
            finding = replace(predicted, severity="HIGH", advice=f"{predicted.advice} {test}")
        else:
            description = f"`{function.name}` {shortened(proof.observed, 200).rstrip('.')}."
            if proof.oracle == "postcondition":
                description += f" That breaks `{shortened(proof.violated, 200)}`."
            advice = f"Mend `{function.name}`: `buggy investigate` looks for a repair. {test}"
            finding = Finding(path, line, proof.oracle, "HIGH", description, advice, "proof")
        evidence.findings.append(finding)
        evidence.proofs[finding] = proof

    def _place(self, function: Function, proved: ProvedBug) -> tuple[str, int]:
        return self._raised_at(proved) or (function.file, function.line)

    def _raised_at(self, proved: ProvedBug) -> tuple[str, int] | None:
        place = proved.outcome.failure.raised_at if proved.outcome.failure else None
        return (place[0], place[1]) if place and place[0] in self._evidence.structures else None

    def _confirmed_finding(self, function: Function, proved: ProvedBug) -> Finding | None:
        (path, line), symptom = self._place(function, proved), f"{proved.proof.oracle} {proved.proof.observed}"
        source = ParsedFile(path, self._evidence.sources.workspace.text(path))
        fitting = [
            each
            for each in self._findings_in(path, self._function_at(path, line))
            if each not in self._evidence.proofs
            and confirms(each, symptom, source, line if self._raised_at(proved) else None)
        ]
        return min(fitting, key=lambda each: (abs(each.line - line), each.source == "model"), default=None)

    def _findings_in(self, path: str, name: str) -> list[Finding]:
        known = (*self._evidence.findings, *self._evidence.leads)
        return [each for each in known if each.file == path and self._function_at(path, each.line) == name]

    def _function_at(self, path: str, line: int) -> str:
        function = self._evidence.structures[path].function_at(line)
        return function.name if function else ""
