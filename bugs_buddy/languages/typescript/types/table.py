"""Limits the work of reading a signature, and gives names to its recursive and its large types.

A `named` type refers to an entry in the table, which keeps a recursive type finite and a large one small.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from itertools import islice

from bugs_buddy.languages.typescript.types.model import Type, UnreadableError, union, unsupported

_MOST_STEPS = 5000
_DEEPEST = 48
_LARGEST_INLINE = 150


class _UnfinishedError(Exception):
    """An operator needs the inside of a type that is still being read."""


class TypeTable:
    """Holds the types that have been read for one signature, and those that are still being read."""

    def __init__(self) -> None:
        self._definitions: dict[str, Type] = {}
        self._postponed: dict[str, Callable[[], Type]] = {}
        self._known: dict[Hashable, Type] = {}
        self._open: dict[Hashable, str] = {}
        self._taken = Counter[str]()
        self._steps = self._depth = 0

    def attempt(self, written: str, read: Callable[[], Type]) -> Type:
        """Calls `read`. Returns `unsupported` if the type can't be read, or if a limit has been reached."""
        self._steps += 1
        if self._steps > _MOST_STEPS or self._depth > _DEEPEST:
            return unsupported(written)
        self._depth += 1
        try:
            shape = read()
        except UnreadableError:
            return unsupported(written)
        except _UnfinishedError:
            self._postponed[key := self._new_key(written)] = read
            return Type("named", key)
        finally:
            self._depth -= 1
        if shape.kind != "optional" and shape.of and next(islice(shape.walk(), _LARGEST_INLINE, None), None):
            self._definitions[key := self._new_key(written)] = shape
            return Type("named", key)
        return shape

    def reset_budget(self) -> None:
        """Starts counting steps anew, so that one huge parameter leaves the others readable."""
        if not self._depth:
            self._steps = 0

    def once(self, identity: Hashable, name: str, read: Callable[[], Type]) -> Type:
        """Reads a type only the first time that it is asked for. If it refers to itself, it gets a name."""
        if identity in self._open:
            self._open[identity] = self._open[identity] or self._new_key(name)
            return Type("named", self._open[identity])
        if identity not in self._known:
            self._open[identity] = ""
            shape = self.attempt(name, read)
            if key := self._open.pop(identity):
                self._definitions[key], shape = shape, Type("named", key)
            self._known[identity] = shape
        return self._known[identity]

    def once_unless_recursive(self, identity: Hashable, read: Callable[[], Type]) -> Type | None:
        """Works like `once`, but returns None if the question leads back to itself."""
        return None if identity in self._open or self._depth > _DEEPEST // 8 else self.once(identity, "", read)

    def resolved(self, shape: Type) -> Type:
        """Follows a `named` type to its definition. If that is unfinished, the caller is retried later."""
        for _ in range(_DEEPEST):
            if shape.kind != "named":
                return shape
            if shape.text in self._postponed:
                self._resume(shape.text)
            if shape.text not in self._definitions:
                raise _UnfinishedError
            shape = self._definitions[shape.text]
        raise UnreadableError

    def resolved_now(self, shape: Type) -> Type:
        """Works like `resolved`, but returns `unsupported` for a definition that is unfinished."""
        try:
            return self.resolved(shape)
        except (UnreadableError, _UnfinishedError):
            return unsupported(shape.text)

    def alternatives(self, shape: Type, depth: int = 0) -> tuple[Type, ...]:
        """Returns the members of a union, each one resolved."""
        shape = self.resolved(shape)
        if depth > _DEEPEST // 8:
            raise UnreadableError
        if shape.kind != "union":
            return shape.alternatives
        return union(inner for each in shape.of for inner in self.alternatives(each, depth + 1)).alternatives

    def definitions(self, roots: Iterable[Type]) -> dict[str, Type]:
        """Returns the named types that these types refer to, directly or not."""
        self.reset_budget()
        used: dict[str, Type] = {}
        pending = list(roots)
        while pending:
            for each in pending.pop().walk():
                if each.kind == "named" and each.text not in used:
                    used[each.text] = self.resolved_now(each)
                    pending.append(used[each.text])
        return used

    def _resume(self, key: str) -> None:
        read = self._postponed.pop(key)
        self._depth += 1
        try:
            self._definitions[key] = read() if self._depth <= _DEEPEST else unsupported(key)
        except UnreadableError:
            self._definitions[key] = unsupported(key)
        except _UnfinishedError:
            self._postponed[key] = read
        finally:
            self._depth -= 1

    def _new_key(self, written: str) -> str:
        stem = re.sub(r"\s+", " ", written[:60])
        self._taken[stem] += 1
        return stem if self._taken[stem] == 1 else f"{stem}#{self._taken[stem]}"
