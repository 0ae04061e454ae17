"""Keeps all that the tests did as numbered steps, and cuts straight-line scripts from it."""

from __future__ import annotations

import contextlib
import re
import unittest
from collections import defaultdict
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ....sandbox.guest import codebase
from ..to_source import CONTAINERS, Library, NoSourceError, SourceWriter
from .instrument import Definition
from .kinds import is_client
from .settings import Settings

_PLACEHOLDER = re.compile(r"__step(\d+)__")
_BINDING = re.compile(r"^(?:(\w+) = (.*)|(?:def|class) (\w+))", re.MULTILINE)
_NEEDLESS = re.compile(r"\A((?:from \S+ )?import (\w+)) as \2\Z|^(\w+) = \3\n", re.MULTILINE)
_LONGEST_SCRIPT = 400


@dataclass
class _Step:
    text: str
    needs: set[int]
    touches_library: bool
    """It touches the library, or something that came from it."""
    is_shared: bool
    """It was made at import or by a fixture, so later tests may depend on it."""
    import_name: str | None = None


class Transcript(SourceWriter):
    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.is_shared = True
        self._steps: list[_Step] = []
        self._users: defaultdict[int, list[int]] = defaultdict(list)
        # Each value is kept alive beside its name, or its id could be reused.
        self._names: dict[int, tuple[Any, str]] = {}
        self._containers: list[Any] = []
        """The built-in containers that have been named since the last cut."""
        self._defined: dict[int, tuple[Any, Definition, FrameType]] = {}
        self._imports: dict[tuple[str, str | None], str] = {}
        self._inlining: set[int] = set()
        self._start = 0
        self.settings = Settings(self)
        self._settings_made: set[int] = set()

    def __len__(self) -> int:
        """Counts the steps since the last cut."""
        return len(self._steps) - self._start

    def add(self, text: str, *, touches_library: bool = False, import_name: str | None = None) -> str:
        """Appends a step, in which `__result__` stands for its own name. Returns that name."""
        number = len(self._steps)
        needs = {int(found) for found in _PLACEHOLDER.findall(text)}
        touches_library |= any(self._steps[need].touches_library for need in needs)
        name = f"__step{number}__"
        settings = set() if import_name else self._settings_made
        text = text.replace("__result__", name)
        self._steps.append(_Step(text, needs | settings, touches_library, self.is_shared, import_name))
        for need in needs:
            self._users[need].append(number)
        return name

    def add_setting(self, text: str) -> None:
        """Appends a step that the later steps of this script depend on, though none names its result."""
        self.add(text)
        self._settings_made.add(len(self._steps) - 1)

    def add_awaiting(self, name: str) -> str:
        """Appends a step that awaits a result. If the last step made it, that one awaits it instead."""
        last = self._steps[-1]
        if (
            name != f"__step{len(self._steps) - 1}__"
            or not last.text.startswith(f"{name} = ")
            or " = await " in last.text
        ):
            return self.add(f"__result__ = await {name}")
        last.text = last.text.replace(" = ", " = await ", 1)
        return name

    def mark(self, name: str) -> None:
        """Notes that a step has turned out to reach the library."""
        self._steps[int(name.strip("_step"))].touches_library = True

    def touches_library(self, name: str) -> bool:
        return self._steps[int(name.strip("_step"))].touches_library

    def forget(self, value: Any) -> None:
        self._names.pop(id(value), None)

    def name(self, value: Any, text: str) -> None:
        self._names.setdefault(id(value), (value, text))
        if type(value) in CONTAINERS:
            self._containers.append(value)

    def has_name(self, value: Any) -> bool:
        return id(value) in self._names

    def define(self, value: Any, definition: Definition, frame: FrameType) -> None:
        self._defined[id(value)] = value, definition, frame

    def is_defined(self, value: Any) -> bool:
        return id(value) in self._defined

    def operand(self, value: Any) -> str:
        """Writes a value as source. A mutable container gets a name, so that changes to it are seen."""
        text = self.source_of(value)
        if type(value) in (list, dict, set, bytearray) and not _PLACEHOLDER.fullmatch(text):
            self.name(value, text := self.add(f"__result__ = {text}"))
        return text

    def known(self, value: Any) -> str | None:
        if id(value) not in self._names:
            if id(value) in self._defined:
                self._inline(*self._defined[id(value)])
            elif type(value) is str and codebase.scratch in value:
                return self.settings.text_with_paths(value)
            elif is_client(value):  # A plugin's fixture has made it.
                self.name(value, self.add(f"__result__ = {self.source_of(type(value))}()"))
        return self._names[id(value)][1] if id(value) in self._names else None

    def rebuilt(self, value: Any, depth: int) -> None:
        """Declines, so that the step that made the value is recorded. That names it, and changes to it are seen."""

    def imported(self, module: str, name: str | None) -> str:
        if (module, name) not in self._imports:
            statement = f"from {module} import {name}" if name else f"import {module}"
            natural = name or module.replace(".", "_")
            self._imports[module, name] = self.add(f"{statement} as __result__", import_name=natural)
        return self._imports[module, name]

    def _inline(self, value: Any, definition: Definition, frame: FrameType) -> None:
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            raise NoSourceError
        self._inlining.add(id(value))
        try:
            scope = {**frame.f_globals, **frame.f_locals}
            free = [name for name in definition.free_names if name in scope and id(scope[name]) not in self._inlining]
            lines = [f"{name} = {self._free(scope[name], definition.attributes_of(name))}" for name in free]
        finally:
            self._inlining.discard(id(value))
        if definition.name:
            lines += [definition.source, f"__result__ = {definition.name}"]
        else:
            lines.append(f"__result__ = {definition.source}")
        self.name(value, self.add("\n".join(lines)))

    def _free(self, value: Any, attributes: list[str]) -> str:
        """Writes a variable that a callback uses. Of a test case, only the attributes that it uses are kept."""
        if not issubclass(type(value), unittest.TestCase):
            return self.operand(value)
        kept = {}
        for name in attributes:
            with contextlib.suppress(NoSourceError, AttributeError):
                kept[name] = self.operand(getattr(value, name))
        return f"{self.imported('types', 'SimpleNamespace')}({self.arguments([], kept)})"

    def cut(self) -> list[str]:
        """Returns the steps that have touched the library since the last cut, with the earlier ones that they need."""
        pending = [number for number in range(self._start, len(self._steps)) if self._steps[number].touches_library]
        kept = set(pending)
        while pending and len(kept) <= _LONGEST_SCRIPT:
            number = pending.pop()
            step = self._steps[number]
            changes = [] if step.import_name else self._users[number]
            more = step.needs | {user for user in changes if user >= self._start or self._changes(user, number)}
            pending += more - kept
            kept |= more
        self._start, self._settings_made = len(self._steps), set()
        self.settings.next_script()
        # Built-in containers are written afresh by the next test, since they may be changed where we can't see.
        while self._containers:
            self.forget(self._containers.pop())
        return self._written(sorted(kept)) if len(kept) <= _LONGEST_SCRIPT else []

    def _changes(self, user: int, subject: int) -> bool:
        """Whether a step of an earlier set-up is a method call or assignment on `subject`."""
        step = self._steps[user]
        return step.is_shared and bool(re.match(rf"(__step\d+__ = )?(await )?\(?__step{subject}__\)?[.\[]", step.text))

    def _written(self, numbers: list[int]) -> list[str]:
        text = "\n".join(self._steps[number].text for number in numbers)
        bound = {(found[1] or found[3], found[2]) for found in _BINDING.finditer(text)}
        names: dict[int, str] = {}
        for position, number in enumerate(numbers):
            natural = self._steps[number].import_name
            taken = natural in names.values() or any(
                name == natural and value != f"__step{number}__" for name, value in bound
            )
            names[number] = natural if natural and not taken else f"_{position}"
        script = [_PLACEHOLDER.sub(lambda found: names[int(found[1])], self._steps[each].text) for each in numbers]
        return [_NEEDLESS.sub(r"\1", step) for step in script]
