"""Chooses the split for a project's tasks, so that a project which is held out is never trained on."""

from __future__ import annotations

import functools
import logging

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.models import Split
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.naming import project_of
from bugs_buddy.factory.projects.catalogue import catalogue
from bugs_buddy.factory.projects.fingerprints import holds, line_hashes
from bugs_buddy.factory.projects.lock import catalogue_lock
from bugs_buddy.factory.projects.metadata import Metadata, normalised
from bugs_buddy.packs.reading import Pack
from bugs_buddy.sandbox.trees import library_modules

log = logging.getLogger("bugs_buddy")
_HELD_OUT: dict[Split, int] = {"train": 0, "validation": 1, "test": 2}


def split_for(
    pack: Pack | None, project: str, asked: Split | None, code: Workspace | None = None, otherwise: Split = "train"
) -> Split:
    """Returns the split for a project's new tasks.

    All of a project's tasks must be in one split. One that is in the bundled catalogue has its split there, and can be
    moved only further from training. Without its `code`, it is recognised only by its name.
    """
    name, tasks = _in_catalogue(project, code), pack.index.tasks if pack else []
    splits = {each.split for each in tasks if project_of(each.codebase) in (project, name)}
    if asked and splits - {asked}:
        raise BadInputError(
            f"The pack has tasks from {project} in the split {min(splits - {asked})!r}, and splits never share a "
            "project. Leave --split out, or use another pack."
        )
    chosen = asked or min(splits, default=None)
    if not name:
        return chosen or otherwise
    listed = _listed_splits()[name]
    subject = project if name == project else f"{project} is or holds {name}, which"
    fact = f"{subject} is in the catalogue's {listed!r} split"
    if chosen and _HELD_OUT[chosen] < _HELD_OUT[listed]:
        if splits:
            raise BadInputError(f"{fact}, but this pack has tasks from it in {chosen!r}. Use another pack.")
        raise BadInputError(
            f"{fact}, so tasks from it in {chosen!r} would spoil that split's scores. Give no split, or {listed!r}."
        )
    if not chosen and listed != otherwise and code:
        log.warning("%s, so its tasks go there.", fact)
    return chosen or listed


def _in_catalogue(project: str, code: Workspace | None) -> str | None:
    """Names the catalogue's project that this one is, or holds. Of several, it is the furthest from training."""
    names, splits = {normalised(project)}, _listed_splits()
    if code:
        names.add(Metadata(code).name)
        if len(modules := library_modules(code)) == 1:  # One of several may have the name by chance.
            names.add(normalised(modules[0]))
        hashes = line_hashes(code)
        names |= {name for name, each in catalogue_lock().projects.items() if holds(hashes, each.fingerprint)}
    return max(sorted(names & splits.keys()), key=lambda name: _HELD_OUT[splits[name]], default=None)


@functools.cache
def _listed_splits() -> dict[str, Split]:
    return {each.name: each.split or "train" for each in catalogue()}
