"""Applies small patches to the codebase one after another in the same process, so that each can be checked."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from ....languages.python.guest.swapping import Replacement, Swapper, loaded_modules
from ....sandbox.guest import codebase
from .messages import RequestError, Target
from .oracles import Oracles

_MOST_BYTES_IMPORTED_AGAIN = 30_000


class Patcher:
    def __init__(self, target: Target, *, stateful: bool = False) -> None:
        self._target, self._swapper = target, Swapper()
        self.original = Oracles(target)
        modules = loaded_modules()
        size = sum(os.path.getsize(codebase.file_of(name) or "") for name in modules)
        globals_ = [value for module in modules.values() for name, value in vars(module).items() if name[:2] != "__"]
        has_cache = any(isinstance(value, dict | list | set) and not value for value in globals_)
        self._always_import = stateful or (has_cache and size <= _MOST_BYTES_IMPORTED_AGAIN)

    @contextlib.contextmanager
    def applied(self, variant: Replacement) -> Iterator[Oracles | None]:
        """Yields the oracles for the patched function, or None if the patch does not compile or import."""
        with contextlib.ExitStack() as stack:
            try:
                swapped = stack.enter_context(self._swapper.applied([variant], afresh=self._always_import))
                oracles = self.original if swapped else Oracles(self._target)
            except (SyntaxError, ValueError, RequestError):
                oracles = None
            yield oracles
