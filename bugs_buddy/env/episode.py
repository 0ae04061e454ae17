"""Runs one episode: checks each action, runs its tool, and builds the observation and the reward."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import Any

from bugs_buddy.core.errors import BadInputError, EpisodeError, counted, quoted
from bugs_buddy.core.models import (
    BugsBuddyObservation,
    BugsBuddyState,
    Grade,
    ResetOptions,
    StepResult,
    ToolName,
    describe_action,
)
from bugs_buddy.env.dispatch import Dispatcher
from bugs_buddy.env.grading.grader import Grader, score
from bugs_buddy.env.listing import listed_files
from bugs_buddy.env.prompts import WRITER_SCORING, scoring_text
from bugs_buddy.env.reward import Reward, Step
from bugs_buddy.env.submit import SubmitRootCause
from bugs_buddy.env.toolbox import ALL_TOOLS, enabled_tools
from bugs_buddy.env.tools.base import Tool, ToolResult, truncated_text
from bugs_buddy.env.tools.bash import Bash
from bugs_buddy.env.tools.toolset import names_sentence, parse_call
from bugs_buddy.env.writing.assignment import Assignment
from bugs_buddy.env.writing.submit_bug import SubmitBug
from bugs_buddy.shell import CommandResult, Disk

_ACTION_FORMAT = 'An action is {"tool": NAME, "args": {...}}.'


class Episode:
    """One attempt at one task. The same task, options and actions always give the same results. `Host.begin` makes one.

    Args:
        grader: Grades submissions, and holds the task. A writer has an assignment in its place.
        options: The reset options, such as the tools that are on and the limit on steps.
        dispatch: Runs the tools. All of a host's episodes share it.

    Attributes:
        options: The reset options, without `replay` and `bug`, which may be large.
        tools: The tools that are on, by name.
        opening: The first observation, which says what the task is and how it is scored.
        latest: The result of the last step. Before any step it is `opening`.
        state: The counts and ids that the `state` request reports.
    """

    def __init__(self, grader: Grader | Assignment, options: ResetOptions, dispatch: Dispatcher) -> None:
        self.task, self._grader, self._dispatch = grader.task, grader, dispatch
        self.options = options.model_copy(update={"replay": [], "bug": None})
        self._fingerprints = {"replay": _fingerprint(options.replay), "bug": _fingerprint(options.bug)}
        summary, self._workspace = grader.task.summary, grader.task.served
        self.tools = enabled_tools(
            options.tools,
            is_partial=self._workspace.is_large,
            is_location_only=summary.is_location_only,
            role=options.role,
        )
        self._disk = Disk.of(self._workspace)
        self._history: list[str] = []
        self._calls_made: set[int] = set()
        self._last_numbered: tuple[int, int] | None = None
        self._lock = asyncio.Lock()
        self.reward = Reward(options.reward, grader.fault, options.max_steps) if isinstance(grader, Grader) else None
        self.state = BugsBuddyState(episode_id=options.episode_id, task_id=summary.id, difficulty=summary.difficulty)
        self.opening = self.latest = self._observe(ToolResult(self._opening()))

    async def step(self, action: Mapping[str, Any], number: int | None = None) -> StepResult:
        """Takes one action. If this raises, the episode is unchanged and no step is spent.

        Args:
            action: `{"tool": NAME, "args": {...}}`. An invalid action is not an error: it costs one step, and the
                observation says what was wrong.
            number: The action's place in the episode, from 1. If the last action is sent again with the same number,
                as after a lost connection, its result is returned and it does not run twice.

        Returns:
            The observation, the reward, and whether the episode is over. It is over once a submission has been graded
            or the steps have run out.

        Raises:
            EpisodeError: The episode is over, or `number` is not the next one.
            CapacityError: Too many steps are waiting to run code. Send the action again later.
            SandboxError: The sandbox itself failed. Send the action again.
        """
        async with self._lock:
            numbered = None if number is None else (number, _fingerprint(action))
            if numbered and numbered == self._last_numbered:
                return self.latest
            if number not in (None, len(self._history) + 1):
                raise EpisodeError(f"The next action is number {len(self._history) + 1}, and this one is {number}.")
            if self.latest.done:
                raise EpisodeError("This episode is over, and its grade is final. Reset to begin another.")
            action = _with_args_decoded(action)
            name = action.get("tool")
            try:
                tool = self._tool_for(action)
                result = await self._dispatch.run(
                    tool, self._workspace, self._disk, self._grader, self.options.investigate == "proof"
                )
            except BadInputError as error:
                tool, result = None, ToolResult(str(error), success=False)
            self._last_numbered = numbered
            self._history.append(describe_action(name, action.get("args")))
            self.state.step_count += tool.cost if tool else 1
            wasted = tool is None or not self._record(str(name), tool, result)
            grade = result.data if isinstance(tool, SubmitRootCause) else None
            bug = result.data if isinstance(tool, SubmitBug) else None
            step = Step(str(name), result, wasted, grade, self.state.step_count)
            reward = self.reward.of(step) if self.reward else float(bug is not None)
            self.latest = self._observe(result, reward, grade, bug)
            return self.latest

    def release(self) -> None:
        """Lets go of an ended episode's task and files. Its results stay, and its last action can be sent again."""
        assert self.latest.done
        for name in ("task", "reward", "_grader", "_workspace", "_disk"):
            vars(self).pop(name, None)

    def began_with(self, options: ResetOptions, name: str) -> bool:
        """Says whether its reset had the same value for one option."""
        if name in self._fingerprints:
            return _fingerprint(getattr(options, name)) == self._fingerprints[name]
        return bool(getattr(options, name) == getattr(self.options, name))

    @property
    def _listed(self) -> list[str]:
        return listed_files(self._workspace)

    @property
    def _unlisted(self) -> int:
        return len(self._workspace.files) - len(self._listed)

    def _opening(self) -> str:
        steps, listed = self.options.max_steps, len(self._listed)
        goal = f"Find the root cause of the reported bug in {steps} steps."
        scoring, in_the_shell = scoring_text(self.task, self.options.reward), "Fix it: the"
        if self.task.is_hunt:
            bugs = counted(len(self.task.members), "bug")
            goal, in_the_shell = f"Find and fix {bugs} in {steps} steps, and submit them all at once.", "The"
        elif self.options.role == "write":
            goal, scoring, in_the_shell = f"Write the bug in {steps} steps.", WRITER_SCORING, "The"
        text = f"{goal} {scoring} Tools: {', '.join(self.tools)}."
        if ToolName.bash in self.tools:
            text += f" {in_the_shell} changes that you leave in /testbed are graded when you submit."
        if self._unlisted:
            text += (
                f" The list of files is partial: only the {listed} nearest the top, of {listed + self._unlisted}. "
                "list_files finds the rest."
            )
        return text

    @property
    def _steps_remaining(self) -> int:
        return self.options.max_steps - self.state.step_count

    def _tool_for(self, action: Mapping[str, Any]) -> Tool:
        name, args = action.get("tool"), action.get("args")
        if not isinstance(name, str) or not isinstance(args, dict | None) or set(action) - {"tool", "args", "metadata"}:
            raise BadInputError(f"{_ACTION_FORMAT} {names_sentence(self.tools)}")
        if name in ALL_TOOLS and name not in self.tools:
            raise BadInputError(f"{quoted(name)} is not on in this episode. {names_sentence(self.tools)}")
        tool = parse_call(self.tools, name, args or {})
        if tool.cost > self._steps_remaining:
            raise BadInputError(f"{name} costs {tool.cost} steps, which is more than you have left. Submit instead.")
        return tool

    def _record(self, name: str, tool: Tool, result: ToolResult) -> bool:
        """Records a valid action, and returns whether this is its first use on these files."""
        scratch = self._disk.age if isinstance(tool, Bash) else 0  # A command may read what is outside the codebase.
        key = hash((name, tool.model_dump_json(), self._workspace.revision, scratch))
        is_new = key not in self._calls_made
        self._calls_made.add(key)
        self._workspace = result.workspace or self._workspace
        if isinstance(tool, Bash):
            self._disk = result.data.disk
        if name == ToolName.read_file and result.data not in self.state.files_read:
            self.state.files_read.append(result.data)
        if name == ToolName.run_tests:
            self.state.tests_run += 1
        if isinstance(tool, SubmitRootCause):
            self.state.current_hypothesis = tool.explanation
        return is_new

    def _observe(
        self,
        result: ToolResult,
        reward: float | None = None,
        grade: Grade | None = None,
        bug: dict[str, Any] | None = None,
    ) -> StepResult:
        is_opening = not self._history  # It is no tool's output, and the model needs all of it.
        observation = BugsBuddyObservation(
            tool_output=result.text if is_opening else truncated_text(result, self.options.max_output_chars),
            tool_success=result.success,
            exit_status=result.data.status if isinstance(result.data, CommandResult) else None,
            bug_report=self.task.bug_report,
            available_files=self._listed,
            unlisted_files=self._unlisted,
            location_only=self.task.summary.is_location_only,
            steps_remaining=self._steps_remaining,
            action_history=self._history,
            grader_score=score(grade) if grade else (1.0 if bug else None),
            grade=grade,
            role=self.options.role,
            bug=bug,
        )
        return StepResult(
            observation=observation, reward=reward, done=observation.is_submitted or not self._steps_remaining
        )


def _fingerprint(sent: object) -> int:
    """Returns a hash by which to recognise actions that are sent again. It is 0 for what has no `repr`."""
    try:
        return hash(repr(sent))
    except (ValueError, RecursionError):
        return 0


def _with_args_decoded(action: Mapping[str, Any]) -> Mapping[str, Any]:
    """Accepts arguments as JSON text, which is how chat completions and trajectories hold them."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(text := action.get("args"), str) and isinstance(args := json.loads(text), dict):
            return {**action, "args": args}
    return action
