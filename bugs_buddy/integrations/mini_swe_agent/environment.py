"""Plays one episode as one of mini-swe-agent's environments."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import Any, Self

from bugs_buddy.client.env import BugsBuddyEnv
from bugs_buddy.core.background_loop import Background
from bugs_buddy.core.errors import BadInputError, EpisodeError
from bugs_buddy.core.models import BugsBuddyObservation, ToolName
from bugs_buddy.env.grading.grader import score
from bugs_buddy.env.local import LocalEnv
from bugs_buddy.env.prompts import report_text, shell_scoring_text
from bugs_buddy.env.submit import grade_text
from bugs_buddy.env.tools.base import ToolResult, truncated_text
from bugs_buddy.evaluation.trajectories import not_submitted
from bugs_buddy.integrations.backend import Backend, shared_loop, solver_options
from bugs_buddy.integrations.mini_swe_agent import commands
from bugs_buddy.integrations.mini_swe_agent.config import STEPS_TO_SUBMIT, Config

# The templates need these. They say nothing of the host, so that a prompt is the same on every machine.
_SYSTEM = {"system": "Linux", "node": "", "release": "", "version": "", "machine": "", "processor": ""}


class BugsBuddyEnvironment:
    """One episode, with the shell as its only tool. Make one for each run of an agent, on any thread.

    Attributes:
        task: The text to give to `agent.run`. It has the bug report, and not the task's id or difficulty.
        task_id: The task that is being played.
        grade: The verdicts. Until the agent submits, they say that nothing was submitted.
        score: The grade's score. It is None if the server failed, since that says nothing about the agent.
        reward: The sum of the steps' rewards, or None likewise.
    """

    def __init__(self, **settings: Any) -> None:
        """Begins the episode. `settings` are the fields of `Config` and any reset options.

        Raises:
            BadInputError: A setting is wrong, or the task's code cannot be run.
            BugsBuddyError: The server refused the reset or could not be reached, or the sandbox failed.
        """
        self.config = config = Config.of(settings)
        self._background, self._env = shared_loop(), Backend(config.base_url, config.token, config.packs).new_env()
        # mini-swe-agent never closes an environment, and one that is dropped must not keep its place on a server.
        self._on_drop = weakref.finalize(self, _close_later, self._background, self._env)
        self._on_drop.atexit = False
        self._ending: Exception | None = None
        self._reward, self._has_failed = 0.0, False
        try:
            self._seen = self._begin()
            form = solver_options(config.reset_options)
        except BaseException:
            self.close()
            raise
        self.grade = not_submitted(form)
        self.task_id, self.task = self._seen.bug_report.task_id, report_text(self._seen.bug_report)
        if scoring := shell_scoring_text(form.reward, is_hunt=form.is_hunt, witness_file=config.witness_file):
            self.task += f"\n\n{scoring}"

    @property
    def score(self) -> float | None:
        return None if self._has_failed else score(self.grade)

    @property
    def reward(self) -> float | None:
        return None if self._has_failed else self._reward

    def execute(self, action: Mapping[str, Any], cwd: str = "", *, timeout: float | None = None) -> dict[str, Any]:
        """Runs `action["command"]`, and returns its `output`, `returncode` and `exception_info`.

        Raises:
            minisweagent.exceptions.Submitted: The command submitted. The exception's message has the grade.
            minisweagent.exceptions.LimitsExceeded: That was the last of `max_steps` commands.
            BugsBuddyError: The server failed, or the environment is closed.
        """
        if self._ending:
            raise self._ending
        if not self._on_drop.alive:
            raise EpisodeError("This environment is closed. Make another.")
        command = action.get("command", "")
        if isinstance(command, str):
            command = commands.configured(command, self.config, cwd or self.config.cwd, timeout or self.config.timeout)
        else:
            command = None  # A model sent a list, say. The episode tells it so, at the cost of a step.
        output = commands.output_of(self._step(ToolName.bash, command=command))
        if (submission := commands.submission_in(output)) is not None:
            self._submit(submission)
            raise self._end("Submitted", submission)
        if self._seen.steps_remaining <= STEPS_TO_SUBMIT:
            while self._seen.steps_remaining:  # So that the episode ends, and is rewarded, as any that runs out.
                self._step(ToolName.bash, command=f": {self._seen.steps_remaining} steps left")
            raise self._end("LimitsExceeded", "")
        whole = ToolResult(output["output"], keep_end=True, see_more=lambda _: "Print less.")
        return {**output, "output": truncated_text(whole, self.config.max_output_chars)}

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        """Returns what prompts can use. Nothing in it names the task."""
        settings = self.config.model_dump(include={"cwd", "env", "timeout", "interpreter", "witness_file", "max_steps"})
        steps_remaining = max(self._seen.steps_remaining - STEPS_TO_SUBMIT, 0)
        return {**_SYSTEM, **settings, "problem_statement": self.task, "steps_remaining": steps_remaining, **kwargs}

    def serialize(self) -> dict[str, Any]:
        """Returns what goes in the agent's trajectory: the settings without the token, and the grade so far."""
        kind = f"{__package__}.{type(self).__name__}"
        config = {"environment": self.config.model_dump(mode="json"), "environment_type": kind}
        return {"info": {"config": config, **self._result()}}

    def close(self) -> None:
        """Drops the episode, and keeps its grade. An episode that ends or is garbage-collected closes itself."""
        if self._on_drop.detach():
            self._background.run(self._env.close())

    def cleanup(self) -> None:
        """The same as `close`, under the name that mini-swe-agent's own environments use."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self) -> BugsBuddyObservation:
        seen = self._background.run(self._env.reset(**self.config.reset_options)).observation
        if seen.location_only:
            raise BadInputError(
                f"The task {seen.bug_report.task_id} is unproved: its code cannot be run, so it has no shell. Choose "
                "another, or leave its pack out."
            )
        return seen

    def _step(self, tool: ToolName, **args: Any) -> BugsBuddyObservation:
        self._has_failed = True
        result = self._background.run(self._env.step({"tool": tool.value, "args": args}))
        self._has_failed, self._seen = False, result.observation
        self._reward = round(self._reward + (result.reward or 0), 9)
        return self._seen

    def _submit(self, submission: str) -> None:
        gathered = self._step(ToolName.bash, command=commands.gathering(submission, self.config.witness_file))
        seen = self._step(ToolName.submit_root_cause, witness=commands.witness_in(gathered))
        # An episode would allow another try, as when nothing was changed. mini-swe-agent's submission is final.
        reasons = ["The submission has no fix that can be graded.", seen.tool_output]
        self.grade = seen.grade or self.grade.model_copy(update={"reasons": reasons})

    def _end(self, status: str, submission: str) -> Exception:
        """Closes the episode, and returns the exception that ends the agent's loop. `status` is its class."""
        from minisweagent import exceptions

        self.close()
        extra = {"exit_status": status, "submission": submission, **self._result()}
        message = {"role": "exit", "content": submission + grade_text(self.grade), "extra": extra}
        ending: Exception = getattr(exceptions, status)(message)
        self._ending = ending
        return ending

    def _result(self) -> dict[str, Any]:
        return {"task_id": self.task_id, "score": self.score, "reward": self.reward, "grade": self.grade.model_dump()}


def _close_later(background: Background, env: BugsBuddyEnv | LocalEnv) -> None:
    """It cannot wait, since the garbage collector may run it on the loop's own thread."""
    background.start(env.close())
