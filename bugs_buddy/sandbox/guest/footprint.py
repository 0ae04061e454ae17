"""Notes what a run uses, so that its caller can tell later whether the result still holds."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from . import codebase, tracer

WANTED = "BUGS_BUDDY_FOOTPRINT"
"""A run notes its footprint only if its layout has this variable, since that slows it a little."""
_MOST_ABSENT = 500  # A search can make up any number of names.


@dataclass
class Footprint:
    """Paths are in the codebase, except for `packages`."""

    modules: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    """Each that ran under a line meter, as `path::qualified.name`."""
    files: set[str] = field(default_factory=set)
    """Those that were opened or looked for, whether or not they exist."""
    folders: set[str] = field(default_factory=set)
    """Those that were listed."""
    packages: set[str] = field(default_factory=set)
    """The folder or file of each installed package that was imported."""

    def add(self, other: Footprint) -> None:
        for name, paths in vars(other).items():
            vars(self)[name] |= paths


class Watch:
    def __init__(self) -> None:
        self._seen, self._loaded_before, stat = Footprint(), set(sys.modules), os.stat

        @functools.wraps(stat)
        def noted_stat(path: Any, **options: Any) -> os.stat_result:
            self._note(self._seen.files, path)
            return stat(path, **options)

        os.stat = noted_stat  # Python has no audit event for it.
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supported.update([noted_stat] if stat in supported else [])
        sys.addaudithook(self._notice)

    def _notice(self, event: str, given: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect"):
            self._note(self._seen.files, given[0])
        elif event in ("os.listdir", "os.scandir"):
            caller = sys._getframe(1).f_code.co_filename
            if "importlib" not in caller and "_pytest" not in caller:  # They only look for modules.
                self._note(self._seen.folders, given[0] or ".")

    def _note(self, paths: set[str], path: Any) -> None:
        with contextlib.suppress(TypeError, ValueError):  # It may be a descriptor.
            whole = os.path.abspath(os.fsdecode(path))
            inside = "." if whole == codebase.root else codebase.relative(whole)
            is_wanted = len(paths) < _MOST_ABSENT or os.access(whole, os.F_OK)
            if inside and is_wanted and inside.isprintable() and not inside.endswith((".py", ".pyc")):
                paths.add(inside)

    def result(self) -> dict[str, list[str]]:
        seen = self._seen
        seen.functions = {f"{codebase.relative(c.co_filename)}::{c.co_qualname}" for c in tracer.ever_metered.values()}
        for name, module in list(sys.modules.items()):
            if path := codebase.file_of(name):
                seen.modules.add(path)
            elif name.isidentifier() and name not in self._loaded_before and isinstance(module, ModuleType):
                places = [] if name in sys.stdlib_module_names else vars(module).get("__path__")
                places = [vars(module).get("__file__")] if places is None else places
                seen.packages.update(each for each in places if type(each) is str and not codebase.relative(each))
        return {name: sorted(paths) for name, paths in vars(seen).items()}
