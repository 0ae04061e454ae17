"""What the pipeline needs to know of a language. Its jobs are the rest, and a `Runner` for the language does those."""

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
    """One file, ready to be changed."""

    def definitions_used_on(self, lines: Collection[int]) -> Iterable[int]:
        """The lines of the constants and tables that these lines read."""

    def mutations_at(self, lines: Collection[int], conditions: Sequence[str], *, guards: bool) -> Iterator[Mutation]:
        """`conditions` are the postconditions, as material."""


class Language(Protocol):
    """Each method blocks."""

    has_engines: bool
    """Whether Hypothesis and CrossHair can follow the search."""
    runs_tests: bool
    """Whether the project's own tests can run in the sandbox."""

    def compile_error(self, workspace: Workspace, path: str) -> str | None: ...

    def check(self, specification: Specification) -> None:
        """Refuses a condition that would run, and mean something else than its writer thinks."""

    def is_internal(self, workspace: Workspace, function: Symbol) -> bool:
        """It is private and the codebase calls it, so its callers may uphold conditions that nobody wrote down."""

    def call_sites(self, workspace: Workspace, function: Symbol) -> list[str]:
        """Calls for the search to take arguments from."""

    def mutator(self, path: str, text: str) -> Mutator: ...

    def shape_of(self, path: str, before: str, after: str, inputs: Iterable[str], stated: Iterable[str]) -> Shape: ...

    def redefined(self, path: str, before: str, after: str) -> set[str]:
        """The functions, methods and top-level constants that differ. A method is `.name`."""

    def names_read(self, condition: str) -> set[str]:
        """Its names, and each attribute as `.name`."""


def language_of(path: str) -> Language:
    if is_script(path):
        from bugs_buddy.proof.typescript.language import TypeScript

        return TypeScript()
    from bugs_buddy.proof.python import Python

    return Python()
