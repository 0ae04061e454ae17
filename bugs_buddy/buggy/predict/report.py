"""Defines the result of a prediction, all of which is public. Paths count from the folder that was scanned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from bugs_buddy.llm.costs import CostReport
from bugs_buddy.proof.report import Proof, Result

Severity = Literal["HIGH", "MEDIUM", "LOW"]
SEVERITIES: tuple[Severity, ...] = ("HIGH", "MEDIUM", "LOW")
AdviceKind = Literal["refactoring", "test", "annotations", "error_handling", "design"]


def count_by_severity(severities: Iterable[Severity]) -> str:
    """Returns text such as "1 HIGH, 3 LOW"."""
    counts = Counter(severities)
    return ", ".join(f"{counts[each]} {each}" for each in SEVERITIES if counts[each])


class FileRisk(Result):
    path: str
    risk: float
    """From 0 to 100: the chance of a fix within two and a half years, in a project of middling activity."""
    fixes_per_kloc: float
    """The fixes to expect in that time, for each 1,000 lines. To find the most for a given effort, read by this."""
    lines: int
    reasons: list[str]
    """The weightiest first."""


class FunctionRisk(Result):
    file: str
    name: str
    line: int
    risk: float
    complexity: int
    reasons: list[str]


class Bug(Result):
    severity: Severity
    file: str
    line: int
    pattern: str
    description: str
    proved: bool = False
    proof: Proof | None = None
    function: str | None = None
    source: str
    """A rule of Ruff's or ty's, `buggy` for our own, `model` or `proof`."""
    code: str
    """The text of the line."""
    advice: str


class Advice(Result):
    """Its file, line and pattern are those of one of the bugs."""

    kind: AdviceKind
    description: str
    impact: float
    file: str
    line: int
    pattern: str
    by_model: bool = False


class LeftOut(Result):
    path: str
    reason: str


class Prediction(Result):
    risk_score: int
    summary: str
    files: list[FileRisk]
    functions: list[FunctionRisk]
    bugs: list[Bug]
    suggestions: list[Advice]
    left_out: list[LeftOut]
    notes: list[str]
    is_partial: bool = False
    """A model or the proofs were stopped early. The notes say why."""

    def first(self, count: int) -> Prediction:
        """Returns a copy with each list cut to this length, and a note for each that was longer."""
        lists = {name: getattr(self, name) for name in ("files", "functions", "bugs", "left_out")}
        notes = [f"`{name}` holds the first {count} of {len(each)}." for name, each in lists.items() if each[count:]]
        cut = {name: each[:count] for name, each in lists.items()}
        return self.model_copy(update=cut | {"notes": self.notes + notes})


class Metadata(Result):
    path: str
    depth: str
    max_turns: int
    folder: str | None = None
    """What the report's paths count from."""
    risk_threshold: float | None = None


class WorkflowResult(Result):
    success: bool
    final_output: Prediction | None = None
    summary: str = ""
    suggestions: list[Advice] = Field(default_factory=list)
    cost_report: CostReport = Field(default_factory=CostReport)
    provider: Literal["none", "openai", "anthropic"] = "none"
    """The API that the model was asked through."""
    metadata: Metadata
    error: str | None = None
    error_type: Literal["bad_input", "failure"] | None = None

    @property
    def is_above_threshold(self) -> bool:
        limit = self.metadata.risk_threshold
        return self.final_output is not None and limit is not None and self.final_output.risk_score > limit
