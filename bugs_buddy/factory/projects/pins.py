"""Chooses a version of each package that a project needs, and finds the hashes of that version's files."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.core.store import cache_folder
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.factory.projects.lock import catalogue_lock
from bugs_buddy.factory.projects.metadata import Metadata, normalised
from bugs_buddy.sandbox.packages import UvError, named_index, stored_hash, uv_pip
from bugs_buddy.sandbox.temporary import TemporaryFolder


def with_pins(
    project: Workspace, needed: Sequence[str], wanted: Sequence[str], ranges: Mapping[str, str], present: Sequence[str]
) -> Workspace:
    """Pins the requirements and all that they depend on, but for those `present`, and puts them in the layout.

    A `wanted` package is for tests, and `ranges` has the versions that the project prefers. It is left out if it can't
    be had, and the tests that need it will be found to fail. A release in the catalogue gets its locked versions.
    """
    locked = _locked_versions(project, needed)
    # Leaving out a locked package would give this builder other tasks than everyone else's.
    required = [each for each in wanted if each.partition("[")[0] in locked]
    optional = [each for each in wanted if each not in required]
    constraints = [f"{name}=={version}" for name, version in sorted(locked.items())]
    try:
        pins = _pins([*needed, *required], optional, ranges, present, constraints)
        hashes = {pin: catalogue_lock().hashes[pin] for pin in pins if pin in constraints}
        if len(hashes) < len(pins):
            hashes = hashes_in(_compiled(pins, present, options=["--generate-hashes"])) | hashes
    except UvError as error:
        cure = "Only wheels are installed." if is_conflict(error) else "Check the network, or set UV_DEFAULT_INDEX."
        if locked and is_conflict(error):
            cure += " The catalogue locks this release's dependencies, so use an index that has those versions."
        raise BadInputError(f"The project's dependencies cannot be resolved: {error} {cure}") from None
    layout = replace(project.layout, requirements=pins, hashes=tuple(hashes[pin] for pin in pins))
    return Workspace(project.files, layout)


def hashes_in(lines: Sequence[str]) -> dict[str, str]:
    """Reads each pin's hashes from uv's lines. They cover the files for every platform and Python."""
    entries = (line.partition(" ") for line in lines)
    found = {pin: " ".join(map(stored_hash, re.findall(r"sha256:(\w+)", rest))) for pin, _, rest in entries}
    if missing := [pin for pin, hashes in found.items() if not hashes]:
        raise BadInputError(f"The index gives no SHA-256 for {missing[0]}. Name one that does in UV_DEFAULT_INDEX.")
    return found


def _locked_versions(project: Workspace, needed: Sequence[str]) -> dict[str, str]:
    """There are none unless it is the catalogue's release, and no requirement has been changed to rule them out."""
    metadata = Metadata(project)
    entry = catalogue_lock().projects.get(metadata.name)
    if not entry or entry.version != metadata.version or "PKG-INFO" not in project.files:
        return {}
    versions = entry.versions()
    for requirement in map(Requirement, needed):
        version = versions.get(normalised(requirement.name))
        if version and not requirement.specifier.contains(version, prereleases=True):
            return {}
    return versions


def _pins(
    needed: Sequence[str],
    wanted: Sequence[str],
    ranges: Mapping[str, str],
    present: Sequence[str],
    constraints: Sequence[str],
) -> tuple[str, ...]:
    ranged = [each + ranges.get(each.partition("[")[0], "") for each in wanted]
    try:
        return _compiled([*needed, *ranged], present, constraints)
    except UvError as error:
        if not wanted or not is_conflict(error):
            raise
    pins = _compiled(needed, present, constraints)
    for each in wanted:
        try:
            pins, needed = _compiled([*needed, each], present, constraints), [*needed, each]
        except UvError as error:
            if not is_conflict(error):
                raise
    return pins


def is_conflict(error: UvError) -> bool:
    return "No solution found" in str(error)


def _compiled(
    requirements: Sequence[str],
    present: Sequence[str] = (),
    constraints: Sequence[str] = (),
    options: Sequence[str] = (),
) -> tuple[str, ...]:
    """Returns uv's line for each package. They are cached, so that a new release does not change a project's tasks."""
    if not requirements:
        return ()
    question = (requirements, present, named_index(), sysconfig.get_config_var("EXT_SUFFIX"), *constraints, *options)
    kept = cache_folder("pins") / hashlib.sha256(repr(question).encode()).hexdigest()[:16]
    with contextlib.suppress(OSError, ValueError):
        return tuple(json.loads(kept.read_bytes()))
    lines = resolve(requirements, present, constraints, options)
    with contextlib.suppress(OSError):  # Installing them will say what is wrong with the folder.
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(lines), encoding="utf-8")
    return lines


def resolve(
    requirements: Sequence[str], present: Sequence[str], constraints: Sequence[str], options: Sequence[str]
) -> tuple[str, ...]:
    """Runs `uv pip compile`, and returns its line for each package."""
    overrides = [f"{name}; sys_platform == 'none'" for name in present]
    with TemporaryFolder() as folder:
        for name, lines in {"wanted.in": requirements, "present.in": overrides, "locked.in": constraints}.items():
            Path(folder, name).write_text("\n".join(lines), encoding="utf-8")
        files = ["wanted.in", "--overrides=present.in", "--constraints=locked.in"]
        text = uv_pip(["compile", *files, "--no-header", "--no-annotate", *options], str(folder))
    return tuple(sorted(line for line in text.replace("\\\n", "").splitlines() if "==" in line))
