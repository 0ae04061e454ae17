"""What the soak plays: rollouts on plain tasks, variants, hunts and shells, each with the score that it must get."""

from __future__ import annotations

import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from playing import Script

from bugs_buddy.core.edits import edits_between, unified_diff
from bugs_buddy.core.models import TaskForm
from bugs_buddy.env.grading.grader import answer_to
from bugs_buddy.env.host import Host
from bugs_buddy.languages.python.units import graft
from bugs_buddy.packs.task import Task

KINDS = ("task", "variant", "hunt", "shell", "task", "variant", "task", "shell")
FAULTS, FEWEST_TASKS_FOR_A_HUNT = 2, 30
TOOLS = ["read_file", "search_code", "run_tests", "run_python", "submit_root_cause"]
PRINTED = 5000
Action = dict[str, Any]


@dataclass(frozen=True)
class Rollout:
    kind: str
    task: Task
    options: dict[str, Any]
    actions: list[Action]
    """The last is the submission."""
    score: float
    prints: str = ""
    """What the step before the submission must print."""

    def with_new_code(self, number: int) -> Rollout:
        """Adds a step that no cache can answer."""
        if self.kind == "shell":
            step = use("bash", command=f"printf %{PRINTED}d $(({number} * 7))")
        else:
            step = use("run_python", code=f"print('%{PRINTED}d' % ({number} * 7))")
        return replace(self, actions=[*self.actions[:-1], step, self.actions[-1]], prints=f" {number * 7}")

    def with_new_witness(self, number: int) -> Rollout:
        """Changes the witness, if there is one that counts, so that the grader must run it."""
        if not (witness := self.actions[-1]["args"].get("witness")) or self.kind == "hunt":
            return self
        return self._submitting(witness=f"{witness}\nattempt = {number}\n")

    def with_new_fix(self, number: int) -> Rollout:
        """Adds a statement to a right fix, so that the grader must run the tests and the checks, and search it."""
        if self.kind not in ("task", "variant") or self.score < 1 or not Script(self.task).function:
            return self
        return self._submitting(edits=Script(self.task, f"unused_attempt = {number}").answer["edits"])

    def _submitting(self, **changed: Any) -> Rollout:
        submission = use("submit_root_cause", **self.actions[-1]["args"] | changed)
        return replace(self, actions=[*self.actions[:-1], submission])


def use(tool: str, **args: Any) -> Action:
    return {"tool": tool, "args": args}


async def rollouts_on(host: Host, seed: int) -> list[Rollout]:
    """Picks a task and its form by the seed, and returns a rollout that solves it and one that gets part of the way."""
    kind, entries = KINDS[seed % len(KINDS)], host.library.entries
    sizes = Counter(each.codebase for each in entries)
    suitable = [each.id for each in entries if kind != "hunt" or sizes[each.codebase] >= FEWEST_TASKS_FOR_A_HUNT]
    task_id = random.Random(seed).choice(suitable)
    form = {"variant": TaskForm(variant=seed), "hunt": TaskForm(faults=FAULTS, seed=seed)}.get(kind, TaskForm())
    task = (await host.grader(task_id, form)).task
    options = {"task_id": task_id, **form.options, "tools": ["bash"] if kind == "shell" else TOOLS}
    answer = answer_to(task)
    path = answer["filename"]
    looking = [use("run_tests"), use("read_file", filename=path)]
    solving = [*looking, use("submit_root_cause", **answer)]
    partly = [use("search_code", query="def "), use("submit_root_cause", filename=path, line=answer["line"])]
    if kind == "hunt":
        mended = graft(task.served, task.reference, task.members[-1].units)
        edits = [edit.model_dump() for edit in edits_between(task.served, mended)]
        partly = [use("read_file", filename=path), use("submit_root_cause", edits=edits)]
    elif kind == "shell":
        fixing = f"git apply <<'END_OF_FIX'\n{_fix_as_a_patch(task)}END_OF_FIX\ngit diff"
        commands = [use("bash", command=each) for each in (fixing, "pytest -q")]
        solving = [*commands, use("submit_root_cause", witness=answer["witness"])]
        partly[0] = use("bash", command=f"cat {path}")
    share = 1 / FAULTS if kind == "hunt" else 0.6
    return [Rollout(kind, task, options, solving, 1), Rollout(kind, task, options, partly, share)]


def _fix_as_a_patch(task: Task) -> str:
    paths = task.reference.changed_since(task.served)
    return "".join(unified_diff(path, task.served.files[path], task.reference.files[path]) for path in paths)
