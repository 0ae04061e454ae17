"""Chooses the codebase that a writer works in, or that a written bug is played in."""

from __future__ import annotations

from typing import NamedTuple

from bugs_buddy.core.errors import BadInputError, quoted
from bugs_buddy.core.models import ResetOptions
from bugs_buddy.packs.format import Summary
from bugs_buddy.packs.reading import Library, picked
from bugs_buddy.packs.task import Codebase
from bugs_buddy.packs.written import WrittenBug


class Project(NamedTuple):
    """A healthy codebase, with the task that stands for it."""

    summary: Summary
    codebase: Codebase


def project_to_write_in(library: Library, options: ResetOptions) -> Project:
    """Only `train` is offered, since the healthy code is the answer to every task of a codebase."""
    if options.task_id:
        entry = library.entry(options.task_id)
    elif entries := [each for each in library.select("train", options.difficulty) if not each.is_location_only]:
        entry = picked(entries, options.seed)
    else:
        raise BadInputError("No proved task matches in the split 'train', so there is no codebase to write a bug in.")
    if held_out := next((each for each in (options.split, entry.split) if each not in (None, "train")), None):
        raise BadInputError(
            f"A writer sees the healthy code, so `role` 'write' is only for the split 'train', and not {held_out!r}. "
            "Choose a task of 'train', or none."
        )
    if entry.is_location_only:
        raise BadInputError(f"The task {entry.id!r} is unproved, so its healthy code is not known. Choose another.")
    return Project(entry, library.codebase_of(entry))


def project_of_bug(library: Library, bug: WrittenBug, options: ResetOptions) -> Project:
    subject = f"The `bug` {quoted(bug.id)} belongs to the codebase {bug.codebase!r}"
    if options.task_id in (None, bug.id):
        entry = next((each for each in library.select("train") if each.codebase == bug.codebase), None)
    elif (entry := library.entry(options.task_id)).codebase != bug.codebase:
        raise BadInputError(f"{subject}, and the task {entry.id!r} to another. Leave `task_id` out.")
    if not entry or entry.split != "train" or entry.is_location_only:
        raise BadInputError(f"{subject}, which this server does not have in 'train'. Serve the writer's pack.")
    return Project(entry, library.codebase_of(entry))


def refuse_other_forms(options: ResetOptions) -> None:
    """Refuses the options that a writer's episode, or a written bug, cannot honour."""
    if options.role == "write":
        given = [name for name in options.options if name != "seed"]
        if options.bug is not None:
            given.append("bug")
        if given:
            raise BadInputError(
                f"A writer gets the healthy code as it is. With `role` 'write', leave out `{given[0]}`."
            )
    elif options.is_hunt:
        raise BadInputError("A `bug` is played alone, with its report. Leave out `faults` and `reported`.")
