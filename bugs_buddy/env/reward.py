"""Turns what happened in a step into its reward."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from bugs_buddy.core.models import Grade, RewardMode, ToolName
from bugs_buddy.env.grading.fault_diff import FaultDiff
from bugs_buddy.env.grading.grader import score
from bugs_buddy.env.tools.base import ToolResult
from bugs_buddy.languages.callgraph import call_graph

_PROGRESS, _INSPECTION, _WASTE, _OUT_OF_STEPS = 0.05, 0.10, -0.05, -0.10
_MOST_READS_REWARDED = 2


@dataclass(frozen=True)
class Step:
    tool: str
    result: ToolResult
    wasted: bool
    """Whether the action was invalid, or repeated an earlier one."""
    grade: Grade | None
    steps_used: int


def is_solved(grade: Grade) -> bool:
    return grade.location == "line" if grade.location_only else grade.fix == "correct"


class Reward:
    """Works out the rewards of one episode. In the `shaped` mode, it remembers what progress it has paid for."""

    def __init__(self, mode: RewardMode, fault: FaultDiff, max_steps: int) -> None:
        self._mode, self._fault, self._max_steps = mode, fault, max_steps
        self._paid: set[str] = set()
        self._reads_paid: set[str] = set()

    def of(self, step: Step) -> float:
        grade = step.grade
        if self._mode == "outcome":
            return score(grade) if grade else 0.0
        if self._mode == "strict":
            return float(grade is not None and is_solved(grade))
        if grade:
            return round(score(grade) * max(0.5, 1 - 0.5 * step.steps_used / self._max_steps), 9)
        earned = _WASTE if step.wasted else self._progress(step)
        if step.steps_used >= self._max_steps:
            earned += _OUT_OF_STEPS
        return round(earned, 9)

    def _progress(self, step: Step) -> float:
        data = step.result.data
        if step.tool == ToolName.read_file:
            if data not in self.relevant_files - self._reads_paid or len(self._reads_paid) >= _MOST_READS_REWARDED:
                return 0.0
            self._reads_paid.add(data)
            return _PROGRESS
        if step.tool in self._paid:
            return 0.0
        if step.tool == ToolName.run_tests or (step.tool == ToolName.search_code and data & set(self._fault.paths)):
            earned = _PROGRESS
        elif step.tool == ToolName.inspect_function and set(data) & {*self._fault.functions, self._fault.entry}:
            earned = _INSPECTION
        else:
            return 0.0
        self._paid.add(step.tool)
        return earned

    @cached_property
    def relevant_files(self) -> set[str]:
        """The faulty files, and the source that calls a faulty function or is called by one. This parses every file."""
        graph, functions = call_graph(self._fault.served), self._fault.functions
        edges = [edge for function in functions for edge in graph.callers(function) + graph.callees(function)]
        linked = {symbol.path for edge in edges if edge.certain for symbol in (edge.caller, edge.callee)}
        return {*self._fault.paths, *filter(self._fault.served.layout.is_source, linked)}
