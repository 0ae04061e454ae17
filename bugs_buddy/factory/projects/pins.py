"""Chooses a version of each package that a project needs."""

from __future__ import annotations

import contextlib
import hashlib
import json
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from bugs_buddy.core.errors import BadInputError
from bugs_buddy.sandbox.packages import UvError, cache_folder, named_index, uv_pip


def pins_for(
    needed: Sequence[str], wanted: Sequence[str], ranges: Mapping[str, str], present: Sequence[str]
) -> tuple[str, ...]:
    """Returns `name==version` for the requirements and all that they depend on, but for those `present`.

    A `wanted` package is for tests, and `ranges` has the versions that the project prefers. It is left out if it can't
    be had, and the tests that need it will be found to fail.
    """
    ranged = [each + ranges.get(each.partition("[")[0], "") for each in wanted]
    try:
        try:
            return _resolved([*needed, *ranged], present)
        except UvError as error:
            if not wanted or not _is_conflict(error):
                raise
        pins = _resolved(needed, present)
        for each in wanted:
            try:
                pins, needed = _resolved([*needed, each], present), [*needed, each]
            except UvError as error:
                if not _is_conflict(error):
                    raise
        return pins
    except UvError as error:
        cure = "Only wheels are installed." if _is_conflict(error) else "Check the network, or set UV_DEFAULT_INDEX."
        raise BadInputError(f"The project's dependencies cannot be resolved: {error} {cure}") from None


def _is_conflict(error: UvError) -> bool:
    return "No solution found" in str(error)


def _resolved(requirements: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    if not requirements:
        return ()
    # The answer is cached, so that a new release of a dependency does not change a project's tasks.
    question = repr((requirements, present, named_index(), sysconfig.get_config_var("EXT_SUFFIX")))
    kept = cache_folder("pins") / hashlib.sha256(question.encode()).hexdigest()[:16]
    with contextlib.suppress(OSError, ValueError):
        return tuple(json.loads(kept.read_bytes()))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wanted.in").write_text("\n".join(requirements), encoding="utf-8")
        Path(folder, "present.in").write_text("".join(f"{name}; sys_platform == 'none'\n" for name in present), "utf-8")
        lines = uv_pip(["compile", "wanted.in", "--overrides=present.in", "--no-header", "--no-annotate"], folder)
    pins = sorted(line for line in lines.splitlines() if "==" in line)
    with contextlib.suppress(OSError):  # Installing them will say what is wrong with the folder.
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(pins), encoding="utf-8")
    return tuple(pins)
