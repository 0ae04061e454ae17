"""The wire format: actions, observations, state, grades and reset options."""

from __future__ import annotations

import operator
import reprlib
from enum import StrEnum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import from_json

ENV_NAME = "bugs_buddy"
MAX_FRAME_BYTES = 1 << 20
MAX_STEPS = 1000
PASS_SCORE = 0.85  # Only a correct fix earns this much.
_MOST_TOOLS_NAMED = 100
_MOST_ARGS_DESCRIBED = 8
_MOST_BITS_DESCRIBED = 2000  # Python can be set to refuse to write a number of over 640 digits.


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() <= _MOST_BITS_DESCRIBED else "..."


_BRIEF = _Brief()
_BRIEF.maxstring, _BRIEF.maxlevel, _BRIEF.maxlist = 60, 1, 3

Difficulty = Literal["easy", "medium", "hard"]
Split = Literal["train", "validation", "test"]
LocationVerdict = Literal["none", "file", "function", "line"]
WitnessVerdict = Literal["absent", "invalid", "proved"]
FixVerdict = Literal["absent", "failing", "overfit", "correct"]
RewardMode = Literal["outcome", "strict", "shaped"]
InvestigateMode = Literal["full", "proof"]
ReportForm = Literal["script", "symptom"]
Role = Literal["solve", "write"]


class ToolName(StrEnum):
    read_file = "read_file"
    search_code = "search_code"
    inspect_function = "inspect_function"
    run_tests = "run_tests"
    investigate = "investigate"
    submit_root_cause = "submit_root_cause"
    list_files = "list_files"
    run_python = "run_python"
    edit_file = "edit_file"
    go_to_definition = "go_to_definition"
    find_references = "find_references"
    bash = "bash"
    submit_bug = "submit_bug"


class BugsBuddyAction(BaseModel):
    """One use of a tool. Any name is let through, so that a model's mistake becomes an observation."""

    model_config = ConfigDict(extra="forbid")

    tool: ToolName | str = Field(union_mode="left_to_right")
    args: dict[str, Any] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict, description="Sent by OpenEnv's clients, and ignored.")


def describe_action(tool: object, args: object) -> str:
    """One short line, such as `read_file(filename='a.py')`, whatever was sent."""
    name = str(tool) if isinstance(tool, str) and tool.isidentifier() else "invalid"
    pairs = list(args.items())[:_MOST_ARGS_DESCRIBED] if isinstance(args, dict) else []
    shown = [f"{_BRIEF.repr(key).strip(chr(39))}={_BRIEF.repr(value)}" for key, value in sorted(pairs, key=_by_name)]
    return f"{name[: _BRIEF.maxstring]}({', '.join(shown)})"


def _by_name(pair: tuple[object, object]) -> str:
    return pair[0] if isinstance(pair[0], str) else _BRIEF.repr(pair[0])


class BugReport(BaseModel):
    title: str
    description: str
    stack_trace: str | None = None
    task_id: str
    difficulty: Difficulty


class FaultCount(BaseModel):
    total: int
    mended: int


class Grade(BaseModel):
    location: LocationVerdict
    witness: WitnessVerdict
    fix: FixVerdict
    reasons: list[str]
    location_only: bool = Field(default=False, exclude_if=operator.not_, description="Sent only if it is true.")
    faults: FaultCount | None = Field(default=None, exclude_if=operator.not_, description="Sent only for a hunt.")
    regressions: int = Field(
        default=0, exclude_if=operator.not_, description="In a hunt, the places where the fix broke what worked."
    )


class BugsBuddyObservation(BaseModel):
    tool_output: str
    tool_success: bool
    exit_status: int | None = Field(
        default=None,
        exclude_if=lambda status: status is None,
        description="Sent only after a `bash` command has ended.",
    )
    bug_report: BugReport
    available_files: list[str]
    unlisted_files: int = Field(
        default=0, exclude_if=operator.not_, description="How many more there are. Sent only if the list is partial."
    )
    location_only: bool = Field(
        default=False, exclude_if=operator.not_, description="Sent only for an unproved task, where it is true."
    )
    steps_remaining: int
    action_history: list[str]
    grader_score: float | None = None
    grade: Grade | None = None
    role: Role = Field(default="solve", exclude_if=lambda role: role == "solve", description="Sent only to a writer.")
    bug: dict[str, Any] | None = Field(
        default=None, exclude_if=operator.not_, description="A writer's bug, once it is proved. `reset` takes it."
    )

    @property
    def is_submitted(self) -> bool:
        """Whether the episode has ended in a graded answer or a proved bug."""
        return self.grader_score is not None


class BugsBuddyState(BaseModel):
    episode_id: str | None = None
    step_count: int = Field(default=0, description="Steps spent, where `investigate` counts for three.")
    task_id: str | None = None
    difficulty: Difficulty | None = None
    files_read: list[str] = Field(default_factory=list)
    tests_run: int = Field(default=0, description="How many times `run_tests` has run.")
    current_hypothesis: str | None = Field(default=None, description="The explanation that was submitted.")


class StepResult(BaseModel):
    observation: BugsBuddyObservation
    reward: float | None = None
    done: bool = False


class TaskForm(BaseModel):
    """The reset options that choose a task's form: the files and the report that are served, and so what is graded."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int | None = Field(default=None, ge=0, lt=1 << 128)
    variant: int | None = Field(default=None, ge=0, lt=1 << 128)
    faults: int = Field(default=1, ge=1, lt=1 << 128)
    reported: int | None = Field(default=None, ge=0, lt=1 << 128)
    report: ReportForm = "script"

    @field_validator("variant", "faults", "reported", mode="before")
    @classmethod
    def _is_a_number(cls, given: object, info: ValidationInfo) -> object:
        if isinstance(given, bool):  # It would be read as 1, which is not what was meant.
            raise ValueError(f"it is a {'seed' if info.field_name == 'variant' else 'count'}, so give a whole number")
        return given

    @field_validator("reported")
    @classmethod
    def _is_among_the_faults(cls, given: int | None, info: ValidationInfo) -> int | None:
        if given is not None and given > (faults := info.data.get("faults", given)):
            raise ValueError(f"it counts some of the faults, so give at most {faults}, or raise `faults`")
        return given

    @property
    def is_hunt(self) -> bool:
        """Whether the task is served with other faults, or without its report."""
        return self.faults > 1 or self.reported == 0

    @property
    def options(self) -> dict[str, Any]:
        """The fewest reset options that give this form."""
        return self.model_dump(include=set(TaskForm.model_fields), exclude_defaults=True)


class ResetOptions(TaskForm):
    task_id: str | None = Field(default=None, min_length=1, max_length=255)
    split: Split | None = None
    difficulty: Difficulty | None = None
    max_steps: int = Field(default=20, ge=1, le=MAX_STEPS)
    tools: list[ToolName] | None = Field(default=None, max_length=_MOST_TOOLS_NAMED)
    investigate: InvestigateMode = "full"
    max_output_chars: int = Field(default=12_000, ge=50, le=1_000_000)
    reward: RewardMode = "outcome"
    replay: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_STEPS)
    episode_id: str | None = Field(default=None, min_length=1, max_length=255)
    role: Role = "solve"
    bug: dict[str, Any] | None = Field(default=None, description="From a writer's last observation, or as JSON text.")

    @field_validator("bug", mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        """A URL's query and a dataset's column can hold it only as text."""
        return from_json(given) if isinstance(given, str) else given
