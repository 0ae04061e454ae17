"""The requests and results of the jobs that record, replay and watch scripts."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from .comparison import behaves_alike, common_part
from .scripts import Script

OBSERVE = "__observe__"
"""The function that a check written for pytest calls in place of asserting."""
ENTRIES_VARIABLE = "BUGS_BUDDY_ENTRIES"
"""Names the file in which instrumented functions note their calls, from any process."""
_CLASS = re.compile(r"(?:[\w<>]+\.)*(\w{1,80})(?::|$)")


@dataclass(frozen=True)
class Function:
    """A function whose calls are to be written down as scripts."""

    path: str
    name: str
    module: str = ""
    kind: str = "function"
    """How it is called: `function`, `classmethod` or `property`."""
    optional: list[str] = field(default_factory=list)
    """Its parameters that have defaults."""


@dataclass(frozen=True)
class Behaviour:
    """What one script did."""

    steps: list[Any]
    printed: list[Any]
    state: dict[str, Any]

    def agrees_with(self, other: Behaviour) -> bool:
        # Most are identical, which their text shows far sooner. `==` would take 1 for True.
        return self is other or repr(self) == repr(other) or behaves_alike(vars(self), vars(other))

    def without_random_parts(self, again: Behaviour) -> Behaviour:
        return self if self == again else Behaviour(**common_part(vars(self), vars(again)))


@dataclass(frozen=True)
class Observation:
    """What one pytest module did. Only a trial, which the factory asks for, has more than the behaviour."""

    behaviour: Behaviour
    failure: str | None = None
    line: int = 0
    """The module's line at which it failed."""
    entries: list[str] = field(default_factory=list)
    """The calls that instrumented functions noted."""
    hangs: bool = False
    is_usable: bool = True
    """It needed no sockets, and did not fail by accident."""


@dataclass(frozen=True)
class Watched:
    """What one script did, and how it got to the function under study."""

    behaviour: Behaviour | None = None
    """None if it went over its budget."""
    reaches: bool = False
    calls: list[tuple[int, Script]] = field(default_factory=list)
    """The calls to the function, each with how many of the script's steps it needs before it."""

    @property
    def steps(self) -> list[Any]:
        return self.behaviour.steps if self.behaviour else []

    def agrees_with(self, other: Watched) -> bool:
        return bool(self.behaviour and other.behaviour and self.behaviour.agrees_with(other.behaviour))


@dataclass(frozen=True)
class WitnessResult:
    """What came of running a witness."""

    error: str | None
    reached: bool
    """It ran the faulty code."""
    refused: bool
    """It tried to read source or code objects."""
    ran_text: bool = False
    """The codebase ran text as code, as `exec` does."""
    caught: str | None = None
    """The exception that was being handled when an assertion failed."""
    used_sockets: bool = False

    @property
    def raised(self) -> str:
        """The class of what went wrong."""
        found = _CLASS.match(self.caught or self.error or "")
        return found[1] if found else "an exception"
