"""Defines what the pipeline asks of a language outside the sandbox. Inside, the language's `Runner` does the jobs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Protocol

from bugs_buddy.core.layout import is_script
from bugs_buddy.core.workspace import Workspace
from bugs_buddy.languages.callgraph import Symbol
from bugs_buddy.languages.python.mutations import Mutation
from bugs_buddy.proof.classify.shape import Shape
from bugs_buddy.proof.specification import Specification


class Mutator(Protocol):
    """Makes candidate changes to one parsed file."""

    def definitions_used_on(self, lines: Collection[int]) -> Iterable[int]:
        """Returns the lines of the constants and tables that these lines read."""

    def mutations_at(self, lines: Collection[int], conditions: Sequence[str], *, guards: bool) -> Iterator[Mutation]:
        """Yields changes to these lines. They may borrow expressions from `conditions`, the postconditions."""


class Language(Protocol):
    """The analyses of source code that differ between languages. Every method blocks."""

    has_engines: bool
    """Whether Hypothesis and CrossHair can be run after the search."""
    runs_tests: bool
    """Whether the project's own tests can run in the sandbox."""

    def compile_error(self, workspace: Workspace, path: str) -> str | None: ...

    def check(self, specification: Specification) -> None:
        """Refuses a condition that would run, but not mean what its writer thinks."""

    def is_internal(self, workspace: Workspace, function: Symbol) -> bool:
        """Whether it is private and the codebase calls it. Its callers may then uphold unwritten conditions."""

    def call_sites(self, workspace: Workspace, function: Symbol) -> list[str]:
        """Returns the source of calls to the function, from which the search takes arguments."""

    def mutator(self, path: str, text: str) -> Mutator: ...

    def shape_of(self, path: str, before: str, after: str, inputs: Iterable[str], stated: Iterable[str]) -> Shape: ...

    def redefined(self, path: str, before: str, after: str) -> set[str]:
        """Returns the functions, methods and top-level constants that differ. A method is written `.name`."""

    def names_read(self, condition: str) -> set[str]:
        """Returns the names in a condition. An attribute is written `.name`."""


def language_of(path: str) -> Language:
    if is_script(path):
        from bugs_buddy.proof.typescript.language import TypeScript

        return TypeScript()
    from bugs_buddy.proof.python import Python

    return Python()
