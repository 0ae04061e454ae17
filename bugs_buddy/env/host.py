"""Begins episodes, and holds what they share."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from pydantic import ValidationError

from bugs_buddy.core.config import Settings
from bugs_buddy.core.errors import BadInputError, explain
from bugs_buddy.core.memory import SharedCache, bound_caches
from bugs_buddy.core.models import ReportForm, ResetOptions, TaskForm, ToolName
from bugs_buddy.env.dispatch import Dispatcher
from bugs_buddy.env.episode import Episode
from bugs_buddy.env.grading.grader import Grader
from bugs_buddy.env.grading.reference import Reference
from bugs_buddy.env.hunts.grading import HuntGrader
from bugs_buddy.env.hunts.picking import MAX_FAULTS, Picker
from bugs_buddy.env.kept import Kept
from bugs_buddy.env.symptoms import symptom_report
from bugs_buddy.env.variants import Variants
from bugs_buddy.env.writing.assignment import Assignment, Draft, healthy_task
from bugs_buddy.env.writing.projects import Project, project_of_bug, project_to_write_in, refuse_other_forms
from bugs_buddy.packs.hunt import Hunt
from bugs_buddy.packs.reading import Library, open_library
from bugs_buddy.packs.task import Task
from bugs_buddy.packs.written import WrittenBug
from bugs_buddy.sandbox import Sandbox

_PLAIN = TaskForm()
_Key = tuple[str | int, ...]


class Host:
    """Begins episodes, which share its tasks, graders, cache and sandbox. Use it from one event loop."""

    def __init__(
        self, library: Library, sandbox: Sandbox, settings: Settings | None = None, project: Project | None = None
    ) -> None:
        """With a `project`, bugs are written and played in that, and not in the library's codebases."""
        self.library, self.sandbox, self._project = library, sandbox, project
        self._rehashed: Sandbox | None = None
        settings = settings or Settings.model_construct()
        bound_caches(settings.memory_bound(library.has_own_packs))
        self.dispatch = Dispatcher(sandbox, settings)
        self.kept = Kept(sandbox, settings.cache_mb)
        self._recent = SharedCache[_Key, Grader](lambda grader: grader.task.size)
        self._in_use: WeakValueDictionary[_Key, Grader] = WeakValueDictionary()
        self._making: WeakValueDictionary[_Key, asyncio.Lock] = WeakValueDictionary()
        self._picker = Picker(sandbox, library, self._task)
        self._loading = asyncio.Lock()
        self._variants = Variants(sandbox, self.dispatch.cache, self.kept)

    @classmethod
    def of(cls, settings: Settings, packs: Sequence[Path] = (), sandbox: Sandbox | None = None) -> Self:
        return cls(open_library(settings, packs), sandbox or Sandbox.of(settings), settings)

    async def __aenter__(self) -> Self:
        await self.sandbox.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        for sandbox in filter(None, (self.sandbox, self._rehashed)):
            await sandbox.__aexit__()

    async def begin(self, given: Mapping[str, Any]) -> Episode:
        """Begins an episode with these reset options, and plays the actions in `replay` if there are any."""
        options = reset_options(given)
        await self.sandbox.level()  # A sandbox that is too weak is refused now, and not halfway through an episode.
        episode = Episode(await self._judge(options), options, self.dispatch)
        if ToolName.bash in episode.tools:
            await self.dispatch.shell.check_host()
        if options.reward == "shaped" and (reward := episode.reward):
            await asyncio.to_thread(lambda: reward.relevant_files)
        for position, action in enumerate(options.replay):
            if episode.latest.done:
                raise BadInputError(f"The episode ends after {position} of the actions in `replay`. Drop the rest.")
            await episode.step(action)
            await asyncio.sleep(0)  # Reads never wait, so a long replay would hold up every other episode.
        return episode

    async def _judge(self, options: ResetOptions) -> Grader | Assignment:
        if options.role == "write" or options.bug is not None:
            refuse_other_forms(options)
            return await (self._assignment(options) if options.bug is None else self._written(options.bug, options))
        task_id = (
            options.task_id or self.library.pick(options.seed, options.split, options.difficulty, options.faults).id
        )
        return await self.grader(task_id, options)

    async def grader(self, task_id: str, form: TaskForm = _PLAIN) -> Grader:
        """Returns the grader that the episodes of a task in this form share. It holds the task as it is served."""
        grader = await self._single(task_id, "script" if form.is_hunt else form.report)
        if form.is_hunt:
            grader = await self._hunt(grader.task, form)
        return grader if form.variant is None else await self._variants.grader(grader, form.variant)

    async def _assignment(self, options: ResetOptions) -> Assignment:
        project = self._project or await asyncio.to_thread(project_to_write_in, self.library, options)

        async def prove(draft: Draft) -> Task:
            # The one import that goes up a layer: the factory rests on the grader, and a writer on the factory.
            from bugs_buddy.factory.written import proved_task

            level = await self.sandbox.level()
            self._rehashed = self._rehashed or Sandbox(level, strongest=level, hash_seed=1)
            return await proved_task(self.sandbox, self._rehashed, project, draft)

        return Assignment(healthy_task(*project), prove)

    async def _written(self, data: Mapping[str, Any], options: ResetOptions) -> Grader:
        bug = await asyncio.to_thread(WrittenBug.read, data)
        project = self._project or await asyncio.to_thread(project_of_bug, self.library, bug, options)

        async def make() -> Grader:
            task = await asyncio.to_thread(bug.task, project.codebase, project.summary.split)
            return self._grader_of(await self._with_symptom(task) if options.report == "symptom" else task)

        grader = await self._shared(("written bug", bug.sha256, options.report), make)
        return grader if options.variant is None else await self._variants.grader(grader, options.variant)

    def _grader_of(self, task: Task) -> Grader:
        return Grader(self.sandbox, task, self.dispatch.cache, Reference(self.kept, task))

    async def _single(self, task_id: str, report: ReportForm = "script") -> Grader:
        async def make() -> Grader:
            if report == "symptom":
                task = await self._with_symptom(await self._task(task_id))
            else:
                async with self._loading:
                    task = await asyncio.to_thread(self.library.load, task_id)
            return self._grader_of(task)

        return await self._shared((task_id, report), make)

    async def _task(self, task_id: str, report: ReportForm = "script") -> Task:
        return (await self._single(task_id, report)).task

    async def _with_symptom(self, task: Task) -> Task:
        report = await self.dispatch.cache.get(("symptom", task.digest), lambda: symptom_report(self.sandbox, task))
        record = task.record.model_copy(update={"report": report})
        return await asyncio.to_thread(Task, task.summary, record, task.codebase, task.checks)

    async def _hunt(self, own: Task, form: TaskForm) -> Grader:
        seed, reported = form.seed or 0, form.faults if form.reported is None else form.reported
        if own.summary.is_location_only:
            raise BadInputError(
                f"The task {own.summary.id!r} is unproved, so it can hold only 1 fault, which must be reported. "
                "Leave out `faults` and `reported`, or choose a proved task."
            )

        async def make() -> Grader:
            key = "picked", own.digest, min(form.faults, MAX_FAULTS), seed
            picked = await self.dispatch.cache.get(key, lambda: self._picker.pick(own, form.faults, seed))
            await self._picker.require_enough(own, picked, form.faults, reported)
            forms = [form.report if at < reported else "script" for at in range(form.faults)]
            members = await asyncio.gather(*map(self._task, picked.task_ids, forms))
            hunt = await asyncio.to_thread(Hunt, members, reported, picked.hidden_tests)
            return HuntGrader(self.sandbox, hunt, self.dispatch.cache, Reference(self.kept, hunt))

        return await self._shared((own.summary.id, form.report, form.faults, reported, seed), make)

    async def _shared(self, key: _Key, make: Callable[[], Awaitable[Grader]]) -> Grader:
        """Returns the grader that is in use or was used lately, and makes it only once for a whole group."""
        if not (grader := self._in_use.get(key)):
            async with self._making.setdefault(key, asyncio.Lock()):
                grader = self._in_use[key] = self._in_use.get(key) or await make()
        self._recent[key] = grader
        return grader


def reset_options(given: Mapping[str, Any]) -> ResetOptions:
    stated = {
        name: value for name, value in given.items() if value is not None or name not in ResetOptions.model_fields
    }
    try:
        return ResetOptions.model_validate({"episode_id": uuid.uuid4().hex, **stated})
    except ValidationError as error:
        raise BadInputError(
            f"{explain(error, 'option')} The options are: {', '.join(ResetOptions.model_fields)}."
        ) from None
