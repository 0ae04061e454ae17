"""Renders everything that a model is shown in an episode. Every evaluator, trainer and dataset gets its text here.

A conversation is `opening_messages`, with `episode_tools` beside it, and then `step_text` in answer to each action.
The system prompt is the same for every solver's episode, since a trainer's dataset is made before any reset. What
depends on the options, such as the reward, is in the first observation. The task's id and difficulty are hints, and
never shown.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bugs_buddy.core.models import BugReport, BugsBuddyObservation, RewardMode
from bugs_buddy.env.toolbox import enabled_tools, openai_tools
from bugs_buddy.packs.task import Task

INSTRUCTIONS = """\
You are debugging a Python project. Use the tools to find the root cause of the reported bug, then call \
submit_root_cause. The task says how it is scored. Number a line as you last saw its file, before the edits or \
patch that you submit."""
WRITER_INSTRUCTIONS = """\
You are writing a debugging exercise in a Python project. Use the tools to learn the code and to put a bug in it, then \
call submit_bug. The task gives the rules."""
WRITER_SCORING = """\
A bug earns most if some solvers fix it and others fail, and little if all do or none can. A refusal costs one step, \
and running out of steps earns nothing."""
HUNT_SCORING = "The score is the share of the bugs that you fix, and less if you break what worked."
_SCORING = """\
A fix that is right for every input earns 0.85. Without one, the faulty line earns 0.6, and a wrong fix costs nothing. \
With either, a witness earns 0.15 more: a short snippet that fails now and passes once the bug is fixed."""
_STRICT_SCORING = "A fix that is right for every input earns 1. Nothing else earns anything, not even the faulty line."
_STRICT_HUNT_SCORING = "You earn 1 if you fix every bug and break nothing that worked, and otherwise 0."
_SHAPING = """\
That score shrinks with each step that you use, down to half. Looking in the right places earns a little. An invalid \
or repeated action costs a little, and so does running out of steps."""
_SHELL_SHAPING = "Your score shrinks with each command, and a repeated one costs a little."
READ_REPORT: dict[str, Any] = {
    "name": "read_bug_report",
    "description": "Call this first. It gives the bug report, the project's files and the scoring, and costs no step.",
    "parameters": {"type": "object", "properties": {}, "required": []},
}
"""One more tool, for a client that may never show the model how the episode opened."""
WITNESS_FILE = "/tmp/witness.py"
"""Where an agent that has only a shell leaves its witness."""


def witness_hint(path: str = WITNESS_FILE) -> str:
    return (
        f"For full marks, also write {path}: a short Python script, such as an import and an assert, that fails with "
        "the bug and passes once it is fixed."
    )


def shell_scoring_text(reward: RewardMode, *, is_hunt: bool, witness_file: str | None) -> str:
    """Says what is rewarded, to an agent that has only a shell and hands in its files. It may be empty."""
    if reward == "strict":
        return _STRICT_HUNT_SCORING if is_hunt else _STRICT_SCORING
    sentences = []
    if is_hunt:
        sentences.append(HUNT_SCORING)
    elif witness_file:
        sentences.append(witness_hint(witness_file))
    if reward == "shaped":
        sentences.append(_SHELL_SHAPING)
    return " ".join(sentences)


def scoring_text(task: Task, reward: RewardMode) -> str:
    """Says how an episode of this task is rewarded in this mode."""
    is_strict = reward == "strict"
    if task.is_hunt:
        text = f"{_STRICT_HUNT_SCORING if is_strict else HUNT_SCORING} Here a location or a witness earns nothing."
    elif task.summary.is_location_only:
        near_miss = "any other line 0" if is_strict else "another line of its function 0.5"
        text = (
            f"Only the location is graded here: the faulty line earns 1, and {near_miss}. A witness or a fix earns "
            "nothing."
        )
    else:
        text = _STRICT_SCORING if is_strict else _SCORING
    return f"{text} {_SHAPING if reward == 'shaped' else 'Running out of steps earns nothing.'}"


def report_text(report: BugReport) -> str:
    return "\n\n".join(filter(None, [f"Bug report: {report.title}", report.description, report.stack_trace]))


def instructions_for(observation: BugsBuddyObservation) -> str:
    return WRITER_INSTRUCTIONS if observation.role == "write" else INSTRUCTIONS


def opening_messages(observation: BugsBuddyObservation, instructions: str | None = None) -> list[dict[str, Any]]:
    """Returns the system message and the user's message that begin an episode, given what `reset` observed."""
    system = instructions_for(observation) if instructions is None else instructions
    return [{"role": "system", "content": system}, {"role": "user", "content": opening_text(observation)}]


def episode_tools(observation: BugsBuddyObservation, options: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Returns an episode's tools in OpenAI's format, given what `reset` observed and the options that it was given."""
    names = enabled_tools(
        options.get("tools"),
        is_partial=bool(observation.unlisted_files),
        is_location_only=observation.location_only,
        role=observation.role,
    )
    return openai_tools(names, investigate=options.get("investigate") or "full")


def opening_text(observation: BugsBuddyObservation) -> str:
    """Returns the bug report, the files, the limit on steps and what is rewarded."""
    more = f", and {observation.unlisted_files} more that list_files finds" if observation.unlisted_files else ""
    files = f"Files: {', '.join(observation.available_files)}{more}"
    report = observation.bug_report
    task = report.description if observation.role == "write" else report_text(report)
    return "\n\n".join(filter(None, [task, files, observation.tool_output]))


def step_text(observation: BugsBuddyObservation) -> str:
    """Returns the answer to an action."""
    ending = "" if observation.is_submitted else f"\n\n[Steps left: {observation.steps_remaining}]"
    return observation.tool_output + ending
