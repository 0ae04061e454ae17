"""Runs a prediction: gathers evidence, asks a model if there is one, searches for proofs, and builds the report."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bugs_buddy.buggy.predict import specialists
from bugs_buddy.buggy.predict.consulting import Consultant
from bugs_buddy.buggy.predict.git_history import read_history
from bugs_buddy.buggy.predict.patterns import find_patterns
from bugs_buddy.buggy.predict.proving import prove_riskiest
from bugs_buddy.buggy.predict.report import Metadata, Prediction, WorkflowResult
from bugs_buddy.buggy.predict.source_files import SourceFiles, select_source_files
from bugs_buddy.buggy.predict.structure import structures_of
from bugs_buddy.buggy.predict.synthesis import Evidence, synthesize
from bugs_buddy.buggy.project.privacy import visible_to_model
from bugs_buddy.buggy.project.prompts import read_prompts
from bugs_buddy.core.errors import BadInputError, BugsBuddyError, counted, quoted
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.env.tools.context import Context
from bugs_buddy.llm.costs import Budget
from bugs_buddy.llm.model import Model, choose_model


@dataclass(frozen=True)
class _Depth:
    max_turns: int
    max_cost_usd: float
    is_thorough: bool
    """Types are checked, and fixes are traced to functions."""
    proves: bool


_DEPTHS = {
    "quick": _Depth(10, 0.5, is_thorough=False, proves=False),
    "standard": _Depth(20, 2, is_thorough=True, proves=False),
    "deep": _Depth(40, 5, is_thorough=True, proves=True),
}


class BugPredictionWorkflow:
    def __init__(
        self,
        system_prompt_suffix: str = "",
        *,
        model: str | None = None,
        cheap: bool = False,
        on_progress: Callable[[str], object] = lambda _: None,
    ) -> None:
        """`model` and `cheap` are as `--model` and `--cheap`. A model is also taken from the environment."""
        self._suffix, self._model_name, self._cheap, self._say = system_prompt_suffix, model, cheap, on_progress

    async def execute(self, path: str | os.PathLike[str] | None = None, depth: str = "standard") -> WorkflowResult:
        """Bad input gives a failed result, not an exception."""
        name = known if (known := str(depth or "standard").strip().lower()) in _DEPTHS else "standard"
        metadata = Metadata(path=str(path or ""), depth=name, max_turns=_DEPTHS[name].max_turns)
        result = WorkflowResult(success=False, metadata=metadata)
        try:
            report = await self._predict(result, _DEPTHS[name])
        except (BugsBuddyError, OSError) as error:
            result.error = result.summary = str(error)
            result.error_type = "bad_input" if isinstance(error, BadInputError | OSError) else "failure"
            return result
        if name != known:
            report.notes.insert(0, f"There is no depth {quoted(str(depth))}, so `standard` was used.")
        result.success, result.final_output = True, report
        result.summary, result.suggestions = report.summary, report.suggestions
        return result

    async def _predict(self, result: WorkflowResult, depth: _Depth) -> Prediction:
        sources = await asyncio.to_thread(select_source_files, result.metadata.path)
        result.metadata.folder = str(sources.folder)
        result.metadata.risk_threshold = sources.settings.bug_predict.risk_threshold
        model, notes = await asyncio.to_thread(self._model, sources)
        try:
            prompts = read_prompts(sources.root, sources.settings.model) if model else None
            self._say(f"Reading {counted(len(sources.paths), 'source file')}")
            evidence = await gather_evidence(sources, is_thorough=depth.is_thorough)
            evidence.notes += notes
            if not (model and prompts and sources.paths):
                return await self._concluded(evidence, depth)
            cap = sources.settings.model.max_cost_usd
            budget = Budget(model, depth.max_cost_usd if cap is None else cap, depth.max_turns)
            result.provider, result.cost_report = model.provider, budget.report
            context = Context(await asyncio.to_thread(_readable, sources))
            consultant = Consultant(model, budget, prompts, self._suffix, context, self._say)
            return await self._consulted(consultant, evidence, depth)
        finally:
            if model:
                await model.close()

    def _model(self, sources: SourceFiles) -> tuple[Model | None, list[str]]:
        """Returns the model, or a note on why there is none. That is an error only if the caller asked for one."""
        settings, is_asked = sources.settings.model, self._cheap or self._model_name is not None
        try:
            model = choose_model(
                self._model_name, name=settings.name, cheap_name=settings.cheap_name, cheap=self._cheap
            )
        except BadInputError as error:
            if is_asked:
                raise
            return None, [f"No model was used. {error}"]
        return model, [] if model else ["No model was used, since none is set: this is the deterministic report."]

    async def _concluded(self, evidence: Evidence, depth: _Depth) -> Prediction:
        if depth.proves and evidence.sources.paths:
            await prove_riskiest(evidence, self._say)
        return await asyncio.to_thread(synthesize, evidence)

    async def _consulted(self, consultant: Consultant, evidence: Evidence, depth: _Depth) -> Prediction:
        await specialists.scan_patterns(consultant, evidence, await asyncio.to_thread(synthesize, evidence))
        report = await specialists.correlate_risks(consultant, await self._concluded(evidence, depth))
        report = await specialists.advise_prevention(consultant, report)
        report.notes += consultant.troubles
        report.is_partial |= bool(consultant.troubles)
        return report


async def gather_evidence(sources: SourceFiles, *, is_thorough: bool) -> Evidence:
    settings, root, paths = sources.settings, sources.root, sources.paths
    structures, history, found = await asyncio.gather(
        asyncio.to_thread(structures_of, sources.workspace, paths),
        asyncio.to_thread(read_history, root, paths, by_function=is_thorough),
        asyncio.to_thread(
            find_patterns,
            *(root, sources.workspace, paths),
            python=settings.sandbox.python,
            acceptable_contexts=settings.bug_predict.acceptable_exception_contexts,
            check_types=is_thorough,
        ),
    )
    findings = [each for each in found.findings if not each.needs_proof]
    leads = [each for each in found.findings if each.needs_proof]
    return Evidence(sources, structures, history, findings, leads, [*history.notes, *found.notes, *sources.notes])


def _readable(sources: SourceFiles) -> Workspace:
    """What a model may see, under the names that the report uses: nothing private, excluded or outside the folder."""
    files = visible_to_model(sources.root, sources.workspace).files
    wanted = [path for path in files if Path(sources.root, path).is_relative_to(sources.folder)]
    return Workspace({sources.shown(path): files[path] for path in wanted if not sources.is_excluded(path)})
